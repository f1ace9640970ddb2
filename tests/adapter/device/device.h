/*
 * A software Omni-Path adapter. Preloaded, it stands in for the hfi1 driver and chip, so that an
 * unmodified libpsm2 speaks its wire protocol between the processes of one machine.
 *
 * SOFTWARE_ADAPTER names a folder from tests/adapter/make-host, which lists the switches and the
 * counters. Hosts whose folders have the same parent share a fabric.
 *
 * Each context has one thread that plays the chip. It and the driver's calls hold `lock`.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#include <rdma/hfi/hfi1_user.h>

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define OWN_PAGE __attribute__((aligned(PAGE)))

enum {
    PAGE = 4096,
    BLOCK = 64, /* the unit of PIO credits and of eager offsets */
    BLOCK_WORDS = BLOCK / 8,
    MOST_CREDITS = 1024,
    MOST_PAYLOAD = 16384,
    ICRC_SIZE = 4,
    HEADER_ENTRIES = 2048,
    EAGER_BUFFERS = 16,
    EAGER_SIZE = 128 << 10,
    TID_ENTRIES = 1024,
    SDMA_SLOTS = 128,
    DATA_VLS = 8,
};

struct header {
    uint16_t sl, dlid, dwords, slid; /* big-endian; `dwords` includes the header and the ICRC */
    uint32_t opcode_pkey;            /* big-endian: opcode 24-31, pkey 0-15 */
    uint32_t destination;            /* big-endian: FECN 31, BECN 30, context 0-7 */
    uint32_t psn;                    /* big-endian: bit 31 asks for an ACK */
    uint32_t kdeth;                  /* offset 0-14, its unit 15, TID 16-25, TID control 26-27 */
    uint16_t job_key, crc;
    uint32_t software[6];
    uint32_t offset; /* in a request of several packets, this one's place in the message */
};

struct packet {
    struct header header;
    char payload[MOST_PAYLOAD];
};

/* What libpsm2 maps. A member's offset is its token for mmap. */
struct chip {
    OWN_PAGE uint64_t credits;
    OWN_PAGE uint64_t pio[MOST_CREDITS * BLOCK_WORDS];
    OWN_PAGE struct {
        struct header header;
        char unused[64];
        uint64_t flags;
    } queue[HEADER_ENTRIES];
    OWN_PAGE char eager[EAGER_BUFFERS][EAGER_SIZE];
    OWN_PAGE struct hfi1_sdma_comp_entry completions[SDMA_SLOTS];
    OWN_PAGE uint64_t registers[PAGE / 8];
    OWN_PAGE uint64_t events;
    OWN_PAGE struct {
        uint64_t device, port;
    } status;
};

/* An SDMA request. Its header, data and size always describe its next packet. */
struct request {
    struct sdma_req_info info;
    struct header header;
    const char *data;
    size_t size, left;
    bool expected;
    uint32_t tids[TID_ENTRIES], tid, tid_offset;
};

enum counter {
    PIO_PACKETS,
    SDMA_REQUESTS,
    SDMA_PACKETS,
    TID_UPDATES,
    TID_FREES,
    EXPECTED_BYTES,
    EAGER_BYTES,
    LOST_PACKETS,
    OVERSIZE_PACKETS,
    REFUSED_PACKETS,
    OVERFLOWED_PACKETS,
    SENT_PACKETS,
    SENT_DWORDS,
    RECEIVED_PACKETS,
    RECEIVED_DWORDS,
    FECNS,
    BECNS,
    VL_FLITS, /* one for each data VL */
    COUNTERS = VL_FLITS + DATA_VLS
};

enum stall {
    STALL_NONE,
    STALL_HOLD, /* SDMA requests stay queued */
    STALL_LOSE, /* they complete, but their packets are lost */
};

/* A unit's place on the fabric. */
struct port {
    uint64_t fabric, subnet;
    unsigned lid, lmc; /* every port of a fabric has the same LMC */
};

struct context {
    int unit, number;
    int folder; /* the unit's, in sysfs */
    int memory; /* holds `chip` */
    int socket, capture;
    struct port port;
    unsigned job_key, pkey, credits, mtu, random;
    struct {
        bool link_up, capture;
        unsigned loss, fecn, rate;
        enum stall stall;
    } switches;
    uint64_t counts[COUNTERS]; /* not yet added to the files */

    struct chip *chip; /* a mapping of our own: libpsm2 unmaps before it closes */
    pthread_t thread;
    pthread_mutex_t lock;
    bool stopping;
    double blocked_since; /* when the receiver of the next packet first had no room, or 0 */

    struct {
        uint64_t salt;
        unsigned next, returned; /* blocks */
    } pio;
    struct {
        unsigned first, end; /* these only grow */
        struct request requests[SDMA_SLOTS];
        double due; /* of the next packet, under the switch `rate` */
    } sdma;
    struct {
        unsigned entry, sequence, eager_used;
    } receiving;
    struct {
        char *start;
        size_t size; /* 0 if the entry is free */
    } tids[TID_ENTRIES];
};

/* ---- driver.c: calls on /dev/hfi1_N. Like system calls, they fail with -1 and errno. ---- */

struct context *driver_open(const char *host, int unit);
int driver_command(struct context *context, unsigned command, void *argument);
void driver_close(struct context *context);
int refuse(int code);

/* ---- chip.c: the thread ---- */

bool chip_start(struct context *context);
void chip_stop(struct context *context);
double seconds_now(void);
/* True once in `count` calls, by chance; never for 0. */
bool one_in(struct context *context, unsigned count);

/* ---- unit.c: the files of a unit's `folder` ---- */

uint64_t unit_number(int folder, const char *name);
void unit_add(int folder, const char *name, uint64_t amount);
struct port unit_port(int folder);
unsigned unit_free_contexts(int folder);
void unit_read_switches(struct context *context);
void unit_write_counters(struct context *context);

/* ---- wire.c ---- */

/* Binds the socket to the address of a free context, and sets `number`. */
bool wire_attach(struct context *context, unsigned contexts);
unsigned wire_attached_count(struct port port, unsigned contexts);
/* False while the receiver has no room: offer the packet again. */
bool wire_send(struct context *context, const struct header *header, const void *data, size_t size);

/* ---- pio.c, sdma.c and receive.c. A step handles one packet, and is false if it had none. ---- */

void pio_reset(struct context *context);
bool pio_step(struct context *context);

/* Returns the number of requests taken, as the driver's writev does. */
ssize_t sdma_queue(struct context *context, const struct iovec *parts, int count);
bool sdma_step(struct context *context);

bool receive_step(struct context *context);

/* ---- tids.c: expected receive ---- */

int tids_update(struct context *context, struct hfi1_tid_info *info);
int tids_free(struct context *context, const struct hfi1_tid_info *info);
/* Copies a payload to where its header says. False if that memory is not registered. */
bool tids_place(struct context *context, const struct packet *packet, size_t size);
/* The size of the memory behind a member of a TID list. */
uint32_t tid_size(uint32_t tid);
/* The offset in bytes within a header's TID, and the reverse. */
uint32_t tid_offset_of(const struct header *header);
void tid_address(struct header *header, uint32_t tid, uint32_t offset);
bool is_expected(const struct header *header);
