#include "server/names/entry.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/paths/paths.h"
#include "server/peers/peers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ORIGINS "rest|libfabric|gateway"

enum {
    TAIL_ROOM = 384 /* for the members that a reply adds */
};

json_t *name_record_new(const char *name, const char *address, int32_t service, const char *node,
                        enum origin origin, json_t *metadata)
{
    static const char *const origins[] = {"rest", "libfabric", "gateway"};
    return json_pack("{ss ss so ss sn ss so so}", "name", name, "address", address, "service",
                     service ? json_integer(service) : json_null(), "node", node, "generation",
                     "origin", origins[origin], "metadata", metadata ? metadata : json_object(),
                     "registered_at", json_time(clock_wall()));
}

bool name_record_lease(json_t *record, double lease, double left)
{
    return !json_object_set_new(record, "lease", json_real(lease)) &&
           !json_object_set_new(record, "left", json_real(left));
}

static char *fixed_text(const json_t *record)
{
    static const char *const members[] = {"name",       "address", "service",  "node",
                                          "generation", "origin",  "metadata", "registered_at"};
    json_t *fixed = json_object();
    int failed = 0;
    for (size_t i = 0; i < COUNT_OF(members); i++)
        failed |= json_object_set(fixed, members[i], json_object_get(record, members[i]));
    failed |= json_object_set_new(fixed, "decoded", address_decode(text_at(record, "address")));
    char *text = failed ? NULL : json_dumps(fixed, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(fixed);
    return text;
}

static const char *append(char **end, const char *text)
{
    const char *start = *end;
    *end = stpcpy(*end, text) + 1;
    return start;
}

struct entry *entry_new(const json_t *record, double since)
{
    const char *name = text_at(record, "name"), *address = text_at(record, "address");
    const char *registered_at = text_at(record, "registered_at");
    char *text = fixed_text(record);
    size_t size = text ? strlen(text) : 0;
    int origin = choice_index(ORIGINS, text_at(record, "origin"));
    bool valid = text && size <= RESOLUTION_SIZE - TAIL_ROOM && origin >= 0 &&
                 strlen(name) <= LONGEST_NAME && strlen(address) < ADDRESS_SIZE;
    size_t strings = size + strlen(name) + strlen(address) + strlen(registered_at) + 4;
    struct entry *entry = valid ? calloc(1, sizeof *entry + strings) : NULL;
    if (entry) {
        char *end = entry->text;
        append(&end, text);
        entry->text_size = size - 1; /* without the closing brace */
        entry->name = append(&end, name);
        entry->address = append(&end, address);
        entry->registered_at = append(&end, registered_at);
        entry->lease = fmin(number_at(record, "lease"), LONGEST_LEASE);
        double left = fmin(number_at(record, "left"), entry->lease);
        entry->expires = entry->lease > 0 ? since + left : INFINITY;
        entry->learnt = since;
        entry->generation = int_at(record, "generation");
        entry->service = (int32_t)int_at(record, "service");
        entry->origin = (enum origin)origin;
        if (!psm_address_parse(address, &entry->psm))
            entry->psm.epid = 0;
    }
    free(text);
    return entry;
}

json_t *entry_record(const struct entry *entry)
{
    json_t *record = json_loadb(entry->text, entry->text_size + 1, 0, NULL);
    json_object_del(record, "decoded");
    if (entry->lease <= 0 || name_record_lease(record, entry->lease, entry->expires - clock_now()))
        return record;
    json_decref(record);
    return NULL;
}

/* printf would take a fifth of the time of a look-up. */
static char *put_number(char *at, uint64_t number, int least_digits)
{
    char digits[20];
    int count = 0;
    for (; number || count < least_digits; number /= 10)
        digits[count++] = (char)('0' + number % 10);
    while (count)
        *at++ = digits[--count];
    return at;
}

static char *put_seconds(char *at, double seconds)
{
    uint64_t milliseconds = seconds > 0 ? (uint64_t)(seconds * 1e3 + 0.5) : 0;
    at = put_number(at, milliseconds / 1000, 1);
    return milliseconds % 1000 ? put_number(stpcpy(at, "."), milliseconds % 1000, 3) : at;
}

static char *put_entry(char *at, const struct entry *entry, double now)
{
    at = mempcpy(at, entry->text, entry->text_size);
    if (entry->lease <= 0)
        return stpcpy(at, ",\"lease\":null,\"ttl\":null");
    at = put_seconds(stpcpy(at, ",\"lease\":"), entry->lease);
    return put_seconds(stpcpy(at, ",\"ttl\":"), fmin(ceil(entry->expires - now), entry->lease));
}

json_t *entry_describe(const struct entry *entry)
{
    char text[RESOLUTION_SIZE];
    stpcpy(put_entry(text, entry, clock_now()), "}");
    return json_loads(text, 0, NULL);
}

json_t *node_address(void)
{
    json_t *address = json_object();
    paths_add_node_address(peers_self(), address);
    return address;
}

void provenance_locate(struct provenance *provenance, const json_t *address)
{
    char *text = provenance->node_address;
    size_t room = sizeof provenance->node_address - 2;
    size_t size = json_dumpb(address, text + 1, room, JSON_COMPACT | JSON_EMBED);
    if (json_is_object(address) && size && size <= room) {
        text[0] = ',';
        text[size + 1] = '\0';
    } else {
        stpcpy(text, ",\"lid\":null,\"gid\":null");
    }
}

void entry_resolve(const struct entry *entry, struct provenance provenance,
                   struct resolution *resolution)
{
    double now = clock_now();
    char *at = put_entry(resolution->text, entry, now);
    at = stpcpy(stpcpy(at, ",\"via\":\""), provenance.via);
    at = stpcpy(at, provenance.cached ? "\",\"cached\":true" : "\",\"cached\":false");
    at = put_seconds(stpcpy(at, ",\"age\":"), now - entry->learnt);
    at = put_number(stpcpy(at, ",\"claims\":"), provenance.holders, 1);
    at = stpcpy(at, provenance.node_address);
    resolution->size = (size_t)(stpcpy(at, "}\n") - resolution->text);
    stpcpy(resolution->address, entry->address);
}
