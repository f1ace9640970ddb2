/*
 * The fabric: one datagram socket for each context, named by subnet, LID and context number. To
 * hold the name is to hold the context, which is thus free again however its holder ends.
 */
#include "device.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PACKET_LIFETIME 0.5 /* like a switch, the wire gives up on a receiver that stays full */

enum {
    FIRST_CONTEXT = 3, /* the driver keeps the lowest for itself */
    SEND_BUFFER = 4 << 20,
};

/* An abstract name: it needs no file, and vanishes with its socket. */
static struct sockaddr_un address_of(struct port port, unsigned context)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
             "software-adapter/%" PRIx64 "/%" PRIx64 "/%x/%u", port.fabric, port.subnet, port.lid,
             context);
    return address;
}

bool wire_attach(struct context *context, unsigned contexts)
{
    setsockopt(context->socket, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER}, sizeof(int));
    for (unsigned i = 0; i < contexts; i++) {
        struct sockaddr_un address = address_of(context->port, FIRST_CONTEXT + i);
        if (!bind(context->socket, (struct sockaddr *)&address, sizeof address)) {
            context->number = FIRST_CONTEXT + (int)i;
            return true;
        }
    }
    return false;
}

unsigned wire_attached_count(struct port port, unsigned contexts)
{
    unsigned count = 0;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    for (unsigned i = 0; i < contexts; i++) {
        struct sockaddr_un address = address_of(port, FIRST_CONTEXT + i);
        count += !connect(fd, (struct sockaddr *)&address, sizeof address);
    }
    close(fd);
    return count;
}

static void record(struct context *context, const struct header *header, size_t size)
{
    unsigned sl = be16toh(header->sl) >> 4 & 0xf, dwords = be16toh(header->dwords) & 0xfff;
    context->counts[SENT_PACKETS]++;
    context->counts[SENT_DWORDS] += dwords;
    context->counts[VL_FLITS + sl % DATA_VLS] += dwords / 2;
    if (!context->switches.capture)
        return;
    uint32_t first = be32toh(header->opcode_pkey);
    const uint32_t *words = header->software;
    dprintf(context->capture,
            "opcode=%02x sl=%u pkey=%04x dlid=%u size=%zu words=%08x.%08x.%08x.%08x.%08x.%08x\n",
            first >> 24, sl, first & 0xffff, be16toh(header->dlid), size, words[0], words[1],
            words[2], words[3], words[4], words[5]);
}

/* False if the receiver is there but has no room. */
static bool deliver(const struct context *context, const struct header *header, const void *data,
                    size_t size)
{
    struct port port = context->port;
    port.lid = be16toh(header->dlid) >> port.lmc << port.lmc;
    struct sockaddr_un to = address_of(port, be32toh(header->destination) & 0xff);
    struct iovec parts[] = {{(void *)header, sizeof *header}, {(void *)data, size}};
    struct msghdr message = {
        .msg_name = &to, .msg_namelen = sizeof to, .msg_iov = parts, .msg_iovlen = 2};
    return sendmsg(context->socket, &message, MSG_DONTWAIT) >= 0 || errno != EAGAIN;
}

bool wire_send(struct context *context, const struct header *header, const void *data, size_t size)
{
    bool first_offer = context->blocked_since == 0;
    if (!context->switches.link_up || (first_offer && one_in(context, context->switches.loss))) {
        context->counts[LOST_PACKETS]++;
    } else if (deliver(context, header, data, size)) {
        record(context, header, size);
        context->blocked_since = 0;
    } else {
        if (first_offer)
            context->blocked_since = seconds_now();
        if (seconds_now() - context->blocked_since < PACKET_LIFETIME)
            return false;
        context->counts[OVERFLOWED_PACKETS]++;
    }
    return true;
}
