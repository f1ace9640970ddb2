#include "server/history/recorder.h"

#include "base/clock.h"
#include "server/fabric/judge.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* In the time that is kept, a port has at most this many whole steps, and as many cut short. */
    STEPS_KEPT = 36000,
    MOST_CREDIT = 2000,
    STEPS_PER_STAY = 5,
};
static const double SHORTEST_STEP = 1;
static const double CLOCK_SLACK = 0.5; /* more than this between the two clocks is a jump */

double recorder_least_step(double keep)
{
    return keep / STEPS_KEPT;
}

static void add_record(struct recorder *recorder, enum record_kind kind, const void *content,
                       size_t size)
{
    size_t count = recorder->unwritten_count;
    struct record *grown =
        count < MOST_UNWRITTEN ? realloc(recorder->unwritten, (count + 1) * sizeof *grown) : NULL;
    if (!grown)
        return;
    recorder->unwritten = grown;
    grown[count].kind = kind;
    memcpy(&grown[count].span, content, size);
    recorder->unwritten_count++;
}

void recorder_drop_oldest(struct recorder *recorder)
{
    memmove(recorder->unwritten, recorder->unwritten + 1,
            --recorder->unwritten_count * sizeof *recorder->unwritten);
}

/* ---- Ports ---- */

static void end_step(struct recorder *recorder, struct track *track)
{
    if (track->step.span.to != 0)
        add_record(recorder, RECORD_STEP, &track->step, sizeof track->step);
    track->step.span.to = 0;
}

/* A port whose faults come and go all the time runs out of credit, and keeps to whole steps. */
static void end_step_early(struct recorder *recorder, struct track *track)
{
    if (track->credit < 1 || track->step.span.to == 0)
        return;
    track->credit--;
    end_step(recorder, track);
}

static void begin_step(struct track *track, double from)
{
    struct step *step = &track->step;
    memset(&step->downs, 0, sizeof *step - offsetof(struct step, downs));
    memset(track->known, 0, sizeof track->known);
    step->span.from = from;
    step->rate_gbps = step->expected_gbps = step->pci_gbps = step->celsius = NAN;
    for (size_t i = 0; i < RATE_COUNT; i++)
        step->means[i] = step->peaks[i] = NAN;
}

/* NULL if there is no room for a new one. */
static struct track *track_of(struct recorder *recorder, const char *unit, int port)
{
    for (size_t i = 0; i < recorder->tracks.count; i++) {
        struct track *track = &recorder->tracks.items[i];
        if (track->step.port == port && !strcmp(track->step.unit, unit))
            return track;
    }
    struct track *track =
        recorder->tracks.count < MOST_RECORDED_PORTS ? LIST_APPEND(recorder->tracks) : NULL;
    if (track) {
        COPY_TEXT(track->step.unit, unit);
        track->step.port = port;
        track->credit = MOST_CREDIT;
    }
    return track;
}

/* Takes the time since the sample before into the open step, and returns its length. */
static double advance(struct recorder *recorder, struct track *track, double wall, double mono,
                      unsigned faults)
{
    struct span *span = &track->step.span;
    double seconds = mono - track->sampled_mono;
    /* Nothing is known of the time before the first sample, or of a long silence. */
    bool gap = track->sampled_mono == 0 || seconds > fmax(3 * recorder->interval, 10);
    seconds = gap ? recorder->interval : seconds;
    track->sampled_mono = mono;
    track->credit = fmin(MOST_CREDIT, track->credit + seconds * STEPS_KEPT / recorder->keep);
    if (gap || fabs(span->to + seconds - wall) > CLOCK_SLACK)
        end_step(recorder, track);
    if (gap || faults != track->faults) {
        end_step_early(recorder, track);
        track->changed_at = wall - seconds;
        track->faults = faults;
    }
    if (span->to == 0)
        begin_step(track, wall - seconds);
    span->to = wall;
    for (size_t i = 0; i < FAULT_COUNT; i++)
        track->step.seconds[i] += faults >> i & 1 ? (float)seconds : 0;
    return seconds;
}

