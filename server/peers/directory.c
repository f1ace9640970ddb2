#include "server/peers/directory.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "server/events/events.h"

#include <assert.h>
#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_PEERS = 16384
};

struct peer {
    char name[NAME_SIZE];
    struct contact contact;
    double last_seen;   /* wall time of the last answer */
    struct error fault; /* of the last call */
    UT_hash_handle hh;
};

static char self[NAME_SIZE];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct peer *peers, *staged;
static uint64_t call_count; /* a peer that is removed and added again numbers its calls from here */
static struct {
    struct loop *loop;
    call_fn *fn;
} listeners[4];
static size_t listener_count;

static struct peer *find_in(struct peer *table, const char *name)
{
    struct peer *peer;
    HASH_FIND_STR(table, name, peer);
    return peer;
}

static struct peer *find(const char *name)
{
    return find_in(peers, name);
}

static bool url_host(const char *url, char *host, size_t size, struct error *err)
{
    CURLU *parts = curl_url();
    char *found = NULL;
    bool ok = (text_starts(url, "http://") || text_starts(url, "https://")) &&
              !strpbrk(url, "@?#{}") && !curl_url_set(parts, CURLUPART_URL, url, 0) &&
              !curl_url_get(parts, CURLUPART_HOST, &found, 0);
    if (ok) {
        const char *bare = found + (*found == '[');
        snprintf(host, size, "%.*s", (int)strcspn(bare, "]"), bare);
    }
    curl_free(found);
    curl_url_cleanup(parts);
    return ok || fail(err, STATUS_INVALID, "'%.100s' is not a URL like http://host:7470", url);
}

static bool fill_url(const char *pattern, const char *name, char url[URL_SIZE], struct error *err)
{
    char host[URL_SIZE];
    if (!hostlist_fill(pattern, name, url, URL_SIZE))
        return fail(err, STATUS_INVALID, "a URL has at most %d bytes", URL_SIZE - 1);
    for (size_t length = strlen(url); length && url[length - 1] == '/'; length--)
        url[length - 1] = '\0';
    return url_host(url, host, sizeof host, err);
}

static bool add_peer(const char *name, const char *pattern, struct error *err)
{
    if (!strcmp(name, self)) /* so that every node can have the same list */
        return true;
    if (find_in(staged, name))
        return fail(err, STATUS_INVALID, "the peer %s is named twice", name);
    if (HASH_COUNT(staged) == MOST_PEERS)
        return fail(err, STATUS_INVALID, "more than the limit of %d peers", MOST_PEERS);
    struct peer *peer = calloc(1, sizeof *peer);
    if (!peer)
        return fail_memory(err);
    COPY_TEXT(peer->name, name);
    HASH_ADD_STR(staged, name, peer);
    if (!hash_added(peer->hh)) {
        free(peer);
        return fail_memory(err);
    }
    return fill_url(pattern, name, peer->contact.url, err);
}

static bool add_item(const char *item, struct error *err)
{
    char *copy = strdup(item), *url = copy;
    if (!copy)
        return fail_memory(err);
    struct strings names = {0};
    const char *hostlist = text_trim(strsep(&url, "="));
    bool ok = (url || fail(err, STATUS_INVALID, "write a peer as NAME=URL")) &&
              hostlist_expand(hostlist, &names, err);
    if (ok && names.count > 1 && !strchr(url, '{'))
        ok = fail(err, STATUS_INVALID, "a URL for several nodes needs {node} or {number}");
    for (size_t i = 0; ok && i < names.count; i++)
        ok = add_peer(names.items[i], text_trim(url), err);
    strings_free(&names);
    free(copy);
    return ok || fail_within(err, "peers: '%.100s'", item);
}

static int by_name(const struct peer *a, const struct peer *b)
{
    return strcmp(a->name, b->name);
}

void directory_start(const struct settings *settings)
{
    COPY_TEXT(self, settings->node_name);
}

bool directory_stage(const struct settings *settings, struct error *err)
{
    for (size_t i = 0; i < settings->peers.count; i++)
        if (!add_item(settings->peers.items[i], err))
            return false;
    HASH_SORT(staged, by_name);
    return true;
}

static void carry_over(struct peer *peer)
{
    const struct peer *before = find(peer->name);
    peer->contact.sequence = before ? before->contact.sequence : call_count;
    peer->contact.instance = before ? before->contact.instance : 0;
    if (before && !strcmp(before->contact.url, peer->contact.url)) {
        peer->last_seen = before->last_seen;
        peer->fault = before->fault;
    }
}

