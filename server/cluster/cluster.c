#include "server/cluster/cluster.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/hash.h"
#include "base/loop.h"
#include "server/doctor/doctor.h"
#include "server/fabric/neighbors.h"
#include "server/lanes/lanes.h"
#include "server/peers/peers.h"
#include "server/transfers/transfers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* How long a reader waits for peers that replied last time. */
static const double GRACE_SECONDS = 0.25;
static const double CALL_SECONDS = 3;
/* In a large cluster, reports are kept long enough to stay under this rate. */
static const double CALLS_PER_SECOND = 200;

struct node {
    char name[NAME_SIZE];
    json_t *report; /* its latest */
    struct error fault;
    bool asking;
    double asked_at, heard_at, heard_wall;
    double sent_rate, received_rate; /* between its last two reports; NAN if unknown */
    uint64_t id;
    UT_hash_handle by_name, by_id;
};

struct reader {
    struct reader *prev, *next;
    struct callback callback;
    struct timer timer;
    double since;
    bool patient; /* waits for silent peers too */
};

static const struct settings *settings;
static struct loop *loop;
static struct node *nodes, *node_ids; /* each that was ever listed */
static struct strings names;          /* this node, then its present peers */
static double max_age;
static struct reader *readers;

static void report(json_t *args, struct callback callback)
{
    (void)args;
    struct lane_stats lanes = lanes_stats();
    struct transfer_stats transfers = driver_stats(transfers_driver());
    json_t *load = json_pack(
        "{si si sI sb si si sI sI}", "lanes_open", lanes.open, "lanes_waiting", lanes.waiting,
        "max_endpoints", (json_int_t)settings->max_endpoints, "drained", lanes.drained,
        "transfers_queued", transfers.queued, "transfers_running", transfers.running, "bytes_sent",
        (json_int_t)lanes.bytes_sent, "bytes_received", (json_int_t)lanes.bytes_received);
    callback_ok(callback,
                json_pack("{ss sb so so so}", "version", PSMGATE_VERSION, "simulated",
                          strcmp(settings->sysfs_root, "/sys") != 0, "health", doctor_health(),
                          "load", load, "neighbors", neighbors_describe()));
}

static json_t *copy_member(const struct node *node, const char *key)
{
    return json_deep_copy(json_object_get(node->report, key));
}

static json_t *rate_or_null(double rate, bool stale)
{
    return stale || isnan(rate) ? json_null() : json_real(round(rate));
}

static json_t *describe(const struct node *node, double now)
{
    double age = now - node->heard_at;
    bool stale = !node->report || node->fault.code || age > 2 * max_age + GRACE_SECONDS;
    const char *state = node->fault.code ? "unreachable" : stale ? "unknown" : "reachable";
    json_t *load = copy_member(node, "load");
    json_object_set_new(load, "sent_per_second", rate_or_null(node->sent_rate, stale));
    json_object_set_new(load, "received_per_second", rate_or_null(node->received_rate, stale));
    return json_pack("{ss sb ss sb so so so? so? so? so? so? so?}", "name", node->name, "self",
                     !strcmp(node->name, peers_self()), "state", state, "stale", stale,
                     "age_seconds", node->report ? json_real(round(age * 1e3) / 1e3) : json_null(),
                     "last_seen", json_time(node->heard_wall), "error",
                     node->fault.code ? error_to_json(&node->fault) : NULL, "version",
                     copy_member(node, "version"), "simulated", copy_member(node, "simulated"),
                     "health", copy_member(node, "health"), "load", load, "neighbors",
                     copy_member(node, "neighbors"));
}

/* Makes it if it is new. NULL if memory is short. */
static struct node *node_named(const char *name)
{
    struct node *node;
    HASH_FIND(by_name, nodes, name, strlen(name), node);
    if (node)
        return node;
    node = calloc(1, sizeof *node);
    if (!node)
        return NULL;
    COPY_TEXT(node->name, name);
    node->id = HASH_CNT(by_id, node_ids);
    HASH_ADD(by_name, nodes, name, strlen(name), node);
    if (hash_added(node->by_name)) {
        HASH_ADD(by_id, node_ids, id, sizeof node->id, node);
        if (hash_added(node->by_id))
            return node;
        HASH_DELETE(by_name, nodes, node);
    }
    free(node);
    return NULL;
}

