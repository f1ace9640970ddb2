#include "server/paths/cache/services.h"

#include "base/text.h"

#include <inttypes.h>
#include <limits.h>

enum {
    /* With path records, libpsm2 looks up its bulk paths under this much more than its own id. */
    BULK_SERVICE_OFFSET = 8
};

static bool add_range(struct services *services, char *text, struct error *err)
{
    struct service range;
    char *dash = strchr(text, '-');
    if (dash)
        *dash = '\0';
    if (!parse_u64(text_trim(text), &range.low) ||
        !parse_u64(text_trim(dash ? dash + 1 : text), &range.high) || !range.low ||
        range.low > range.high)
        return fail(err, STATUS_INVALID,
                    "expected an id above 0, such as 0x1000117500000000, or a range low-high");
    if (services->count == MOST_SERVICES)
        return fail(err, STATUS_INVALID, "more than the limit of %d", MOST_SERVICES);
    for (size_t i = 0; i < services->count; i++)
        if (range.low <= services->ranges[i].high && range.high >= services->ranges[i].low)
            return fail(err, STATUS_INVALID, "it overlaps the one at 0x%" PRIx64,
                        services->ranges[i].low);
    services->ranges[services->count++] = range;
    return true;
}

bool services_parse(const struct settings *settings, struct services *services, struct error *err)
{
    char list[PATH_MAX], *rest = list, *item;
    COPY_TEXT(list, settings->service_ids);
    services->count = 0;
    while ((item = strsep(&rest, ",")))
        if (*text_trim(item) && !add_range(services, item, err))
            return fail_within(err, "bad item %zu of service_ids", services->count + 1);
    if (services->count)
        return true;
    uint64_t own = settings->service_id, bulk = own + BULK_SERVICE_OFFSET;
    services->ranges[services->count++] = (struct service){own, own};
    if (settings->publish)
        services->ranges[services->count++] = (struct service){bulk, bulk};
    return true;
}

int services_find(const struct services *services, uint64_t service_id)
{
    for (size_t i = 0; i < services->count; i++)
        if (service_id >= services->ranges[i].low && service_id <= services->ranges[i].high)
            return (int)i;
    return -1;
}

struct group_key services_key(const struct services *services, uint64_t service_id, unsigned pkey)
{
    int range = services_find(services, service_id);
    return (struct group_key){.service_id = range < 0 ? service_id : services->ranges[range].low,
                              .partition = pkey & PARTITION_MASK};
}

/* The SA picks the partition by the service id, unless a pkey was chosen on purpose. */
struct group_key services_key_of(const struct services *services, const struct settings *settings)
{
    bool by_pkey = settings->origins[SETTING_pkey] != ORIGIN_DEFAULT;
    bool by_service = !by_pkey || settings->origins[SETTING_service_id] != ORIGIN_DEFAULT;
    return services_key(services, by_service ? settings->service_id : 0,
                        by_pkey ? (unsigned)settings->pkey : 0);
}

bool fabric_precedes(const struct fabric_record *fabric, const struct fabric_record *other)
{
    bool is_default = same_partition(fabric->pkey, DEFAULT_PARTITION);
    if (is_default != same_partition(other->pkey, DEFAULT_PARTITION))
        return !is_default;
    return fabric->index < other->index;
}
