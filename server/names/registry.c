#include "server/names/registry.h"

#include "base/clock.h"
#include "base/hash.h"
#include "server/names/service.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

/* The entries under one key, newest first. */
struct bucket {
    struct link *links;
    UT_hash_handle hh;
    char key[];
};

/* The loop is the only writer, so it reads without the lock. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static struct bucket *buckets;

static struct entry **heap; /* soonest due first */
static size_t heap_room;
static atomic_size_t count;
static struct timer timer;
static void (*due_fn)(struct entry *entry);

static void place(struct entry *entry, size_t index)
{
    heap[index] = entry;
    entry->heap_index = index;
}

static void sift(struct entry *entry, size_t index)
{
    for (; index && heap[(index - 1) / 2]->due > entry->due; index = (index - 1) / 2)
        place(heap[(index - 1) / 2], index);
    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && heap[child + 1]->due < heap[child]->due;
        if (heap[child]->due >= entry->due)
            break;
        place(heap[child], index);
    }
    place(entry, index);
}

static void run_due(void *arg)
{
    enum {
        MOST_AT_ONCE = 256 /* so that many leases that end together do not hold up the loop */
    };
    double now = clock_now();
    for (int i = 0; i < MOST_AT_ONCE && count && heap[0]->due <= now; i++)
        due_fn(heap[0]);
    if (count)
        timer_set(names_loop, &timer, heap[0]->due - now, run_due, arg);
}

void registry_schedule(struct entry *entry, double due)
{
    entry->due = due;
    sift(entry, entry->heap_index);
    if (timer.due == 0 || due < timer.due)
        timer_set(names_loop, &timer, due - clock_now(), run_due, NULL);
}

static struct bucket *find_bucket(const char *key)
{
    struct bucket *bucket;
    HASH_FIND_STR(buckets, key, bucket);
    return bucket;
}

static bool link_under(struct entry *entry, enum entry_key which, const char *key)
{
    struct bucket *bucket = find_bucket(key);
    if (!bucket) {
        size_t length = strlen(key);
        bucket = calloc(1, sizeof *bucket + length + 1);
        if (!bucket)
            return false;
        memcpy(bucket->key, key, length + 1);
        HASH_ADD(hh, buckets, key[0], length, bucket);
        if (!hash_added(bucket->hh)) {
            free(bucket);
            return false;
        }
    }
    struct link *link = &entry->links[which];
    *link = (struct link){.entry = entry, .bucket = bucket};
    DL_PREPEND(bucket->links, link);
    return true;
}

static void unlink_all(struct entry *entry)
{
    for (struct link *link = entry->links; link < entry->links + ENTRY_KEYS; link++) {
        struct bucket *bucket = link->bucket;
        if (!bucket)
            continue;
        DL_DELETE(bucket->links, link);
        if (!bucket->links && buckets) {
            HASH_DEL(buckets, bucket);
            free(bucket);
        }
    }
}

static bool link_all(struct entry *entry)
{
    char service[KEY_SIZE];
    key_of_service(entry->service, service);
    /* A lane's endpoint serves one peer, and must not be what "any service" finds. */
    return link_under(entry, BY_NAME, entry->name) &&
           link_under(entry, BY_ADDRESS, entry->address) &&
           (!entry->service || link_under(entry, BY_SERVICE, service)) &&
           (entry->origin == ORIGIN_GATEWAY || link_under(entry, BY_ANY_SERVICE, ANY_SERVICE_KEY));
}

static bool make_room(void)
{
    if (count < heap_room)
        return true;
    size_t room = 2 * heap_room + 64;
    struct entry **grown = reallocarray(heap, room, sizeof(struct entry *));
    if (grown) {
        heap = grown;
        heap_room = room;
    }
    return grown;
}

bool registry_add(struct entry *entry)
{
    struct entry *old = registry_named(entry->name);
    pthread_rwlock_wrlock(&lock);
    bool ok = make_room() && link_all(entry);
    if (!ok)
        unlink_all(entry);
    pthread_rwlock_unlock(&lock);
    if (!ok) {
        free(entry);
        return false;
    }
    if (old)
        registry_remove(old);
    place(entry, count++);
    registry_schedule(entry, entry->expires);
    return true;
}

