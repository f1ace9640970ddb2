#include "server/paths/cache/cache.h"

#include "base/clock.h"
#include "base/pool.h"
#include "server/paths/cache/publish.h"
#include "server/paths/cache/scan.h"
#include "server/paths/common/hosts.h"
#include "server/paths/common/rules.h"

#include <pthread.h>

static const double farewell_seconds = 0.5;

static struct source_owner owner;
static struct source *sources[MOST_SOURCES + 1];
static size_t source_count;

static struct pool *pool;
static struct timer check_timer;
static bool surveying, survey_again, stopping, unconfirmed;
/* Written under the lock, and only while `surveying`. */
static pthread_mutex_t survey_lock = PTHREAD_MUTEX_INITIALIZER;
static struct port_facts surveyed[MOST_SOURCES];
static size_t surveyed_count;

struct source *cache_source(size_t index)
{
    return index < source_count ? sources[index] : NULL;
}

const struct services *cache_services(void)
{
    return &owner.services;
}

static void changed(void)
{
    int64_t nodes = 0, paths = 0, stale = 0, subscribed = 0;
    for (struct source **source = sources; *source; source++) {
        nodes += (int64_t)table_node_count(&(*source)->table);
        paths += (int64_t)(*source)->table.path_count;
        stale += (*source)->state == SOURCE_STALE;
        subscribed += (*source)->subscribed;
    }
    counter_set(COUNTER_NODES, nodes);
    counter_set(COUNTER_PATHS, paths);
    counter_set(COUNTER_STALE_PORTS, stale);
    counter_set(COUNTER_SUBSCRIBED_PORTS, subscribed);
    if (!stopping)
        publish_soon();
}

static void full_rescan(void)
{
    counter_add(COUNTER_FULL_RESCAN, 1);
    for (struct source **source = sources; *source; source++) {
        if (!(*source)->client)
            continue;
        source_announce(*source, "full_rescan", NULL);
        (*source)->renewed_at = 0;
        scan_request(*source);
    }
}

/* ---- Surveys of the local ports ---- */

static bool same_port(const struct port_facts *port, const struct port_facts *other)
{
    return port->number == other->number && !strcmp(port->unit, other->unit);
}

static void add_new_sources(void)
{
    for (size_t i = 0; i < surveyed_count && source_count < MOST_SOURCES; i++) {
        struct source **source = sources;
        while (*source && !same_port(&(*source)->port, &surveyed[i]))
            source++;
        if (*source)
            continue;
        *source = source_new(&owner, &surveyed[i]);
        if (*source)
            source_count++;
    }
}

static void check(void *arg)
{
    (void)arg;
    cache_resurvey();
}

static void apply_survey(void)
{
    add_new_sources();
    for (struct source **source = sources; *source; source++) {
        struct port_facts port = (*source)->port;
        port.active = false;
        for (size_t i = 0; i < surveyed_count; i++)
            if (same_port(&port, &surveyed[i]))
                port = surveyed[i];
        source_update(*source, &port);
    }
    timer_set(owner.loop, &check_timer, owner.settings->sa_check_interval, check, NULL);
}

static void read_ports(void)
{
    struct port_facts ports[MOST_SOURCES];
    size_t count = owner.settings->path_resolution == RESOLUTION_DERIVED ? 0 : survey_ports(ports);
    pthread_mutex_lock(&survey_lock);
    memcpy(surveyed, ports, count * sizeof *ports);
    surveyed_count = count;
    pthread_mutex_unlock(&survey_lock);
}

size_t cache_ports(struct port_facts ports[MOST_SOURCES])
{
    pthread_mutex_lock(&survey_lock);
    size_t count = surveyed_count;
    memcpy(ports, surveyed, count * sizeof *ports);
    pthread_mutex_unlock(&survey_lock);
    return count;
}

static void survey(json_t *args, struct callback callback)
{
    (void)args;
    read_ports();
    callback_ok(callback, hosts_reread());
}

static void survey_ended(uint64_t id, json_t *hosts, const struct error *err)
{
    (void)id, (void)err;
    surveying = false;
    if (stopping)
        return;
    hosts_adopt(hosts);
    apply_survey();
    if (survey_again)
        cache_resurvey();
}

void cache_resurvey(void)
{
    survey_again = surveying;
    if (surveying || stopping)
        return;
    surveying = true;
    pool_call(pool, survey, NULL, loop_callback(owner.loop, survey_ended, 0));
}

/* ---- Requests ---- */

bool cache_usable(struct error *err)
{
    if (owner.settings->path_resolution == RESOLUTION_DERIVED)
        return fail(err, STATUS_UNAVAILABLE,
                    "this gateway never asks the SA: its setting path_resolution is derived");
    for (struct source **source = sources; *source; source++)
        if ((*source)->client)
            return true;
    if (*sources)
        return fail(err, STATUS_UNAVAILABLE, "%s", sources[0]->trouble.detail);
    return fail(err, STATUS_UNAVAILABLE,
                "no SA can be asked: libibumad finds no Omni-Path or InfiniBand port on this node");
}

bool cache_has_content(struct error *err)
{
    if (!cache_usable(err))
        return false;
    for (struct source **source = sources; *source; source++) {
        if (!(*source)->client)
            continue;
        if ((*source)->state != SOURCE_STALE || (*source)->table.nodes)
            return true;
        *err = (*source)->trouble;
    }
    return false;
}

bool cache_rescan(const char *unit, struct error *err)
{
    cache_resurvey();
    if (!cache_usable(err))
        return false;
    if (!*unit) {
        full_rescan();
        return true;
    }
    error_set(err, STATUS_NOT_FOUND, "this node has no unit '%.64s'", unit);
    bool asked = false;
    for (struct source **source = sources; *source; source++) {
        if (strcmp((*source)->port.unit, unit))
            continue;
        *err = (*source)->trouble;
        if ((*source)->client) {
            scan_port_again(*source);
            asked = true;
        }
    }
    return asked;
}

/* ---- Start and stop ---- */

bool cache_start(struct loop *loop, const struct settings *settings, struct error *err)
{
    owner = (struct source_owner){loop, settings, .changed = changed, .full_rescan = full_rescan};
    if (!services_parse(settings, &owner.services, err) || !publish_start(loop, settings, err))
        return false;
    pool = pool_start("paths-survey", 1, err);
    if (!pool)
        return false;
    read_ports();
    loop_run(loop, apply_survey);
    return true;
}

static void leave(void)
{
    stopping = true;
    timer_cancel(owner.loop, &check_timer);
    for (struct source **source = sources; *source; source++)
        source_leave(*source);
}

static void count_unconfirmed(void)
{
    unconfirmed = false;
    for (struct source **source = sources; *source; source++)
        unconfirmed |= (*source)->traps_pending > 0;
}

static void release(void)
{
    while (source_count) {
        struct source *source = sources[--source_count];
        sources[source_count] = NULL;
        source_free(source);
    }
    publish_stop();
}

void cache_stop(void)
{
    if (!owner.loop)
        return;
    loop_run(owner.loop, leave);
    if (pool)
        pool_stop(pool);
    for (double end = clock_now() + farewell_seconds; clock_now() < end; clock_sleep(0.002)) {
        loop_run(owner.loop, count_unconfirmed);
        if (!unconfirmed)
            break;
    }
    loop_run(owner.loop, release);
}