/* After a change the steps double in length, so a crash loses at most half of a short fault. */
static void end_step_if_due(struct recorder *recorder, struct track *track)
{
    const struct span *span = &track->step.span;
    double length = span->to - span->from;
    if (length >= recorder->step)
        end_step(recorder, track);
    else if (length >= fmax(SHORTEST_STEP, span->from - track->changed_at))
        end_step_early(recorder, track);
}

static unsigned errors_risen_over(const struct port *port)
{
    unsigned risen = 0;
    for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++)
        risen |= (unsigned)(port->latest.errors[i] > 0) << i;
    return risen & port->errors_over;
}

static unsigned faults_of(const struct snapshot *snapshot, const struct unit *unit,
                          const struct port *port)
{
    double needed;
    bool has[FAULT_COUNT] = {
        [FAULT_DOWN] = !port->active || port->latest.downs,
        [FAULT_RATE] = judge_rate(snapshot, unit, port).slow,
        [FAULT_PCIE] = pci_is_short(snapshot, unit, &needed),
        [FAULT_ERRORS] = errors_risen_over(port),
        [FAULT_CONGESTION] = port->congested,
        [FAULT_HEAT] = unit_is_hot(unit),
        [FAULT_CONTEXTS] = unit_is_full(unit),
    };
    for (size_t i = 0; i < port->counters.count; i++)
        has[FAULT_BLIND] |= counter_is_blind(port, &port->counters.items[i]);
    unsigned faults = 0;
    for (size_t i = 0; i < FAULT_COUNT; i++)
        faults |= (unsigned)has[i] << i;
    return faults;
}

static void add_count(uint32_t *sum, uint64_t count)
{
    *sum += (uint32_t)MIN(count, UINT32_MAX - *sum);
}

static void add_figures(struct track *track, const struct port *port, float seconds)
{
    struct step *step = &track->step;
    for (size_t i = 0; i < RATE_COUNT; i++) {
        float rate = (float)port->rates[i], before = track->known[i];
        if (isnan(rate) || seconds <= 0)
            continue;
        track->known[i] += seconds;
        step->means[i] = before > 0
                             ? step->means[i] + (rate - step->means[i]) * seconds / track->known[i]
                             : rate;
        step->peaks[i] = fmaxf(step->peaks[i], rate);
    }
    add_count(&step->downs, port->latest.downs);
    for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++)
        add_count(&step->errors[i], port->latest.errors[i]);
    step->errors_over |= errors_risen_over(port);
}

static void add_worst(struct step *step, unsigned faults, const struct snapshot *snapshot,
                      const struct unit *unit, const struct port *port)
{
    if (faults >> FAULT_RATE & 1) {
        step->rate_gbps = fminf(step->rate_gbps, (float)port->rate_gbps);
        step->expected_gbps =
            fmaxf(step->expected_gbps, (float)judge_rate(snapshot, unit, port).expected_gbps);
    }
    if (faults >> FAULT_PCIE & 1)
        step->pci_gbps = fminf(step->pci_gbps, (float)unit->pci_way.gbps);
    if (faults >> FAULT_HEAT & 1)
        step->celsius = fmaxf(step->celsius, (float)unit->celsius.current);
}

void recorder_sample(struct recorder *recorder, const struct snapshot *snapshot,
                     const struct unit *unit, uint64_t own_bytes)
{
    for (const struct port *port = unit->ports; port < unit->ports + unit->port_count; port++) {
        struct track *track =
            port_counts(snapshot, unit, port) ? track_of(recorder, unit->name, port->number) : NULL;
        if (!track)
            continue;
        uint64_t copied = track->sampled_mono != 0 ? own_bytes - track->own_bytes : 0;
        unsigned faults = faults_of(snapshot, unit, port) | (unsigned)(copied > 0)
                                                                << FAULT_OWN_COPIES;
        double seconds = advance(recorder, track, unit->sampled_at, unit->sampled_mono, faults);
        track->own_bytes = own_bytes;
        track->step.own_bytes += (float)copied;
        neighbor_of(unit->name, port->number, &track->step.neighbor);
        add_figures(track, port, (float)seconds);
        add_worst(&track->step, faults, snapshot, unit, port);
        end_step_if_due(recorder, track);
    }
}

