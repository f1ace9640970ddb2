/* Lanes to peers, and the workers that run them. Any thread; nothing here waits. */
#pragma once

#include "base/callback.h"
#include "base/settings.h"
#include "server/lanes/stalls.h"

bool lanes_start(const struct settings *settings, struct error *err);
/* Ends every lane while the peers can still be told. Waits for that, briefly. */
void lanes_hang_up(void);
void lanes_stop(void);
/* Makes the running workers log as this process now does. */
void lanes_pass_on_log_filters(void);

/* This node's open endpoints: [{pid, peer, transport, address, unit, cpus, state, ...}]. */
json_t *lanes_endpoints(void);
/* [{name, state (checking, available, unavailable), available, reason, transport, library}] */
json_t *lanes_transports(void);
/* The same, once no transport is being checked. */
void lanes_await_transports(struct callback callback);
/* What two ends of a PSM2 lane must share: {uuid, uid, sys_admin, host}. */
json_t *lanes_identity(void);
/* Whether a lane could be opened, or none is wanted; if not, why. */
bool lanes_ready(struct error *err);

/* Counts since the start. */
struct lane_stats {
    unsigned open, waiting; /* lanes now, and work that waits for one */
    unsigned rails;         /* lanes that a transfer from here is striped over */
    bool drained;
    uint64_t opened, failed;
    uint64_t bytes_sent, bytes_received; /* file data */
    uint64_t chunks_corrupt;             /* caught by a checksum and sent again */
};
struct lane_stats lanes_stats(void);
struct stalls lanes_stalls(void);

enum drain_change {
    DRAIN_SET,
    DRAIN_UNDO,
    DRAIN_READ_JOBS, /* the prolog or the epilog has changed job_dir */
    DRAIN_VACATE,    /* a job's transfer has ended, so its lanes are to close */
};
/* Answers lanes_holds, once the change is stored and the endpoints that must close have closed. */
void lanes_drain(enum drain_change change, struct callback callback);
/* {drained, holds} */
json_t *lanes_holds(void);

/*
 * Measures a lane to `peer`. `kind` is "latency" or "bandwidth". The result is {peer, kind,
 * transport, measured_at} with latency_us or bytes_per_second.
 */
void lanes_probe(const char *peer, const char *kind, struct callback callback);
/* The same on one rail, and never over a fallback. The result has `unit` and `peer_unit` too. */
void lanes_measure(const char *peer, const char *kind, int rail, struct callback callback);
/* {latency, bandwidth}: the last result of each kind for the peer, or null. */
json_t *lanes_last_probes(const char *peer);
