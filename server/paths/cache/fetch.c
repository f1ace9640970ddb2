#include "server/paths/cache/fetch.h"

#include "base/clock.h"
#include "base/text.h"
#include "server/paths/cache/scan.h"

#include <utlist.h>

struct part {
    struct sa_query query;
    struct fetch *fetch;
    bool found;
    struct ibv_path_record record;
};

/* Hashed as bytes, so it is zeroed and then filled member by member. */
struct question {
    uint64_t guid, service_id;
    uint16_t lid, partition;
    uint8_t slid_offset, dlid_offset;
    bool of_paths;
    char name[DESCRIPTION_SIZE];
};

struct fetch {
    struct question question;
    struct source *source;
    struct waiter *waiters;
    uint64_t removals;
    bool on_default_fabric;
    struct error err;
    size_t part_count, pending;
    UT_hash_handle hh;
    struct part parts[];
};

static bool takes_queries(const struct source *source)
{
    return source->client && !source->leaving;
}

void fetch_refusal(const struct source *source, struct error *err)
{
    if (!takes_queries(source))
        *err = source->trouble;
    else if (HASH_COUNT(source->fetches) < MOST_FETCHES)
        fail_memory(err);
    else
        error_set(err, STATUS_BUSY, "the limit of %d questions already wait for the SA: try again",
                  MOST_FETCHES);
}

static bool begin(struct source *source, const struct question *question, size_t part_count,
                  void (*ask)(struct fetch *), struct waiter *waiter)
{
    struct fetch *fetch;
    if (!takes_queries(source))
        return false;
    HASH_FIND(hh, source->fetches, question, sizeof *question, fetch);
    counter_add(COUNTER_SHARED, fetch != NULL);
    if (!fetch) {
        if (HASH_COUNT(source->fetches) >= MOST_FETCHES)
            return false;
        fetch = calloc(1, sizeof *fetch + part_count * sizeof(struct part));
        if (!fetch)
            return false;
        memcpy(&fetch->question, question, sizeof *question);
        fetch->source = source;
        fetch->part_count = part_count;
        HASH_ADD(hh, source->fetches, question, sizeof *question, fetch);
        if (!hash_added(fetch->hh)) {
            free(fetch);
            return false;
        }
        ask(fetch);
    }
    if (waiter)
        LL_PREPEND(fetch->waiters, waiter);
    return true;
}

static void end(struct fetch *fetch)
{
    HASH_DEL(fetch->source->fetches, fetch);
    fetch->source->owner->changed();
    waiters_finish(&fetch->waiters, fetch->err.code ? &fetch->err : NULL);
    free(fetch);
}

static void note_failure(struct fetch *fetch, const struct sa_packet *reply,
                         const struct error *err)
{
    if (err)
        fetch->err = *err;
    else if (reply->outcome == SA_TOO_MANY && *fetch->question.name)
        error_set(&fetch->err, STATUS_CONFLICT,
                  "several ports have the description '%s': give a LID or a GUID",
                  fetch->question.name);
    else if (reply->outcome != SA_RECORDS && reply->outcome != SA_INVALID)
        error_set(&fetch->err, STATUS_BAD_REPLY, "the SA refuses the query, with status 0x%04x",
                  reply->status);
}

/* ---- Nodes ---- */

static void ask_node(struct fetch *fetch);

static void store_node(struct fetch *fetch, const struct sa_packet *reply)
{
    struct table *table = &fetch->source->table;
    struct node_record record;
    if (mad_node(reply, 0, &record)) {
        if (!table_put_node(table, &record, clock_now()))
            fail_memory(&fetch->err);
        return;
    }
    struct node *gone = table_by_guid(table, fetch->question.guid);
    if (gone)
        table_remove(table, gone);
}

static void node_answered(struct sa_query *query, const struct sa_packet *reply,
                          const struct error *err)
{
    struct fetch *fetch = ((struct part *)query)->fetch;
    note_failure(fetch, reply, err);
    if (!fetch->err.code && reply->count && fetch->removals != fetch->source->removals) {
        ask_node(fetch);
        return;
    }
    if (!fetch->err.code)
        store_node(fetch, reply);
    end(fetch);
}

static void ask_node(struct fetch *fetch)
{
    const struct question *question = &fetch->question;
    struct part *part = fetch->parts;
    *part = (struct part){{.done = node_answered}, .fetch = fetch};
    fetch->removals = fetch->source->removals;
    mad_ask_node(&part->query.request, question->lid, question->guid, question->name);
    sa_client_send(fetch->source->client, &part->query);
}

bool fetch_node(struct source *source, const struct destination *destination, struct waiter *waiter)
{
    struct question question;
    memset(&question, 0, sizeof question);
    question.guid = destination->gid.guid;
    question.lid = destination->lid;
    COPY_TEXT(question.name, destination->name);
    return begin(source, &question, 1, ask_node, waiter);
}

/* ---- Paths ---- */

static void ask_paths(struct fetch *fetch);

