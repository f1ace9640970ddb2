/*
 * Asks for the paths to the given LIDs in turn, one at a time for a second, and prints the
 * microseconds that each took.
 *   path_load SOCKET LID...    over the ibacm protocol
 *   path_load sa LID...        of the subnet administrator itself, through libibumad
 */
#include "base/clock.h"
#include "base/text.h"
#include "server/paths/sa/mad.h"

#include <err.h>
#include <infiniband/acm.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

static int fd, agent;
static umad_port_t port;

static void open_socket(const char *path)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    COPY_TEXT(address.sun_path, path);
    fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address))
        err(EXIT_FAILURE, "cannot connect to %s", path);
}

static bool ask_socket(uint16_t lid)
{
    struct acm_msg message = {
        .hdr = {ACM_VERSION, ACM_OP_RESOLVE, .length = ACM_MSG_HDR_LENGTH + ACM_MSG_EP_LENGTH}};
    struct acm_ep_addr_data entry = {0, ACM_EP_INFO_PATH, .info.path.dlid = htobe16(lid)};
    memcpy(message.data, &entry, sizeof entry);
    return send(fd, &message, message.hdr.length, 0) > 0 &&
           recv(fd, &message, sizeof message, 0) > ACM_MSG_HDR_LENGTH && !message.hdr.status;
}

static void open_sa(void)
{
    if (umad_get_port(NULL, 0, &port) || (fd = umad_open_port(NULL, 0)) < 0 ||
        (agent = umad_register(fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 1, NULL)) < 0)
        errx(EXIT_FAILURE, "cannot open a umad device");
}

static bool ask_sa(uint16_t lid)
{
    static uint32_t tid;
    uint64_t umad[(sizeof(ib_user_mad_t) + MAD_SIZE) / sizeof(uint64_t)] = {0};
    struct sa_request request;
    struct sa_packet reply;
    int size = MAD_SIZE;
    mad_ask_path(&request, (uint16_t)port.base_lid, lid, 0, 0);
    mad_set_tid(&request, ++tid);
    memcpy(umad_get_mad(umad), request.bytes, MAD_SIZE);
    umad_set_addr(umad, (int)port.sm_lid, 1, 0, (int)UMAD_QKEY);
    return umad_send(fd, agent, umad, MAD_SIZE, 1000, 0) >= 0 &&
           umad_recv(fd, umad, &size, 1000) >= 0 &&
           mad_parse(umad_get_mad(umad), (size_t)size, &reply) && reply.count == 1;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(EXIT_FAILURE, "usage: path_load SOCKET|sa LID...");
    bool direct = !strcmp(argv[1], "sa");
    direct ? open_sa() : open_socket(argv[1]);
    long count = 0;
    for (double end = clock_now() + 1; clock_now() < end; count++) {
        const char *lid = argv[2 + count % (argc - 2)];
        if (!(direct ? ask_sa : ask_socket)((uint16_t)strtol(lid, NULL, 10)))
            errx(EXIT_FAILURE, "no path to LID %s", lid);
    }
    printf("%.2f\n", 1e6 / (double)count);
    return EXIT_SUCCESS;
}
