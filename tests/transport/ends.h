/*
 * Runs test code at the two ends of a lane. A transport opens once a process, so each end is a
 * child of the test; an assertion that fails there ends the child, and so fails the test.
 */
#pragma once

#include "tests/harness/harness.h"
#include "transport/registry.h"

enum {
    LONGEST = (1 << 20) + 64,
    BUFFER_SIZE = (1 << 20) + 4096,
    BUFFERS = 32,
};

struct lane {
    const char *kind;
    const char *flags; /* settings, as on a command line */
    int tag_layout;    /* tag64 unless given */
    int copy_mode;     /* cma-put unless given */
    const char *host;  /* this end's IP address; one on loopback unless given */
};

struct end {
    bool first; /* true at one end, false at the other */
    struct lane lane;
    struct endpoint_options options;
    const struct transport_module *module;
    struct transport_info info;
    struct endpoint *endpoint;
    struct error err;
    char peer_address[TRANSPORT_ADDRESS_SIZE];
    int channel; /* to the other end, past the transport */
    struct completion done[4 * TRANSPORT_MOST_POSTED];
    size_t done_count;
};

/*
 * With no `host`, each end of a psm2/hfi lane has a software adapter, which lasts for the test.
 * This is the path of a file of its unit; tests/adapter/make-host lists them.
 */
char *unit_file(bool first, const char *name);

/* Each runs `body` with the transport loaded, and waits for it. Standard error is returned. */
char *at_both_ends(struct lane lane, void (*body)(struct end *));
/* Runs only this node's end. The two meet over TCP at `place`, HOST:PORT, where the first listens.
 */
void at_this_end(struct lane lane, void (*body)(struct end *), bool first, const char *place);
char *at_one_end(struct lane lane, void (*body)(struct end *));

/* Sets a variable for the ends that start during this test. */
void set_for_test(char *name, const char *value);

/* The rest is for the bodies. */
#define assert_ok(end, call)                                                                       \
    if (!(call))                                                                                   \
    FAIL("%s: %s", #call, (end)->err.detail)

void end_open(struct end *end);
void end_swap_addresses(struct end *end);
/* All three steps: open, swap, connect. */
void end_connect(struct end *end);
void end_close(struct end *end, bool graceful);
/* Polls until the other end calls this too. */
void end_meet(struct end *end);
/* The same, without polling. */
void end_meet_idle(struct end *end);
/* Waits until the other end's process has gone. */
void end_outlive(struct end *end);
/* Whether it has. */
bool end_is_alone(const struct end *end);

uint8_t *end_buffer(const struct end *end, size_t index);
/* Adds completions to `end->done`. False if the endpoint has failed. */
bool end_poll(struct end *end);
/* Polls until `post` takes the message. */
void end_post(struct end *end, transport_post_fn *post, struct message message);
/* Polls until the completion with this context comes, and takes it out of `end->done`. */
struct completion end_await(struct end *end, const void *context);
/* Each uses buffer `index` as the message and as its context. */
void end_send(struct end *end, unsigned channel, size_t index, size_t length, uint32_t data);
void end_receive(struct end *end, unsigned channel, size_t index, size_t length);
/* The first end sends one message, and the other receives it. */
void end_pass_one(struct end *end, size_t length);
json_t *end_details(const struct end *end);