void registry_remove(struct entry *entry)
{
    pthread_rwlock_wrlock(&lock);
    unlink_all(entry);
    pthread_rwlock_unlock(&lock);
    struct entry *last = heap[--count];
    if (last != entry)
        sift(last, entry->heap_index);
    free(entry);
}

void registry_renew(struct entry *entry, double lease, double since)
{
    pthread_rwlock_wrlock(&lock);
    entry->lease = lease;
    entry->learnt = since;
    entry->expires = since + lease;
    pthread_rwlock_unlock(&lock);
    registry_schedule(entry, entry->expires);
}

void registry_contest(struct entry *entry)
{
    pthread_rwlock_wrlock(&lock);
    entry->contested = true;
    pthread_rwlock_unlock(&lock);
}

static struct entry *find_live(const char *key, bool psm_only)
{
    const struct bucket *bucket = find_bucket(key);
    double now = clock_now();
    for (const struct link *link = bucket ? bucket->links : NULL; link; link = link->next)
        if (link->entry->expires > now && (!psm_only || link->entry->psm.epid))
            return link->entry;
    return NULL;
}

struct entry *registry_find(const char *key)
{
    return find_live(key, false);
}

struct entry *registry_find_psm(const char *key)
{
    return find_live(key, true);
}

struct entry *registry_named(const char *name)
{
    const struct bucket *bucket = find_bucket(name);
    return bucket ? bucket->links->entry : NULL;
}

struct entry *registry_at(size_t index)
{
    return heap[index];
}

size_t registry_count(void)
{
    return count;
}

bool registry_resolve(const struct question *question, struct resolution *resolution)
{
    struct provenance provenance = {"local", .holders = 1};
    if (*question->node) {
        json_t *address = node_address();
        provenance_locate(&provenance, address);
        json_decref(address);
    }
    pthread_rwlock_rdlock(&lock);
    const struct entry *entry = registry_find(question->key);
    /* The gateway's own endpoints are brought up to date only when the loop is asked. */
    bool sure = entry && entry->origin != ORIGIN_GATEWAY && (!entry->contested || *question->node);
    if (sure)
        entry_resolve(entry, provenance, resolution);
    pthread_rwlock_unlock(&lock);
    return sure;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct entry *const *)a)->name, (*(struct entry *const *)b)->name);
}

/* Fills `first`, which has room for twice `wanted`, with the lowest names that match. */
static size_t select_first(const char *prefix, const char *cursor, struct entry **first,
                           size_t wanted)
{
    const char *bound = NULL;
    size_t found = 0;
    double now = clock_now();
    for (size_t i = 0; i < count; i++) {
        const char *name = heap[i]->name;
        if ((bound && strcmp(name, bound) > 0) || !text_starts(name, prefix) ||
            strcmp(name, cursor) <= 0 || heap[i]->expires <= now)
            continue;
        first[found++] = heap[i];
        if (found == 2 * wanted) {
            qsort(first, found, sizeof(struct entry *), by_name);
            found = wanted;
            bound = first[found - 1]->name;
        }
    }
    qsort(first, found, sizeof(struct entry *), by_name);
    return MIN(found, wanted);
}

json_t *registry_list(const char *prefix, const char *cursor, size_t limit)
{
    struct entry **first = calloc(2 * (limit + 1), sizeof(struct entry *));
    if (!first)
        return NULL;
    size_t found = select_first(prefix, cursor, first, limit + 1);
    json_t *names = json_array();
    for (size_t i = 0; i < MIN(found, limit); i++)
        json_array_append_new(names, entry_describe(first[i]));
    if (json_array_size(names) < MIN(found, limit)) { /* memory was short */
        json_decref(names);
        names = NULL;
    }
    json_t *page = json_pack("{so ss?}", "names", names, "next_cursor",
                             found > limit ? first[limit - 1]->name : NULL);
    free(first);
    return page;
}

void registry_start(void (*on_due)(struct entry *entry))
{
    due_fn = on_due;
}

void registry_stop(void)
{
    timer_cancel(names_loop, &timer);
    while (count)
        registry_remove(heap[count - 1]);
    free(heap);
}
