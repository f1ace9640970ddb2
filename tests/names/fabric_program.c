/*
 * A libfabric program that knows nothing of psmgate.
 *   fabric_program serve SERVICE            prints "ready", then the first message that it gets
 *   fabric_program send HOST SERVICE TEXT   finds that service, and prints its reply
 */
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call) check((call), #call)

struct message {
    char sender[16];
    char text[128];
};

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_ep *ep;
static struct fi_context context;

static void check(ssize_t result, const char *call)
{
    if (result >= 0)
        return;
    fprintf(stderr, "%s: %s\n", call, fi_strerror((int)-result));
    exit(EXIT_FAILURE);
}

static void open_endpoint(const char *host, const char *service)
{
    struct fi_info *hints = fi_allocinfo();
    hints->caps = FI_MSG;
    hints->mode = FI_CONTEXT;
    hints->ep_attr->type = FI_EP_RDM;
    CHECK(fi_getinfo(FI_VERSION(1, 6), host, service, host ? 0 : FI_SOURCE, hints, &info));
    fi_freeinfo(hints);
    CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
    CHECK(fi_domain(fabric, info, &domain, NULL));
    CHECK(fi_av_open(domain, &(struct fi_av_attr){0}, &av, NULL));
    CHECK(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL));
    CHECK(fi_endpoint(domain, info, &ep, NULL));
    CHECK(fi_ep_bind(ep, &av->fid, 0));
    CHECK(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK(fi_enable(ep));
}

static void await_completion(void)
{
    struct fi_cq_entry entry;
    ssize_t count;
    while ((count = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN)
        usleep(1000);
    CHECK(count);
}

static void send_text(const void *address, const char *text)
{
    struct message message = {0};
    fi_addr_t peer;
    snprintf(message.text, sizeof message.text, "%s", text);
    CHECK(fi_getname(&ep->fid, message.sender, &(size_t){sizeof message.sender}));
    CHECK(fi_av_insert(av, address, 1, &peer, 0, NULL) - 1);
    CHECK(fi_send(ep, &message, sizeof message, NULL, peer, &context));
    await_completion();
}

static struct message receive(void)
{
    struct message message = {0};
    CHECK(fi_recv(ep, &message, sizeof message, NULL, FI_ADDR_UNSPEC, &context));
    await_completion();
    printf("got: %s\n", message.text);
    return message;
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    if (argc == 3 && !strcmp(argv[1], "serve")) {
        open_endpoint(NULL, argv[2]);
        puts("ready");
        struct message message = receive();
        send_text(message.sender, "thank you");
    } else if (argc == 5 && !strcmp(argv[1], "send")) {
        open_endpoint(argv[2], argv[3]);
        send_text(info->dest_addr, argv[4]);
        receive();
    } else {
        fputs("Usage: fabric_program serve SERVICE | send HOST SERVICE TEXT\n", stderr);
        return EXIT_FAILURE;
    }
    struct fid *opened[] = {&ep->fid, &cq->fid, &av->fid, &domain->fid, &fabric->fid};
    for (size_t i = 0; i < sizeof opened / sizeof(struct fid *); i++)
        CHECK(fi_close(opened[i]));
    fi_freeinfo(info);
    return EXIT_SUCCESS;
}
