#include "server/paths/cache/publish.h"

#include "base/log.h"
#include "base/text.h"
#include "server/paths/cache/cache.h"
#include "server/paths/cache/describe.h"
#include "server/paths/cache/opasadb.h"

static const double gathering_seconds = 0.2;

static struct loop *loop;
static const struct settings *settings;
static const struct opasadb *db;
static struct timer timer;

/*
 * The library files a path under the one fabric that its service id leads to, so each range of
 * ids gets a fabric of its own there. Readers take the id 0 for all ids that no range holds.
 */
struct id_range {
    struct group_key key;
    uint64_t high;
};

static size_t list_ranges(struct id_range ranges[MOST_SERVICES + 1])
{
    const struct services *services = cache_services();
    size_t count = 0;
    for (; count < services->count; count++)
        ranges[count] = (struct id_range){{.service_id = services->ranges[count].low},
                                          services->ranges[count].high};
    if (settings->default_fabric == DEFAULT_FABRIC_ALL)
        ranges[count++] = (struct id_range){.key.partition = DEFAULT_PARTITION};
    return count;
}

static const struct ibv_path_record *sample_path(const struct source *source, struct group_key key)
{
    const struct node *self = table_by_guid(&source->table, source->port.gid.guid);
    const struct group *group = self ? node_group(self, key) : NULL;
    for (const struct node *node = source->table.nodes; node && !(group && group->count);
         node = node->hh.next)
        group = node_group(node, key);
    return group && group->count ? group->records : NULL;
}

static int add_paths(const struct source *source, struct group_key key)
{
    int failure = 0;
    for (const struct node *node = source->table.nodes; node && !failure; node = node->hh.next) {
        const struct group *group = node_group(node, key);
        /* A look-up by GID finds the last one added, which should be that of the base LIDs. */
        for (size_t i = group ? group->count : 0; i-- && !failure;) {
            struct ibv_path_record record = group->records[i];
            record.service_id = htobe64(key.service_id);
            failure = db->add_path(db->writer, &record);
        }
    }
    return failure;
}

/* Names must differ, since the library finds a fabric by its name alone. */
static int add_fabric(const struct source *source, struct id_range range,
                      const struct ibv_path_record *sample, size_t number)
{
    const char *known = fabric_name(source, range.key.service_id, be16toh(sample->pkey));
    uint64_t prefix = htobe64(source->port.gid.prefix);
    char name[OPASADB_NAME_SIZE];
    snprintf(name, sizeof name, "%.24s#%zu", known ? known : "partition", number);
    int failure = db->add_vfab(db->writer, name, prefix, sample->pkey,
                               htobe16(be16toh(sample->qosclass_sl) & 0xf));
    return failure ? failure
                   : db->add_sid(db->writer, prefix, htobe64(range.key.service_id),
                                 htobe64(range.high), name);
}

static int add_port(const struct port_facts *port)
{
    struct opasadb_port record = {.number = (uint16_t)port->number,
                                  .lid = port->lid,
                                  .lmc = port->lmc,
                                  .prefix = htobe64(port->gid.prefix),
                                  .guid = htobe64(port->gid.guid)};
    COPY_TEXT(record.unit, port->unit);
    for (size_t i = 0; i < port->pkey_count; i++)
        record.pkeys[i] = htobe16(port->pkeys[i]);
    return db->add_port(db->writer, record);
}

static int add_range(struct source *const *ports, struct id_range range, size_t *fabric_count)
{
    bool has_fabric = false;
    int failure = 0;
    for (; *ports && !failure; ports++) {
        const struct ibv_path_record *sample = sample_path(*ports, range.key);
        if (sample && !has_fabric)
            failure = add_fabric(*ports, range, sample, ++*fabric_count);
        has_fabric |= sample != NULL;
        if (sample && !failure)
            failure = add_paths(*ports, range.key);
    }
    return failure;
}

/* Adds the subnet of source `first` with all its ports, unless an earlier source is on it. */
static int add_subnet(size_t first, size_t *fabric_count)
{
    uint64_t prefix = cache_source(first)->port.gid.prefix;
    struct source *ports[MOST_SOURCES + 1] = {0}, *source;
    size_t port_count = 0;
    for (size_t i = 0; (source = cache_source(i)); i++)
        if (source->client && source->port.gid.prefix == prefix)
            ports[port_count++] = source;
    if (*ports != cache_source(first))
        return 0;

    int failure = db->add_subnet(db->writer, htobe64(prefix));
    for (size_t i = 0; i < port_count && !failure; i++)
        failure = add_port(&ports[i]->port);
    struct id_range ranges[MOST_SERVICES + 1];
    for (size_t i = 0, count = list_ranges(ranges); i < count && !failure; i++)
        failure = add_range(ports, ranges[i], fabric_count);
    return failure;
}

static int make_room(void)
{
    unsigned ports = 0, paths = 0;
    for (; cache_source(ports); ports++)
        paths += (unsigned)cache_source(ports)->table.path_count;
    unsigned fabrics = ports * ((unsigned)cache_services()->count + 1);
    int failure = db->initialize_subnets(db->writer, ports, fabrics);
    if (!failure)
        failure = db->initialize_ports(db->writer, ports);
    if (!failure)
        failure = db->initialize_vfabrics(db->writer, fabrics);
    return failure ? failure : db->initialize_paths(db->writer, paths);
}

static void publish(void *arg)
{
    (void)arg;
    for (size_t i = 0; cache_source(i); i++)
        if (cache_source(i)->scan && cache_source(i)->state == SOURCE_LIVE)
            return; /* the copy under way schedules another when it ends */
    size_t fabric_count = 0;
    int failure = make_room();
    for (size_t i = 0; cache_source(i) && !failure; i++)
        failure = add_subnet(i, &fabric_count);
    if (failure) {
        log_warn("paths", "cannot publish the paths in /dev/shm: %s", strerror(failure));
        return;
    }
    db->publish(db->writer);
    counter_add(COUNTER_PUBLICATIONS, 1);
}

void publish_soon(void)
{
    if (db && timer.due == 0)
        timer_set(loop, &timer, gathering_seconds, publish, NULL);
}

bool publish_start(struct loop *owner, const struct settings *all, struct error *err)
{
    loop = owner;
    settings = all;
    db = settings->publish ? opasadb_open(err) : NULL;
    return db || !settings->publish || fail_within(err, "publish");
}

void publish_stop(void)
{
    if (db)
        timer_cancel(loop, &timer);
    opasadb_close();
    db = NULL;
}
