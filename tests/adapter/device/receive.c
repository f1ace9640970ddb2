/* Receiving: a header goes to the header queue, and its payload to a TID or an eager buffer. */
#include "device.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#define FECN_BIT 0x80000000u
#define BECN_BIT 0x40000000u

/* The flags that end an entry of the header queue. The lowest 12 bits are the packet's dwords. */
enum {
    TYPE_EAGER = 1 << 12,
    HAS_EAGER_PAYLOAD = 1 << 15,
    EAGER_BUFFER_SHIFT = 16,
    SEQUENCE_SHIFT = 28, /* libpsm2 sees a new entry by this number, which runs from 1 to 13 */
    SEQUENCES = 13,
    EAGER_OFFSET_SHIFT = 32,
};

static bool place_eager(struct context *context, const struct packet *packet, size_t size,
                        uint64_t *flags)
{
    uint64_t *registers = context->chip->registers, buffer = registers[ur_rcvegrindextail];
    unsigned *used = &context->receiving.eager_used;
    *flags |= TYPE_EAGER;
    if (!size)
        return true;
    if (*used + size > EAGER_SIZE) {
        buffer = (buffer + 1) % EAGER_BUFFERS;
        if (buffer == LOAD(registers[ur_rcvegrindexhead]))
            return false;
        STORE(registers[ur_rcvegrindextail], buffer);
        *used = 0;
    }
    memcpy(context->chip->eager[buffer] + *used, packet->payload, size);
    *flags |= HAS_EAGER_PAYLOAD | buffer << EAGER_BUFFER_SHIFT |
              (uint64_t)(*used / BLOCK) << EAGER_OFFSET_SHIFT;
    *used += roundup(size, BLOCK);
    context->counts[EAGER_BYTES] += size;
    return true;
}

/* False if there is no room; libpsm2 then sends the packet again. */
static bool enqueue(struct context *context, const struct packet *packet, size_t size)
{
    struct chip *chip = context->chip;
    unsigned entry = context->receiving.entry, next = (entry + 1) % HEADER_ENTRIES;
    uint64_t tail = next * sizeof *chip->queue / 4; /* the registers count dwords */
    uint64_t dwords = be16toh(packet->header.dwords) & 0xfff;
    uint64_t flags = dwords | (uint64_t)(context->receiving.sequence + 1) << SEQUENCE_SHIFT;
    if (tail == LOAD(chip->registers[ur_rcvhdrhead]))
        return false;
    if (!(is_expected(&packet->header) ? tids_place(context, packet, size)
                                       : place_eager(context, packet, size, &flags)))
        return false;
    chip->queue[entry].header = packet->header;
    STORE(chip->queue[entry].flags, flags);
    STORE(chip->registers[ur_rcvhdrtail], tail);
    context->receiving.entry = next;
    context->receiving.sequence = (context->receiving.sequence + 1) % SEQUENCES;
    context->counts[RECEIVED_PACKETS]++;
    context->counts[RECEIVED_DWORDS] += dwords;
    return true;
}

static bool keys_match(const struct context *context, const struct header *header)
{
    return header->job_key == context->job_key &&
           !((be32toh(header->opcode_pkey) ^ context->pkey) & 0x7fff);
}

static void note_congestion(struct context *context, struct header *header)
{
    if (one_in(context, context->switches.fecn)) {
        header->destination |= htobe32(FECN_BIT);
        context->counts[FECNS]++;
    }
    context->counts[BECNS] += (be32toh(header->destination) & BECN_BIT) != 0;
}

bool receive_step(struct context *context)
{
    struct packet packet;
    ssize_t size = recv(context->socket, &packet, sizeof packet, MSG_DONTWAIT);
    if (size < (ssize_t)sizeof packet.header)
        return false;
    if (!context->switches.link_up) {
        context->counts[LOST_PACKETS]++;
    } else if ((size_t)size > sizeof packet.header + context->mtu) {
        context->counts[OVERSIZE_PACKETS]++;
    } else if (!keys_match(context, &packet.header)) {
        context->counts[REFUSED_PACKETS]++;
    } else {
        note_congestion(context, &packet.header);
        if (!enqueue(context, &packet, (size_t)size - sizeof packet.header))
            context->counts[OVERFLOWED_PACKETS]++;
    }
    return true;
}
