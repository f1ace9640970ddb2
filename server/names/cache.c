#include "server/names/cache.h"

#include "base/clock.h"
#include "base/hash.h"
#include "server/names/service.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ITEMS = 65536
};

struct item {
    struct entry *entry;
    struct provenance provenance;
    double until;
    UT_hash_handle hh;
    char id[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct item *items; /* oldest first */

static void drop(struct item *item)
{
    bool first = item == items;
    struct item *next = item->hh.next;
    HASH_DEL(items, item);
    if (first) /* as uthash has just done, where the static analyser cannot follow */
        items = next;
    free(item->entry);
    free(item);
}

void name_cache_put(const char *id, struct entry *entry, struct provenance provenance)
{
    size_t length = strlen(id);
    struct item *item = entry ? calloc(1, sizeof *item + length + 1) : NULL, *old;
    double now = clock_now();
    pthread_mutex_lock(&lock);
    HASH_FIND(hh, items, id, length, old);
    if (old)
        drop(old);
    while (items && (items->until <= now || HASH_COUNT(items) >= MOST_ITEMS))
        drop(items);
    if (item) {
        item->entry = entry;
        item->provenance = provenance;
        item->provenance.cached = true;
        item->until = fmin(entry->expires, entry->learnt + names_settings->name_cache_ttl);
        memcpy(item->id, id, length + 1);
        HASH_ADD(hh, items, id[0], length, item);
    }
    if (!item || !hash_added(item->hh)) {
        free(item);
        free(entry);
    }
    pthread_mutex_unlock(&lock);
}

void name_cache_forget(const char *key)
{
    char id[QUESTION_ID_SIZE];
    question_id("", key, id);
    name_cache_put(id, NULL, (struct provenance){0});
}

bool name_cache_resolve(const struct question *question, struct resolution *resolution)
{
    char id[QUESTION_ID_SIZE];
    question_id(question->node, question->key, id);
    const struct item *item;
    pthread_mutex_lock(&lock);
    HASH_FIND_STR(items, id, item);
    bool hit = item && item->until > clock_now();
    if (hit)
        entry_resolve(item->entry, item->provenance, resolution);
    pthread_mutex_unlock(&lock);
    return hit;
}

size_t name_cache_count(void)
{
    pthread_mutex_lock(&lock);
    size_t count = HASH_COUNT(items);
    pthread_mutex_unlock(&lock);
    return count;
}

void name_cache_clear(void)
{
    pthread_mutex_lock(&lock);
    while (items)
        drop(items);
    pthread_mutex_unlock(&lock);
}