void directory_settle(bool keep)
{
    pthread_mutex_lock(&lock);
    for (struct peer *peer = staged; keep && peer; peer = peer->hh.next)
        carry_over(peer);
    struct peer *dropped = keep ? peers : staged, *peer = dropped;
    peers = keep ? staged : peers;
    staged = NULL;
    pthread_mutex_unlock(&lock);
    HASH_CLEAR(hh, dropped);
    for (struct peer *after; peer; peer = after) {
        after = peer->hh.next;
        free(peer);
    }
}

const char *peers_self(void)
{
    return self;
}

static bool fail_unknown(const char *node, struct error *err)
{
    return fail(err, STATUS_UNKNOWN_PEER,
                "%s has no peer named '%.64s': add it with --peer NAME=URL", self, node);
}

bool peers_check(const char *node, struct error *err)
{
    pthread_mutex_lock(&lock);
    bool known = !strcmp(node, self) || find(node);
    pthread_mutex_unlock(&lock);
    return known || fail_unknown(node, err);
}

bool peers_names(struct strings *names, struct error *err)
{
    bool ok = true;
    pthread_mutex_lock(&lock);
    for (const struct peer *peer = peers; ok && peer; peer = peer->hh.next)
        ok = strings_add(names, peer->name, NAME_SIZE, err);
    pthread_mutex_unlock(&lock);
    return ok;
}

bool directory_contact(const char *node, struct contact *contact, struct error *err)
{
    pthread_mutex_lock(&lock);
    struct peer *peer = find(node);
    if (peer) {
        call_count++;
        peer->contact.sequence++;
        *contact = peer->contact;
    }
    pthread_mutex_unlock(&lock);
    return peer || fail_unknown(node, err);
}

void peers_on_restart(struct loop *loop, call_fn *fn)
{
    pthread_mutex_lock(&lock);
    assert(listener_count < COUNT_OF(listeners));
    listeners[listener_count].loop = loop;
    listeners[listener_count++].fn = fn;
    pthread_mutex_unlock(&lock);
}

void directory_saw_instance(const char *node, uint64_t instance)
{
    pthread_mutex_lock(&lock);
    struct peer *peer = find(node);
    bool restarted = peer && peer->contact.instance && peer->contact.instance != instance;
    if (peer)
        peer->contact.instance = instance;
    for (size_t i = 0; restarted && i < listener_count; i++)
        loop_call(listeners[i].loop, listeners[i].fn, json_pack("{ss}", "node", node), NO_CALLBACK);
    pthread_mutex_unlock(&lock);
}

static json_t *describe(const struct peer *peer)
{
    const char *state = peer->fault.code  ? "unreachable"
                        : peer->last_seen ? "reachable"
                                          : "unknown";
    return json_pack("{ss so ss so so}", "name", peer->name, "url", json_bytes(peer->contact.url),
                     "state", state, "last_seen", json_time(peer->last_seen), "error",
                     peer->fault.code ? error_to_json(&peer->fault) : json_null());
}

void directory_report(const char *node, const struct error *err)
{
    json_t *change = NULL;
    pthread_mutex_lock(&lock);
    struct peer *peer = find(node);
    if (peer) {
        bool changed = err ? peer->fault.code != err->code : peer->fault.code || !peer->last_seen;
        peer->fault = err ? *err : (struct error){0};
        peer->last_seen = err ? peer->last_seen : clock_wall();
        change = changed ? describe(peer) : NULL;
    }
    pthread_mutex_unlock(&lock);
    if (!change)
        return;
    if (err)
        log_at(err->code == STATUS_PEER_UNREACHABLE ? LEVEL_TRACE : LEVEL_WARN, "peers", NULL, "%s",
               err->detail);
    else
        log_info("peers", "%s answers", node);
    events_publish("peer", change);
}

json_t *peers_describe(void)
{
    json_t *list = json_array();
    pthread_mutex_lock(&lock);
    for (const struct peer *peer = peers; peer; peer = peer->hh.next)
        json_array_append_new(list, describe(peer));
    bool whole = json_array_size(list) == HASH_COUNT(peers);
    pthread_mutex_unlock(&lock);
    if (whole)
        return list;
    json_decref(list);
    return NULL;
}
