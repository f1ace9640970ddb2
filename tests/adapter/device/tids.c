/*
 * Expected receive: memory that a receiver has registered, and that packets name by TID. A TID is a
 * pair of entries. Its control bits choose the first (1), the second (2), or both as one (3).
 */
#include "device.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum {
    ENTRY_PAGES = 16,
    /* A member of a TID list. */
    LIST_PAGES = 0x7ff,
    LIST_CONTROL_SHIFT = 20,
    LIST_PAIR_SHIFT = 22,
    /* A header's KDETH word. */
    KDETH_OFFSET = 0x7fff,
    KDETH_LARGE_UNIT = 0x8000, /* the offset counts 64 bytes, not 4 */
    KDETH_PAIR_SHIFT = 16,
    KDETH_CONTROL_SHIFT = 26,
    KDETH_ADDRESS = 0xfffffff,
};

/* The driver's structure carries addresses as integers. */
static void *pointer(uint64_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

uint32_t tid_size(uint32_t tid)
{
    return (tid & LIST_PAGES) * PAGE;
}

uint32_t tid_offset_of(const struct header *header)
{
    return (header->kdeth & KDETH_OFFSET) * (header->kdeth & KDETH_LARGE_UNIT ? 64 : 4);
}

void tid_address(struct header *header, uint32_t tid, uint32_t offset)
{
    header->kdeth = (header->kdeth & ~(uint32_t)KDETH_ADDRESS) |
                    (tid >> LIST_CONTROL_SHIFT & 3) << KDETH_CONTROL_SHIFT |
                    tid >> LIST_PAIR_SHIFT << KDETH_PAIR_SHIFT |
                    (offset / 4 <= KDETH_OFFSET ? offset / 4 : KDETH_LARGE_UNIT | offset / 64);
}

bool is_expected(const struct header *header)
{
    return header->kdeth >> KDETH_CONTROL_SHIFT & 3;
}

/* Entries keep virtual addresses, so libpsm2's TID cache never needs an invalidation. */
int tids_update(struct context *context, struct hfi1_tid_info *info)
{
    uint32_t *list = pointer(info->tidlist), done = 0;
    context->counts[TID_UPDATES]++;
    info->tidcnt = 0;
    for (uint32_t entry = 0; entry < TID_ENTRIES && done < info->length; entry++) {
        if (context->tids[entry].size)
            continue;
        uint32_t size = MIN(info->length - done, ENTRY_PAGES * PAGE);
        context->tids[entry].start = pointer(info->vaddr + done);
        context->tids[entry].size = size;
        list[info->tidcnt++] =
            entry / 2 << LIST_PAIR_SHIFT | (1 + entry % 2) << LIST_CONTROL_SHIFT | size / PAGE;
        done += size;
    }
    info->length = done;
    return done ? 0 : refuse(ENOSPC);
}

int tids_free(struct context *context, const struct hfi1_tid_info *info)
{
    const uint32_t *list = pointer(info->tidlist);
    context->counts[TID_FREES]++;
    for (uint32_t i = 0; i < info->tidcnt; i++) {
        uint32_t second = list[i] >> (LIST_CONTROL_SHIFT + 1) & 1;
        context->tids[((list[i] >> LIST_PAIR_SHIFT) * 2 + second) % TID_ENTRIES].size = 0;
    }
    return 0;
}

bool tids_place(struct context *context, const struct packet *packet, size_t size)
{
    uint32_t kdeth = packet->header.kdeth;
    size_t offset = tid_offset_of(&packet->header), done = 0;
    for (unsigned half = 0; half < 2 && done < size; half++) {
        unsigned entry = (kdeth >> KDETH_PAIR_SHIFT & 0x3ff) * 2 + half;
        if (!(kdeth >> (KDETH_CONTROL_SHIFT + half) & 1) || entry >= TID_ENTRIES)
            continue;
        size_t skipped = MIN(offset, context->tids[entry].size);
        size_t part = MIN(size - done, context->tids[entry].size - skipped);
        if (part)
            memcpy(context->tids[entry].start + skipped, packet->payload + done, part);
        offset -= skipped;
        done += part;
    }
    context->counts[EXPECTED_BYTES] += done;
    return done == size;
}
