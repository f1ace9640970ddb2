#include "worker/wire.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <utlist.h>

enum {
    REQUESTS,
    REPLIES,
    ALL_SLOTS = WIRE_SLOTS + 1,
    PAGE = 4096,
    REPLY_BUFFER = 16384
};
enum {
    MOST_RESENDS = 16
};

struct reply_buffer {
    uint8_t *bytes;
    uint32_t number;
};

struct wire {
    struct worker *worker;
    uint8_t *pool;
    size_t pool_size, scratch_size;
    struct slot slots[ALL_SLOTS], *free;
    unsigned taken;
    struct inbound inbound[ALL_SLOTS];
    struct reply_buffer replies_in[ALL_SLOTS];
    /* By the peer's slot: it cannot ask again before it has the last reply. */
    struct {
        uint8_t *bytes;
        bool owed;
        struct outgoing outgoing;
    } replies_out[ALL_SLOTS];
    struct outgoing *small, *bulk; /* waiting to go; small ones pass the window */
    unsigned bulk_in_flight;
    unsigned unanswered; /* requests of both ends */
    uint32_t sent[TRANSPORT_CHANNELS], posted[TRANSPORT_CHANNELS];
    uint32_t next_request; /* one above the highest number that has come */
    struct bulk progress[DIRECTIONS];
    double reply_at, heard_at;
    bool worked; /* in this turn */

    bool encrypted;
    struct cipher_keys keys[DIRECTIONS];
    struct cipher ciphers[DIRECTIONS]; /* for headers and replies */
    uint64_t last_numbers[TRANSPORT_CHANNELS][ALL_SLOTS];
};

struct wire *wire_new(struct worker *worker, struct endpoint_options *options, struct error *err)
{
    struct wire *wire = calloc(1, sizeof *wire);
    if (!wire) {
        fail_memory(err);
        return NULL;
    }
    wire->worker = worker;
    size_t buffer = worker->chunk_size + PAGE;
    wire->pool_size = ALL_SLOTS * 2 * (buffer + REPLY_BUFFER);
    wire->scratch_size = ALL_SLOTS * worker->chunk_size;
    wire->pool = mmap(NULL, wire->pool_size + wire->scratch_size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (wire->pool == MAP_FAILED) {
        error_set_errno(err, "cannot allocate the lane's buffers");
        free(wire);
        return NULL;
    }
    /* Huge pages make the kernel's pinning of each chunk cheap. */
    madvise(wire->pool, wire->pool_size, MADV_HUGEPAGE);
    for (size_t i = 0; i < ALL_SLOTS; i++) {
        uint8_t *replies = wire->pool + 2 * ALL_SLOTS * buffer + 2 * i * REPLY_BUFFER;
        wire->slots[i].worker = wire->inbound[i].worker = worker;
        wire->slots[i].payload = wire->pool + i * buffer;
        wire->slots[i].scratch = wire->pool + wire->pool_size + i * worker->chunk_size;
        wire->inbound[i].payload = wire->pool + (ALL_SLOTS + i) * buffer;
        wire->replies_in[i].bytes = replies;
        wire->replies_out[i].bytes = replies + REPLY_BUFFER;
        if (i < WIRE_SLOTS)
            DL_APPEND(wire->free, &wire->slots[i]);
    }
    options->pool = wire->pool;
    options->pool_size = wire->pool_size;
    return wire;
}

bool wire_encrypt(struct wire *wire, const char *secret, bool asked, struct error *err)
{
    wire->encrypted = true;
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        wire->ciphers[direction].keys = &wire->keys[direction];
        if (!cipher_keys_derive(&wire->keys[direction], secret, asked == (direction == OUTWARD),
                                err))
            return false;
    }
    for (size_t i = 0; i < ALL_SLOTS; i++) {
        wire->slots[i].cipher.keys = &wire->keys[OUTWARD];
        wire->inbound[i].cipher.keys = &wire->keys[INWARD];
    }
    return true;
}

void wire_free(struct wire *wire)
{
    for (size_t i = 0; i < ALL_SLOTS; i++) {
        cipher_close(&wire->slots[i].cipher);
        cipher_close(&wire->inbound[i].cipher);
    }
    cipher_close(&wire->ciphers[OUTWARD]);
    cipher_close(&wire->ciphers[INWARD]);
    munmap(wire->pool, wire->pool_size + wire->scratch_size);
    free(wire);
}

