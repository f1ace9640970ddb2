/*
 * Turns samples and jobs into records. A step ends when the port's faults change or a job comes or
 * goes, so its times are exact; a quiet one is long. It touches no file. One thread at a time.
 */
#pragma once

#include "server/fabric/fabric.h"
#include "server/history/records.h"

enum {
    MOST_RECORDED_PORTS = 64,
    MOST_STAYS = 256,
    MOST_UNWRITTEN = 1024,
};

struct track {
    struct step step;        /* open, unless its `to` is 0 */
    float known[RATE_COUNT]; /* the seconds behind each of its means */
    unsigned faults;         /* of the last sample, a bit for each */
    double changed_at;       /* when those last changed, or the jobs did */
    double sampled_mono;
    double credit; /* the steps that may still end early */
    uint64_t own_bytes;
};

struct open_stay {
    struct stay stay; /* the part that has no record yet */
    double since;
    bool seen; /* in the present round of recorder_see_job */
};

/* The caller sets the first three members, and zeroes the rest. */
struct recorder {
    double interval, step, keep; /* of the samples; the longest; how long records are kept */
    LIST_OF(track) tracks;
    LIST_OF(open_stay) stays;
    struct record *unwritten; /* oldest first; when it is full, new ones are dropped */
    size_t unwritten_count;
};

/* The shortest `step` with which a port's records for `keep` seconds fit their room. */
double recorder_least_step(double keep);

/* `own_bytes` is the count of all that this gateway's copies have moved. */
void recorder_sample(struct recorder *recorder, const struct snapshot *snapshot,
                     const struct unit *unit, uint64_t own_bytes);
void recorder_miss_unit(struct recorder *recorder, const char *unit);

/* One call for each job that is here, and then one to end the stays of the others. */
void recorder_see_job(struct recorder *recorder, uint32_t job, bool holds_contexts, double since,
                      double now);
void recorder_end_jobs(struct recorder *recorder, double at);

/* Makes records of all that is open. */
void recorder_flush(struct recorder *recorder);
void recorder_drop_oldest(struct recorder *recorder);
/* Visits what is unwritten or open. */
void recorder_visit(const struct recorder *recorder, enum record_kind kind, record_fn *visit,
                    void *arg);
void recorder_free(struct recorder *recorder);
