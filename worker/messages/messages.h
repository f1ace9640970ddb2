/*
 * How a server and its worker talk: JSON objects with an "op", one a packet, on a socket pair.
 * Both programs include this.
 *
 *   to the worker                         from the worker
 *   load {settings, kind, module}         loaded {name, library}
 *   check {pid}                           checked {cross_memory}
 *   open {the lane's options}             opened {address}
 *   connect {address}                     connected {cpus, thread}
 *   start {id, role, ...}                 accepted {id}, for a receiver that is ready
 *   abort {id}                            note {id, kind, note}: a failed or skipped file
 *   pace {congested}                      ended {id, progress, error}
 *   close {at_once}                       status {counts, details, streams}: the heartbeat
 *                                         failed {error}, and the worker exits
 *                                         closed: its endpoint is, but storage holds the process
 */
#pragma once

enum {
    WORKER_SOCKET = 3,
    WORKER_BUCKET = 4, /* a page that all of a node's workers share, for its rate limit */
    LARGEST_MESSAGE = 128 << 10,
    MOST_STREAMS = 64, /* that a worker sends, and that it receives */
    MOST_NOTES = 1000, /* of each kind, for each stream */
};

/* The values of `existing`. */
#define EXISTING_CHOICES "replace|update|checksum|keep"
enum {
    EXISTING_REPLACE,
    EXISTING_UPDATE,
    EXISTING_CHECKSUM,
    EXISTING_KEEP
};