static uint32_t post(struct wire *wire, unsigned channel, void *buffer, size_t length,
                     void *context)
{
    struct error err;
    struct message message = {channel, 0, buffer, length, context};
    enum transport_result result =
        wire->worker->endpoint->ops->receive(wire->worker->endpoint, &message, &err);
    if (result == TRANSPORT_FAILED)
        progress_fail(wire->worker, err.detail);
    if (result == TRANSPORT_AGAIN)
        progress_fail(wire->worker, "the transport has no room for a receive");
    return wire->posted[channel]++ & TRANSPORT_DATA_MASK;
}

static void post_request(struct wire *wire, struct inbound *request)
{
    request->number =
        post(wire, REQUESTS, request->payload, wire->worker->chunk_size + FRAME_ROOM, request);
}

static void post_reply(struct wire *wire, struct reply_buffer *buffer)
{
    buffer->number = post(wire, REPLIES, buffer->bytes, REPLY_BUFFER, buffer);
}

void wire_start(struct wire *wire)
{
    for (size_t i = 0; i < ALL_SLOTS; i++) {
        post_request(wire, &wire->inbound[i]);
        post_reply(wire, &wire->replies_in[i]);
    }
}

static bool send_first(struct wire *wire, struct outgoing **queue)
{
    struct error err;
    struct endpoint *endpoint = wire->worker->endpoint;
    struct outgoing *first = *queue;
    struct message *message = &first->message;
    message->data = wire->sent[message->channel] & TRANSPORT_DATA_MASK;
    enum transport_result result = message->length <= endpoint->inject_size
                                       ? endpoint->ops->inject(endpoint, message, &err)
                                       : endpoint->ops->send(endpoint, message, &err);
    if (result == TRANSPORT_FAILED)
        progress_fail(wire->worker, err.detail);
    if (result == TRANSPORT_AGAIN)
        return false;
    wire->sent[message->channel]++;
    DL_DELETE(*queue, first);
    return true;
}

static void flush(struct wire *wire)
{
    while (wire->small && send_first(wire, &wire->small))
        continue;
    while (wire->bulk && wire->bulk_in_flight < wire->worker->window &&
           send_first(wire, &wire->bulk))
        wire->bulk_in_flight++;
}

static _Noreturn void fail_to_encrypt(void)
{
    control_fail(&(struct error){STATUS_LANE_FAILED, "cannot encrypt a frame"});
}

/* Sets the checksum, and encrypts the payload. */
static void seal(const struct wire *wire, struct cipher *cipher, struct frame *frame,
                 uint8_t *payload, struct cipher_tag *tag)
{
    frame->checksum = frame_checksum(frame, payload, frame->length);
    if (wire->encrypted && !cipher_encrypt_payload(cipher, payload, frame->length, tag))
        fail_to_encrypt();
}

static bool unseal(const struct wire *wire, struct cipher *cipher, const struct frame *frame,
                   uint8_t *payload, const struct cipher_tag *tag)
{
    if (wire->encrypted && !cipher_decrypt_payload(cipher, payload, frame->length, tag))
        return false;
    return frame_checksum(frame, payload, frame->length) == frame->checksum;
}

static void enqueue(struct wire *wire, struct outgoing *outgoing, unsigned channel,
                    struct frame *frame, uint8_t *payload, const struct cipher_tag *tag)
{
    size_t length = wire->encrypted
                        ? cipher_append(&wire->ciphers[OUTWARD], channel, frame, tag, payload)
                        : frame_append(frame, payload);
    if (!length)
        fail_to_encrypt();
    bool bulk = length > TRANSPORT_EAGER_SIZE;
    struct outgoing **queue = bulk ? &wire->bulk : &wire->small;
    /* A send's completion only opens the window, so its context is just its queue. */
    outgoing->message = (struct message){channel, 0, payload, length, queue};
    DL_APPEND(*queue, outgoing);
    if (bulk)
        wait_begin(&wire->progress[OUTWARD].wait, wire->worker->now);
    flush(wire);
}

static struct slot *prepare(struct wire *wire, struct slot *slot, struct stream *stream)
{
    slot->stream = stream;
    slot->frame =
        (struct frame){.slot = (uint16_t)(slot - wire->slots), .stream = stream ? stream->id : 0};
    slot->item = NULL;
    slot->content = 0;
    slot->err.code = STATUS_OK;
    slot->since = wire->worker->now;
    return slot;
}

