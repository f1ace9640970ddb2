/*
 * Sending by programmed I/O. libpsm2 writes a control word, a header and a payload into a ring of
 * blocks, and rings no doorbell. So free blocks hold a random pattern, and a packet is whole once
 * each of its words differs from that.
 */
#include "device.h"

#include <stddef.h>
#include <sys/param.h>

enum {
    CREDITS_HALTED = 1 << 11, /* above the running count of returned blocks */
    CONTROL_DWORDS = 0xfff,   /* the packet's length, the control word included */
};

union written {
    struct {
        uint64_t control;
        struct packet packet;
    };
    uint64_t words[1 + sizeof(struct packet) / 8];
};

/* It varies with the place, because headers carry whatever was on libpsm2's stack. */
static uint64_t pattern(const struct context *context, unsigned word)
{
    return (context->pio.salt | 1) * (2 * word + 1);
}

static unsigned word_after(const struct context *context, unsigned word)
{
    return word + 1 == context->credits * BLOCK_WORDS ? 0 : word + 1;
}

static void clear_blocks(struct context *context, unsigned count)
{
    unsigned word = context->pio.next * BLOCK_WORDS;
    for (unsigned i = 0; i < count * BLOCK_WORDS; i++, word = word_after(context, word))
        context->chip->pio[word] = pattern(context, word);
    context->pio.next = word / BLOCK_WORDS;
}

void pio_reset(struct context *context)
{
    context->pio.next = context->pio.returned = 0;
    clear_blocks(context, context->credits);
    STORE(context->chip->credits, 0);
}

static bool read_words(const struct context *context, union written *written, size_t count)
{
    unsigned word = context->pio.next * BLOCK_WORDS;
    for (size_t i = 0; i < count; i++, word = word_after(context, word)) {
        written->words[i] = LOAD(context->chip->pio[word]);
        if (written->words[i] == pattern(context, word))
            return false;
    }
    return true;
}

bool pio_step(struct context *context)
{
    union written written;
    struct chip *chip = context->chip;
    if (chip->credits & CREDITS_HALTED || !read_words(context, &written, 1))
        return false;
    size_t size = (written.control & CONTROL_DWORDS) * 4;
    size_t before_payload = offsetof(union written, packet.payload);
    if (size < before_payload || size > before_payload + context->mtu) {
        context->counts[OVERSIZE_PACKETS]++;
        STORE(chip->credits, chip->credits | CREDITS_HALTED);
        return false;
    }
    if (!read_words(context, &written, howmany(size, 8)) ||
        !wire_send(context, &written.packet.header, written.packet.payload, size - before_payload))
        return false;
    context->counts[PIO_PACKETS]++;
    clear_blocks(context, howmany(size, BLOCK));
    context->pio.returned += howmany(size, BLOCK);
    STORE(chip->credits, context->pio.returned % CREDITS_HALTED);
    return true;
}