static size_t gather(const struct fetch *fetch, struct ibv_path_record records[MOST_GROUP_PATHS])
{
    bool shun_default = fetch->source->owner->settings->default_fabric == DEFAULT_FABRIC_NONE;
    size_t count = 0;
    for (size_t i = 0; i < fetch->part_count; i++) {
        const struct part *part = &fetch->parts[i];
        if (!part->found)
            continue;
        if (be64toh(part->record.dgid.global.interface_id) != fetch->question.guid) {
            /* The base LID has gone to another port, and no trap has said so. */
            if (i == 0 && !fetch->question.dlid_offset && !fetch->source->scan)
                scan_request(fetch->source);
        } else if (!shun_default ||
                   !same_partition(be16toh(part->record.pkey), DEFAULT_PARTITION)) {
            records[count++] = part->record;
        }
    }
    return count;
}

static void store_paths(struct fetch *fetch, const struct ibv_path_record *records, size_t count)
{
    const struct question *asked = &fetch->question;
    struct table *table = &fetch->source->table;
    struct node *node = table_by_guid(table, asked->guid);
    struct group_key key = {asked->service_id, asked->partition, asked->slid_offset,
                            asked->dlid_offset};
    if (!node || node->record.lid != asked->lid)
        return;
    const struct group *old = node_group(node, key);
    fetch->source->path_changes +=
        old && (old->count != count || memcmp(old->records, records, count * sizeof *records));
    if (!table_put_group(table, node, key, records, count, clock_now()))
        fail_memory(&fetch->err);
}

static void path_answered(struct sa_query *query, const struct sa_packet *reply,
                          const struct error *err)
{
    struct part *part = (struct part *)query;
    struct fetch *fetch = part->fetch;
    note_failure(fetch, reply, err);
    part->found = reply && mad_path(reply, &part->record);
    if (--fetch->pending)
        return;
    if (!fetch->err.code) {
        struct ibv_path_record records[MOST_GROUP_PATHS];
        size_t count = gather(fetch, records);
        if (!count && !fetch->on_default_fabric && !fetch->question.partition &&
            fetch->source->owner->settings->default_fabric == DEFAULT_FABRIC_ALL) {
            fetch->on_default_fabric = true;
            ask_paths(fetch);
            return;
        }
        store_paths(fetch, records, count);
    }
    end(fetch);
}

const struct fabric_record *fabric_of_service(const struct source *source, uint64_t service_id)
{
    int range = services_find(&source->owner->services, service_id);
    if (range < 0 || !source->fabrics.count || source->fabrics.of_service[range] == NO_FABRIC)
        return NULL;
    return &source->fabrics.records[source->fabrics.of_service[range]];
}

static void ask_paths(struct fetch *fetch)
{
    const struct question *asked = &fetch->question;
    const struct port_facts *port = &fetch->source->port;
    const struct fabric_record *fabric = fabric_of_service(fetch->source, asked->service_id);
    uint16_t pkey = fetch->on_default_fabric ? DEFAULT_PARTITION
                    : asked->partition       ? asked->partition
                    : fabric                 ? fabric->pkey
                                             : 0;
    int held = port_pkey_index(port, pkey);
    if (held >= 0)
        pkey = port->pkeys[held];

    fetch->pending = fetch->part_count;
    for (size_t i = 0; i < fetch->part_count; i++) {
        struct part *part = &fetch->parts[i];
        *part = (struct part){{.done = path_answered}, .fetch = fetch};
        mad_ask_path(&part->query.request, (uint16_t)(port->lid + asked->slid_offset + i),
                     (uint16_t)(asked->lid + asked->dlid_offset + i),
                     fetch->on_default_fabric ? 0 : asked->service_id, pkey);
        sa_client_send(fetch->source->client, &part->query);
    }
}

bool fetch_group(struct source *source, const struct node *node, struct group_key key,
                 struct waiter *waiter)
{
    struct question question;
    memset(&question, 0, sizeof question);
    question.of_paths = true;
    question.guid = node->record.guid;
    question.lid = node->record.lid;
    question.service_id = key.service_id;
    question.partition = key.partition;
    question.slid_offset = key.slid_offset;
    question.dlid_offset = key.dlid_offset;
    bool single = key.slid_offset || key.dlid_offset || node->record.type == NODE_SWITCH;
    size_t count = single ? 1 : rule_path_count(source->port.lmc, SELECT_ADAPTIVE);
    return begin(source, &question, count, ask_paths, waiter);
}

static size_t add_key(struct group_key *keys, size_t count, struct group_key key)
{
    for (size_t i = 0; i < count; i++)
        if (same_key(keys[i], key))
            return count;
    keys[count] = key;
    return count + 1;
}

size_t keys_to_refresh(const struct source *source, const struct node *node,
                       struct group_key keys[MOST_REFRESHED_GROUPS])
{
    const struct source_owner *owner = source->owner;
    size_t count = 0;
    if (node->record.type == NODE_ADAPTER) {
        count = add_key(keys, count, services_key_of(&owner->services, owner->settings));
        for (size_t i = 0; i < owner->services.count; i++)
            count = add_key(keys, count,
                            (struct group_key){.service_id = owner->services.ranges[i].low});
        if (owner->settings->default_fabric == DEFAULT_FABRIC_ALL)
            count = add_key(keys, count, (struct group_key){.partition = DEFAULT_PARTITION});
    }
    for (const struct group *group = node->groups; group; group = group->next)
        count = add_key(keys, count, group->key);
    return count;
}