void recorder_miss_unit(struct recorder *recorder, const char *unit)
{
    for (size_t i = 0; i < recorder->tracks.count; i++)
        if (recorder->tracks.items[i].step.port &&
            !strcmp(recorder->tracks.items[i].step.unit, unit))
            end_step(recorder, &recorder->tracks.items[i]);
    struct track *track = track_of(recorder, unit, 0);
    if (track) {
        advance(recorder, track, clock_wall(), clock_now(), 1U << FAULT_VANISHED);
        end_step_if_due(recorder, track);
    }
}

/* ---- Jobs ---- */

static void note_job_change(struct recorder *recorder, double at)
{
    for (size_t i = 0; i < recorder->tracks.count; i++) {
        end_step_early(recorder, &recorder->tracks.items[i]);
        recorder->tracks.items[i].changed_at = at;
    }
}

static void record_stay(struct recorder *recorder, struct stay *stay)
{
    add_record(recorder, RECORD_STAY, stay, sizeof *stay);
    stay->span.from = stay->span.to;
}

void recorder_see_job(struct recorder *recorder, uint32_t job, bool holds_contexts, double since,
                      double now)
{
    struct open_stay *open = NULL;
    for (size_t i = 0; i < recorder->stays.count; i++)
        if (recorder->stays.items[i].stay.job == job)
            open = &recorder->stays.items[i];
    if (!open) {
        open = recorder->stays.count < MOST_STAYS ? LIST_APPEND(recorder->stays) : NULL;
        if (!open)
            return;
        *open = (struct open_stay){.stay = {.span.from = since, .job = job}, .since = since};
        note_job_change(recorder, now);
    }
    struct span *span = &open->stay.span;
    open->seen = true;
    open->stay.held_contexts |= holds_contexts;
    span->to = now;
    if (now - span->from >=
        fmin(STEPS_PER_STAY * recorder->step, fmax(SHORTEST_STEP, span->from - open->since)))
        record_stay(recorder, &open->stay);
}

void recorder_end_jobs(struct recorder *recorder, double at)
{
    for (size_t i = recorder->stays.count; i--;) {
        struct open_stay *open = &recorder->stays.items[i];
        if (open->seen) {
            open->seen = false;
            continue;
        }
        open->stay.span.to = fmax(open->stay.span.to, at);
        record_stay(recorder, &open->stay);
        note_job_change(recorder, at);
        *open = recorder->stays.items[--recorder->stays.count];
    }
}

/* ---- All of it ---- */

void recorder_flush(struct recorder *recorder)
{
    for (size_t i = 0; i < recorder->tracks.count; i++)
        end_step(recorder, &recorder->tracks.items[i]);
    for (size_t i = 0; i < recorder->stays.count; i++)
        record_stay(recorder, &recorder->stays.items[i].stay);
}

void recorder_visit(const struct recorder *recorder, enum record_kind kind, record_fn *visit,
                    void *arg)
{
    for (size_t i = 0; i < recorder->unwritten_count; i++)
        if (recorder->unwritten[i].kind == kind)
            visit(arg, &recorder->unwritten[i].span);
    for (size_t i = 0; kind == RECORD_STEP && i < recorder->tracks.count; i++)
        if (recorder->tracks.items[i].step.span.to != 0)
            visit(arg, &recorder->tracks.items[i].step.span);
    for (size_t i = 0; kind == RECORD_STAY && i < recorder->stays.count; i++)
        visit(arg, &recorder->stays.items[i].stay.span);
}

void recorder_free(struct recorder *recorder)
{
    free(recorder->tracks.items);
    free(recorder->stays.items);
    free(recorder->unwritten);
}
