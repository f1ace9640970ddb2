/* Sending by DMA: the driver cuts a request into packets, and makes every header but the first. */
#include "device.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define ASKS_FOR_ACK 0x80000000u
#define BURST_SECONDS 0.05 /* of its rate, that a shaped link makes up after a delay */

/* A request's vectors are its description with the header last, its payload, and its TID list. */
static int read_request(struct request *request, const struct iovec *parts, int count)
{
    struct header *header = &request->header;
    memcpy(&request->info, parts->iov_base, sizeof request->info);
    memcpy(header, (char *)parts->iov_base + parts->iov_len - sizeof *header, sizeof *header);
    int used = request->info.ctrl >> HFI1_SDMA_REQ_IOVCNT_SHIFT;
    request->expected = (request->info.ctrl >> HFI1_SDMA_REQ_OPCODE_SHIFT & 0xf) == EXPECTED;
    if (used < 1 || used > count || (request->expected ? used != 3 : used > 2) ||
        request->info.comp_idx >= SDMA_SLOTS)
        return 0;
    request->data = used > 1 ? parts[1].iov_base : NULL;
    request->size = request->left = used > 1 ? parts[1].iov_len : 0;
    if (request->info.npkts > 1)
        request->size = (be16toh(header->dwords) & 0xfff) * 4 - sizeof *header - ICRC_SIZE;
    if (request->expected) {
        memcpy(request->tids, parts[2].iov_base, MIN(parts[2].iov_len, sizeof request->tids));
        request->tid = 0;
        request->tid_offset = tid_offset_of(header);
    }
    return used;
}

ssize_t sdma_queue(struct context *context, const struct iovec *parts, int count)
{
    if (!context->switches.link_up)
        return refuse(ECOMM);
    int taken = 0;
    while (count > 0) {
        struct request *request = &context->sdma.requests[context->sdma.end % SDMA_SLOTS];
        int used = read_request(request, parts, count);
        if (!used)
            return taken ? taken : refuse(EINVAL);
        STORE(context->chip->completions[request->info.comp_idx].status, QUEUED);
        context->sdma.end++;
        context->counts[SDMA_REQUESTS]++;
        parts += used;
        count -= used;
        taken++;
    }
    return taken;
}

static void advance(struct request *request)
{
    struct header *header = &request->header;
    header->offset += request->size;
    request->data += request->size;
    request->left -= request->size;
    request->tid_offset += request->size;
    request->size = MIN(request->left, request->info.fragsize);
    if (request->expected) {
        if (request->tid_offset == tid_size(request->tids[request->tid])) {
            request->tid++;
            request->tid_offset = 0;
        }
        uint32_t tid = request->tids[request->tid];
        request->size = MIN(request->size, tid_size(tid) - request->tid_offset);
        tid_address(header, tid, request->tid_offset);
    }
    /* In an expected packet, the bits above the lowest 11 are the flow's generation. */
    uint32_t psn = be32toh(header->psn) & ~ASKS_FOR_ACK;
    uint32_t sequence = request->expected ? 0x7ff : ~ASKS_FOR_ACK;
    psn = (psn & ~sequence) | ((psn + 1) & sequence);
    header->psn = htobe32(request->size == request->left ? psn | ASKS_FOR_ACK : psn);
    header->dwords = htobe16(howmany(sizeof *header + request->size + ICRC_SIZE, 4));
}

bool sdma_step(struct context *context)
{
    struct request *request = &context->sdma.requests[context->sdma.first % SDMA_SLOTS];
    if (context->sdma.first == context->sdma.end || context->switches.stall == STALL_HOLD)
        return false;
    double now = context->switches.rate ? seconds_now() : 0;
    if (now != 0 && now < context->sdma.due)
        return false;
    if (context->switches.stall == STALL_LOSE)
        context->counts[LOST_PACKETS]++;
    else if (request->size > context->mtu)
        context->counts[OVERSIZE_PACKETS]++;
    else if (!wire_send(context, &request->header, request->data, request->size))
        return false;
    context->counts[SDMA_PACKETS]++;
    if (now != 0)
        context->sdma.due = MAX(context->sdma.due, now - BURST_SECONDS) +
                            request->size / (1e3 * context->switches.rate);
    if (request->size < request->left) {
        advance(request);
    } else {
        STORE(context->chip->completions[request->info.comp_idx].status, COMPLETE);
        context->sdma.first++;
    }
    return true;
}
