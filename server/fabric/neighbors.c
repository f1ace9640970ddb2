#include "server/fabric/neighbors.h"

#include "base/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

CODEC(neighbor, FIELD(neighbor, description), FIELD(neighbor, guid), FIELD(neighbor, port));

struct cable {
    char unit[NAME_SIZE];
    int port;
    struct neighbor neighbor;
    bool learnt; /* in this run */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_OF(cable) cables;

static struct cable *find(const char *unit, int port)
{
    for (size_t i = 0; i < cables.count; i++)
        if (cables.items[i].port == port && !strcmp(cables.items[i].unit, unit))
            return &cables.items[i];
    return NULL;
}

static void put(const char *unit, int port, const struct neighbor *neighbor, bool learnt)
{
    pthread_mutex_lock(&lock);
    struct cable *cable = find(unit, port);
    if (!cable)
        cable = LIST_APPEND(cables);
    if (cable && (learnt || !cable->learnt)) {
        COPY_TEXT(cable->unit, unit);
        cable->port = port;
        cable->learnt = learnt;
        cable->neighbor = *neighbor;
    }
    pthread_mutex_unlock(&lock);
}

void neighbor_set(const char *unit, int port, const struct neighbor *neighbor)
{
    put(unit, port, neighbor, true);
}

void neighbor_restore(const char *unit, int port, const struct neighbor *neighbor)
{
    put(unit, port, neighbor, false);
}

bool neighbor_of(const char *unit, int port, struct neighbor *neighbor)
{
    pthread_mutex_lock(&lock);
    const struct cable *cable = find(unit, port);
    *neighbor = cable ? cable->neighbor : (struct neighbor){0};
    pthread_mutex_unlock(&lock);
    return neighbor->guid != 0;
}

json_t *neighbors_describe(void)
{
    json_t *known = json_array();
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < cables.count; i++)
        if (cables.items[i].neighbor.guid)
            json_array_append_new(known, neighbor_describe(&cables.items[i].neighbor));
    pthread_mutex_unlock(&lock);
    return known;
}

void neighbors_forget(void)
{
    pthread_mutex_lock(&lock);
    free(cables.items);
    cables.items = NULL;
    cables.count = 0;
    pthread_mutex_unlock(&lock);
}

json_t *neighbor_describe(const struct neighbor *neighbor)
{
    return neighbor->guid ? codec_encode(&neighbor_codec, neighbor) : json_null();
}

void neighbor_name(const struct neighbor *neighbor, char text[NEIGHBOR_NAME_SIZE])
{
    if (*neighbor->description)
        snprintf(text, NEIGHBOR_NAME_SIZE, "%s port %d", neighbor->description, neighbor->port);
    else
        snprintf(text, NEIGHBOR_NAME_SIZE, "0x%" PRIx64 " port %d", neighbor->guid, neighbor->port);
}

const char *neighbor_text(const struct neighbor *neighbor, char text[NEIGHBOR_TEXT_SIZE])
{
    char name[NEIGHBOR_NAME_SIZE];
    neighbor_name(neighbor, name);
    snprintf(text, NEIGHBOR_TEXT_SIZE, " (cabled to %s)", name);
    return neighbor->guid ? text : "";
}
