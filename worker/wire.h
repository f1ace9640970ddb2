/*
 * Requests and replies over the endpoint. For the progress thread.
 *
 * Each end has a fixed number of slots, and the other end a posted buffer for each, so a slot is
 * a credit. A request holds its slot until the reply. Messages are numbered, so that a lost one
 * shows with the next.
 */
#pragma once

#include "worker/cipher.h"
#include "worker/entry.h"
#include "worker/frame.h"
#include "worker/worker.h"

enum {
    WIRE_SLOTS = 32,
    REPLY_ROOM = TRANSPORT_EAGER_SIZE - FRAME_ROOM
};

struct outgoing {
    struct message message;
    struct outgoing *prev, *next;
};

struct slot;
typedef void slot_reply_fn(struct slot *slot, const struct frame *reply, const uint8_t *payload);

struct slot {
    struct task task;
    struct worker *worker;
    struct stream *stream;
    struct frame frame;
    uint8_t *payload; /* chunk_size bytes */
    uint8_t *scratch; /* as many, which are not sent */
    double since;     /* when its present step began */
    unsigned resends;

    /* The holder's own. */
    void *item;
    struct error err;
    bool err_is_own; /* and not the receiver's */
    size_t manifest_size;
    uint64_t data_end;
    uint8_t states[MOST_BATCH];
    size_t content;
    slot_reply_fn *when_replied;
    double due;
    struct slot *prev, *next;

    slot_reply_fn *replied; /* set while a reply is awaited */
    struct outgoing outgoing;
    struct cipher cipher;
    struct cipher_tag tag; /* of the payload */
};

/* A request from the peer. Whoever is given it calls wire_reply once. */
struct inbound {
    struct task task;
    struct worker *worker;
    struct frame frame, reply;
    uint8_t *payload;       /* chunk_size bytes, whatever the frame's length */
    uint8_t *reply_payload; /* REPLY_ROOM bytes */
    void *item;
    size_t content; /* the bytes of files in it */
    double arrived;
    uint32_t number;
    struct cipher cipher;
    struct cipher_tag tag; /* of the payload */
};

/* Maps the buffers, for the endpoint's options. NULL on failure. */
struct wire *wire_new(struct worker *worker, struct endpoint_options *options, struct error *err);
/* Has every frame encrypted. `asked` is whether this end asked for the lane. */
bool wire_encrypt(struct wire *wire, const char *secret, bool asked, struct error *err);
/* Posts the receives. */
void wire_start(struct wire *wire);
void wire_free(struct wire *wire);
/*
 * Handles what arrives within that many polls, and sends what waits. Returns whether more than
 * pings moved, since only then is more likely to follow at once.
 */
bool wire_turn(struct wire *wire, unsigned polls);
/* The requests, of either end, that have crossed the lane and wait for the receiver's storage. */
unsigned wire_backlog(const struct wire *wire);
/* When the last message came from the peer; 0 if none has. */
double wire_heard_at(const struct wire *wire);

/* The bulk messages of one direction. An inward one is known to wait once a later one has come. */
struct bulk {
    struct wait wait;
    uint64_t delivered;
};
const struct bulk *wire_bulk(const struct wire *wire, enum direction direction);

/* NULL if none is free. */
struct slot *slot_take(struct stream *stream);
void slot_release(struct slot *slot);
unsigned slots_free(const struct wire *wire);
/*
 * Any thread that has the slot: sets the frame's type, length and checksum. An encrypted lane's
 * payload cannot be read after that.
 */
void slot_seal(struct slot *slot, enum frame_type type, size_t length);
/* Sends the slot's frame, and again while it arrives corrupt. */
void wire_call(struct slot *slot, slot_reply_fn *replied);

/*
 * Any thread that has the request, once, before it reads the payload, which this decrypts. If the
 * payload is corrupt, so says the reply.
 */
bool inbound_verify(struct inbound *request);
void inbound_fail(struct inbound *request, enum outcome outcome, const struct error *err);
/* Its stream has ended. */
void inbound_gone(struct inbound *request);
void wire_reply(struct inbound *request);

/* The slot for pings, beside the others, or NULL while a ping is out. */
struct slot *ping_slot(struct wire *wire);
/* For how long a ping has been out with no reply of any kind. */
double wire_silence(const struct wire *wire);
