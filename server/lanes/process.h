/* Worker processes: starting, talking to, killing and reaping them. For the control loop. */
#pragma once

#include "base/loop.h"
#include "transport/registry.h"
#include "worker/messages/messages.h"

#include <sys/types.h>

struct process_calls {
    void (*heard)(void *owner, const char *op, json_t *message);
    /* It is reaped and its segment removed; the structure is freed on return. */
    void (*gone)(void *owner, const char *how);
};

struct processes {
    const struct settings *settings;
    struct loop *loop;
    int bucket; /* see WORKER_BUCKET */
    int marks;  /* a folder with an empty file for each worker that may have a segment */
    struct process *list;
    char received[LARGEST_MESSAGE];
};

struct process {
    struct processes *all;
    const struct process_calls *calls; /* NULL if nobody cares any more */
    void *owner;
    pid_t pid;
    struct watch watch;
    json_t *outbox; /* texts that the socket could not take yet */
    struct timer reaper;
    double ending_at;
    bool marked;
    bool crashed; /* it has ended, and not by SIGKILL or SIGTERM */
    struct process *prev, *next;
};

/* Also removes the segments that a crash of the last server and its workers left. */
bool processes_start(struct processes *all, struct error *err);
/* Kills and reaps whatever is left. Blocks, and calls no owner. */
void processes_stop(struct processes *all);
/* Makes the workers log as this process now does. */
void processes_send_log_filters(struct processes *all);

/* Starts a worker and has it load the transport. */
struct process *process_start(struct processes *all, const struct transport_kind *transport,
                              struct error *err);
/* Takes `message`, which may be NULL. */
void process_send(struct process *process, const char *op, json_t *message);
/* Call before it opens an endpoint, so that its segment is found after a crash. */
void process_mark(struct process *process);
/* `gone` follows. */
void process_kill(struct process *process);
/* Kills it, and calls its owner no more. */
void process_abandon(struct process *process);