static void serve(void *arg)
{
    struct reader *reader = arg;
    json_t *list = json_array();
    double now = clock_now();
    for (size_t i = 0; i < names.count; i++) {
        const struct node *node = node_named(names.items[i]);
        if (node)
            json_array_append_new(list, describe(node, now));
    }
    if (json_array_size(list) < names.count) { /* memory was short */
        json_decref(list);
        list = NULL;
    }
    timer_cancel(loop, &reader->timer);
    DL_DELETE(readers, reader);
    callback_ok(reader->callback, list);
    free(reader);
}

/* Whether a call is under way whose reply this reader should wait for. */
static bool must_wait(const struct reader *reader)
{
    for (const struct node *node = nodes; node; node = node->by_name.next) {
        bool likely = !node->fault.code && node->asked_at > reader->since - GRACE_SECONDS;
        if (node->asking && node->asked_at <= reader->since && (reader->patient || likely))
            return true;
    }
    return false;
}

/* A count that fell belongs to a new run of the gateway. */
static double rate_of(const struct node *node, const json_t *latest, const char *key, double now)
{
    int64_t before = int_at(json_object_get(node->report, "load"), key);
    int64_t after = int_at(json_object_get(latest, "load"), key);
    double seconds = now - node->heard_at;
    bool known = node->report && after >= before && seconds > 0 && seconds < 4 * max_age;
    return known ? ((double)after - (double)before) / seconds : NAN;
}

static void on_report(uint64_t id, json_t *result, const struct error *err)
{
    struct node *node;
    HASH_FIND(by_id, node_ids, &id, sizeof id, node);
    if (!node)
        return;
    node->asking = false;
    node->fault = err ? *err : (struct error){0};
    if (!err) {
        double now = clock_now();
        node->sent_rate = rate_of(node, result, "bytes_sent", now);
        node->received_rate = rate_of(node, result, "bytes_received", now);
        json_decref(node->report);
        node->report = json_incref(result);
        node->heard_at = now;
        node->heard_wall = clock_wall();
    }
    struct reader *reader, *after;
    DL_FOREACH_SAFE(readers, reader, after)
        if (!must_wait(reader))
            serve(reader);
}

static void ask_those_due(double now)
{
    for (size_t i = 0; i < names.count; i++) {
        struct node *node = node_named(names.items[i]);
        if (!node || node->asking || (i > 0 && node->asked_at && now - node->asked_at < max_age))
            continue;
        node->asking = true;
        node->asked_at = now;
        peers_call(node->name, "summary", json_object(), CALL_SECONDS,
                   loop_callback(loop, on_report, node->id));
    }
}

/* The peers can change while the gateway runs. */
static bool list_nodes(void)
{
    struct error err;
    strings_free(&names);
    bool ok = strings_add(&names, peers_self(), NAME_SIZE, &err) && peers_names(&names, &err);
    max_age = fmax(settings->summary_max_age, (double)names.count / CALLS_PER_SECOND);
    return ok;
}

static void add_reader(json_t *args, struct callback callback)
{
    struct reader *reader = args && list_nodes() ? calloc(1, sizeof *reader) : NULL;
    if (!reader) {
        callback_fail(callback, STATUS_NO_MEMORY, "out of memory");
        return;
    }
    double wait = number_at(args, "wait");
    *reader = (struct reader){.callback = callback, .since = clock_now(), .patient = wait > 0};
    DL_APPEND(readers, reader);
    timer_set(loop, &reader->timer, wait > 0 ? wait : GRACE_SECONDS, serve, reader);
    ask_those_due(reader->since);
}

void cluster_summary(double wait, struct callback callback)
{
    loop_call(loop, add_reader, json_pack("{sf}", "wait", wait), callback);
}

bool cluster_start(const struct settings *given, struct error *err)
{
    settings = given;
    loop = loop_start("cluster", err);
    peers_serve("summary", NULL, report);
    return loop != NULL;
}

void cluster_stop(void)
{
    if (loop)
        loop_stop(loop);
    struct reader *reader, *after;
    DL_FOREACH_SAFE(readers, reader, after) {
        callback_fail(reader->callback, STATUS_STOPPING, "the gateway is stopping");
        free(reader);
    }
    loop_free(loop);
    struct node *node = nodes;
    HASH_CLEAR(by_id, node_ids);
    HASH_CLEAR(by_name, nodes);
    for (struct node *next; node; node = next) {
        next = node->by_name.next;
        json_decref(node->report);
        free(node);
    }
    strings_free(&names);
}
