#include "server/fabric/rings.h"

#include "base/clock.h"
#include "server/fabric/describe.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    MOST_POINTS = 720
};

static const struct {
    int64_t points, steps;
} shapes[SPAN_COUNT] = {[SPAN_HOUR] = {MOST_POINTS, 1}, [SPAN_DAY] = {288, 60}};

/* Slots count steps of the monotonic clock, so that setting the time leaves the rings in order. */
struct ring {
    int64_t first_slot, last_slot;
    double sums[RATE_COUNT]; /* of the last slot */
    unsigned counts[RATE_COUNT];
    float means[MOST_POINTS][RATE_COUNT];
};

struct history {
    struct history *next;
    char unit[NAME_SIZE];
    int port;
    struct ring rings[SPAN_COUNT];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct history *histories;

static struct history *find(const char *unit, int port)
{
    struct history *history = histories;
    while (history && (history->port != port || strcmp(history->unit, unit)))
        history = history->next;
    return history;
}

static void advance(struct ring *ring, int64_t slot, int64_t points)
{
    for (int64_t i = slot; i > ring->last_slot && i > slot - points; i--)
        for (size_t rate = 0; rate < RATE_COUNT; rate++)
            ring->means[i % points][rate] = NAN;
    memset(ring->sums, 0, sizeof ring->sums);
    memset(ring->counts, 0, sizeof ring->counts);
    ring->last_slot = slot;
    if (ring->first_slot <= slot - points)
        ring->first_slot = slot - points + 1;
}

static void add(struct ring *ring, int64_t slot, int64_t points, const double rates[RATE_COUNT])
{
    if (slot > ring->last_slot)
        advance(ring, slot, points);
    for (size_t i = 0; i < RATE_COUNT; i++) {
        if (isnan(rates[i]))
            continue;
        ring->sums[i] += rates[i];
        ring->means[ring->last_slot % points][i] = (float)(ring->sums[i] / ++ring->counts[i]);
    }
}

static void record_port(const struct unit *unit, const struct port *port, double step)
{
    struct history *history = find(unit->name, port->number);
    bool fresh = !history;
    if (fresh) {
        if (!(history = calloc(1, sizeof *history)))
            return;
        COPY_TEXT(history->unit, unit->name);
        history->port = port->number;
        LL_PREPEND(histories, history);
    }
    for (size_t span = 0; span < SPAN_COUNT; span++) {
        struct ring *ring = &history->rings[span];
        int64_t slot = (int64_t)(unit->sampled_mono / step) / shapes[span].steps;
        if (fresh) {
            ring->first_slot = slot;
            ring->last_slot = slot - 1;
        }
        add(ring, slot, shapes[span].points, port->rates);
    }
}

void rings_record(const struct unit *unit, double step)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < unit->port_count; i++)
        record_port(unit, &unit->ports[i], step);
    pthread_mutex_unlock(&lock);
}

void rings_forget(const char *unit)
{
    pthread_mutex_lock(&lock);
    for (struct history **link = &histories, *history; (history = *link);) {
        if (unit && strcmp(history->unit, unit)) {
            link = &history->next;
        } else {
            *link = history->next;
            free(history);
        }
    }
    pthread_mutex_unlock(&lock);
}

json_t *rings_describe(const char *unit, int port, enum history_span span, double step)
{
    struct ring ring = {.last_slot = -1};
    pthread_mutex_lock(&lock);
    const struct history *history = find(unit, port);
    if (history)
        ring = history->rings[span];
    pthread_mutex_unlock(&lock);

    step *= (double)shapes[span].steps;
    double wall_at_zero = clock_wall() - clock_now();
    json_t *times = json_array(), *series = json_object();
    for (int64_t slot = ring.first_slot; slot <= ring.last_slot; slot++)
        json_array_append_new(times, json_measure(wall_at_zero + (double)slot * step));
    for (size_t i = 0; i < RATE_COUNT; i++) {
        json_t *values = json_array();
        for (int64_t slot = ring.first_slot; slot <= ring.last_slot; slot++)
            json_array_append_new(values, json_measure(ring.means[slot % shapes[span].points][i]));
        set_per_second(series, port_rate_names[i], values);
    }
    return json_pack("{sf so so}", "step_seconds", step, "times", times, "series", series);
}