struct slot *slot_take(struct stream *stream)
{
    struct wire *wire = stream->worker->wire;
    struct slot *slot = wire->free;
    if (!slot)
        return NULL;
    DL_DELETE(wire->free, slot);
    wire->taken++;
    stream->slots++;
    stream->uses++;
    return prepare(wire, slot, stream);
}

void slot_release(struct slot *slot)
{
    struct wire *wire = slot->worker->wire;
    wire->taken--;
    slot->stream->slots--;
    slot->stream->uses--;
    DL_PREPEND(wire->free, slot); /* the last used is the likeliest to be in cache */
}

unsigned slots_free(const struct wire *wire)
{
    return WIRE_SLOTS - wire->taken;
}

struct slot *ping_slot(struct wire *wire)
{
    return wire->slots[WIRE_SLOTS].replied ? NULL : prepare(wire, &wire->slots[WIRE_SLOTS], NULL);
}

double wire_silence(const struct wire *wire)
{
    const struct slot *ping = &wire->slots[WIRE_SLOTS];
    return ping->replied ? wire->worker->now - fmax(ping->since, wire->reply_at) : 0;
}

unsigned wire_backlog(const struct wire *wire)
{
    unsigned on_their_way = wire->progress[OUTWARD].wait.count;
    return wire->unanswered > on_their_way ? wire->unanswered - on_their_way : 0;
}

double wire_heard_at(const struct wire *wire)
{
    return wire->heard_at;
}

const struct bulk *wire_bulk(const struct wire *wire, enum direction direction)
{
    return &wire->progress[direction];
}

void slot_seal(struct slot *slot, enum frame_type type, size_t length)
{
    struct wire *wire = slot->worker->wire;
    slot->frame.type = (uint8_t)type;
    slot->frame.length = (uint32_t)length;
    seal(wire, &slot->cipher, &slot->frame, slot->payload, &slot->tag);
}

void wire_call(struct slot *slot, slot_reply_fn *replied)
{
    struct wire *wire = slot->worker->wire;
    slot->replied = replied;
    slot->resends = 0;
    wire->unanswered++;
    slot->since = wire->worker->now;
    if (slot->stream)
        wait_begin(&slot->stream->replies, wire->worker->now);
    enqueue(wire, &slot->outgoing, REQUESTS, &slot->frame, slot->payload, &slot->tag);
}

bool inbound_verify(struct inbound *request)
{
    struct wire *wire = request->worker->wire;
    bool intact = unseal(wire, &request->cipher, &request->frame, request->payload, &request->tag);
    if (!intact)
        request->reply.outcome = OUTCOME_CORRUPT;
    return intact;
}

void inbound_fail(struct inbound *request, enum outcome outcome, const struct error *err)
{
    request->reply.outcome = (uint8_t)outcome;
    request->reply.length = (uint32_t)error_encode(err, request->reply_payload, REPLY_ROOM);
}

void inbound_gone(struct inbound *request)
{
    inbound_fail(request, OUTCOME_GONE,
                 &(struct error){STATUS_LANE_FAILED, "the destination stopped the attempt"});
}

void wire_reply(struct inbound *request)
{
    struct wire *wire = request->worker->wire;
    struct frame *reply = &request->reply;
    struct cipher_tag tag;
    if (request->task.dropped)
        inbound_gone(request);
    request->task.dropped = false;
    reply->busy_us = (uint32_t)fmin(UINT32_MAX, (wire->worker->now - request->arrived) * 1e6);
    seal(wire, &wire->ciphers[OUTWARD], reply, request->reply_payload, &tag);
    wire->worker->chunks_corrupt += reply->outcome == OUTCOME_CORRUPT;
    wire->replies_out[reply->slot].owed = false;
    wire->unanswered--;
    enqueue(wire, &wire->replies_out[reply->slot].outgoing, REPLIES, reply, request->reply_payload,
            &tag);
    /* This comes before the next poll, so the buffer is posted when the peer uses the slot again.
     */
    post_request(wire, request);
}

