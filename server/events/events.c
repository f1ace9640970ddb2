#include "server/events/events.h"

#include "base/clock.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_EVENTS = 4096,
    MOST_BYTES = 4 << 20
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const char *type;
    char *data;
    bool private;
    char user[NAME_SIZE];
} ring[MOST_EVENTS];
static uint64_t oldest = 1, last; /* the ring holds the ids from oldest to last */
static size_t bytes;

static pthread_mutex_t listener_lock = PTHREAD_MUTEX_INITIALIZER;
static void (*on_event)(void);

static void drop_oldest(void)
{
    char *data = ring[oldest++ % MOST_EVENTS].data;
    bytes -= strlen(data);
    free(data);
}

bool events_start(const struct settings *settings, struct error *err)
{
    (void)settings, (void)err;
    last = (uint64_t)(clock_wall() * 1e6);
    oldest = last + 1;
    return true;
}

void events_stop(void)
{
    pthread_mutex_lock(&lock);
    while (oldest <= last)
        drop_oldest();
    pthread_mutex_unlock(&lock);
}

static void publish(const char *type, const char *user, json_t *data)
{
    char *text = json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(data);
    if (!text)
        return;
    pthread_mutex_lock(&lock);
    bytes += strlen(text);
    while (oldest <= last && (last - oldest + 1 == MOST_EVENTS || bytes > MOST_BYTES))
        drop_oldest();
    last++;
    ring[last % MOST_EVENTS].type = type;
    ring[last % MOST_EVENTS].data = text;
    ring[last % MOST_EVENTS].private = user;
    COPY_TEXT(ring[last % MOST_EVENTS].user, user ? user : "");
    pthread_mutex_unlock(&lock);

    pthread_mutex_lock(&listener_lock);
    if (on_event)
        on_event();
    pthread_mutex_unlock(&listener_lock);
}

void events_publish(const char *type, json_t *data)
{
    publish(type, NULL, data);
}

void events_publish_private(const char *type, const char *user, json_t *data)
{
    publish(type, user, data);
}

static bool is_hidden(uint64_t id, const char *viewer)
{
    return ring[id % MOST_EVENTS].private &&
           (!viewer || (*viewer && strcmp(viewer, ring[id % MOST_EVENTS].user)));
}

uint64_t events_last_id(void)
{
    pthread_mutex_lock(&lock);
    uint64_t id = last;
    pthread_mutex_unlock(&lock);
    return id;
}

char *events_next(uint64_t *id, const char *viewer)
{
    char *block = NULL;
    pthread_mutex_lock(&lock);
    while (*id < last && *id + 1 >= oldest && is_hidden(*id + 1, viewer))
        ++*id;
    if (*id != last) {
        bool lost = *id > last || *id + 1 < oldest;
        uint64_t next = lost ? last : *id + 1;
        if (asprintf(&block, "id: %" PRIu64 "\nevent: %s\ndata: %s\n\n", next,
                     lost ? "reset" : ring[next % MOST_EVENTS].type,
                     lost ? "{}" : ring[next % MOST_EVENTS].data) < 0)
            block = NULL;
        else
            *id = next;
    }
    pthread_mutex_unlock(&lock);
    return block;
}

void events_listen(void (*listener)(void))
{
    pthread_mutex_lock(&listener_lock);
    on_event = listener;
    pthread_mutex_unlock(&listener_lock);
}