static void parse(struct wire *wire, const struct completion *done, unsigned channel,
                  uint32_t number, uint8_t *message, struct frame *frame, struct cipher_tag *tag)
{
    struct error err;
    if (done->data != number)
        progress_fail(wire->worker, "the transport lost a message");
    bool valid = wire->encrypted
                     ? cipher_parse(&wire->ciphers[INWARD], channel, wire->last_numbers[channel],
                                    ALL_SLOTS, message, done->length, frame, tag, &err)
                     : frame_parse(message, done->length, frame, &err);
    if (!valid)
        progress_fail(wire->worker, err.detail);
    if (frame->slot >= ALL_SLOTS || frame->length > wire->worker->chunk_size)
        progress_fail(wire->worker, "a frame names a slot or a length that does not exist");
    wire->heard_at = wire->worker->now;
    wire->worked |= frame->slot != WIRE_SLOTS; /* which is the pings' */
}

/* Small requests overtake bulk ones, so a gap in the numbers is bulk data on its way. */
static void note_arrival(struct wire *wire, uint32_t number, size_t length)
{
    struct bulk *inward = &wire->progress[INWARD];
    uint32_t skipped = (number - wire->next_request) & TRANSPORT_DATA_MASK;
    inward->delivered += length > TRANSPORT_EAGER_SIZE;
    if (skipped >= ALL_SLOTS) { /* below the highest: it fills a gap */
        wait_end(&inward->wait, wire->worker->now);
        return;
    }
    wire->next_request = number + 1;
    while (skipped--)
        wait_begin(&inward->wait, wire->worker->now);
}

static void on_bulk_sent(struct wire *wire)
{
    wire->worked = true;
    wire->bulk_in_flight--;
    wire->progress[OUTWARD].delivered++;
    wait_end(&wire->progress[OUTWARD].wait, wire->worker->now);
}

static void on_request(struct wire *wire, struct inbound *request, const struct completion *done)
{
    parse(wire, done, REQUESTS, request->number, request->payload, &request->frame, &request->tag);
    note_arrival(wire, request->number, done->length);
    uint16_t slot = request->frame.slot;
    if (wire->replies_out[slot].owed)
        progress_fail(wire->worker, "the peer sent a request without a credit");
    wire->replies_out[slot].owed = true;
    wire->unanswered++;
    request->reply = (struct frame){.type = FRAME_REPLY, .slot = slot};
    request->reply_payload = wire->replies_out[slot].bytes;
    request->arrived = wire->worker->now;
    streams_serve(wire->worker, request);
}

static void on_reply(struct wire *wire, struct reply_buffer *buffer, const struct completion *done)
{
    struct frame reply;
    struct cipher_tag tag;
    parse(wire, done, REPLIES, buffer->number, buffer->bytes, &reply, &tag);
    struct slot *slot = &wire->slots[reply.slot];
    if (!slot->replied || !unseal(wire, &wire->ciphers[INWARD], &reply, buffer->bytes, &tag))
        progress_fail(wire->worker, "a reply is corrupt");
    wire->reply_at = wire->worker->now;
    if (reply.outcome == OUTCOME_CORRUPT) {
        if (++slot->resends > MOST_RESENDS)
            progress_fail(wire->worker, "a chunk arrives corrupt every time");
        enqueue(wire, &slot->outgoing, REQUESTS, &slot->frame, slot->payload, &slot->tag);
    } else {
        slot_reply_fn *replied = slot->replied;
        slot->replied = NULL;
        wire->unanswered--;
        if (slot->stream)
            wait_end(&slot->stream->replies, wire->worker->now);
        replied(slot, &reply, buffer->bytes);
    }
    post_reply(wire, buffer);
}

static bool is_inbound(const struct wire *wire, const void *context)
{
    return (uintptr_t)context - (uintptr_t)wire->inbound < sizeof wire->inbound;
}

bool wire_turn(struct wire *wire, unsigned polls)
{
    struct error err;
    struct completion done[16];
    int count = 0;
    while (!count && polls--)
        count =
            wire->worker->endpoint->ops->poll(wire->worker->endpoint, done, COUNT_OF(done), &err);
    if (count < 0)
        progress_fail(wire->worker, err.detail);
    wire->worked = false;
    for (int i = 0; i < count; i++) {
        if (done[i].context == &wire->bulk)
            on_bulk_sent(wire);
        else if (is_inbound(wire, done[i].context))
            on_request(wire, done[i].context, &done[i]);
        else if (done[i].context != &wire->small)
            on_reply(wire, done[i].context, &done[i]);
    }
    flush(wire);
    return wire->worked;
}
