#include "server/paths/query.h"

#include "base/fields.h"
#include "server/paths/common/gid.h"
#include "server/paths/paths.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool read_number(const char *name, const char *text, int64_t min, int64_t max,
                        int64_t *value, struct error *err)
{
    return (parse_int(text, value) && *value >= min && *value <= max) ||
           fail(err, STATUS_INVALID, "'%s' must be a whole number from %" PRId64 " to %" PRId64,
                name, min, max);
}

static bool override(struct path_query *query, const char *name, const char *text,
                     struct error *err)
{
    bool flag;
    /* The setting is a number, as libpsm2's variable is. */
    if (!strcmp(name, "disable_cca") && parse_bool(text, &flag))
        text = flag ? "1" : "0";
    return settings_set(&query->settings, name, text, ORIGIN_FLAG, err);
}

static bool read_parameter(struct path_query *query, const char *name, const char *text,
                           struct error *err)
{
    query->for_derived |= choice_index("hfi_sl|errchk_timeout|dest_rate_gbps", name) >= 0;
    if (choice_index(PATH_OVERRIDES, name) >= 0)
        return override(query, name, text, err);
    if (!strcmp(name, "port"))
        return read_number(name, text, 1, UINT8_MAX, &query->port, err);
    if (!strcmp(name, "src_context"))
        return read_number(name, text, 0, UINT8_MAX, &query->src_context, err);
    if (!strcmp(name, "dest_context"))
        return read_number(name, text, 0, UINT8_MAX, &query->dest_context, err);
    if (!strcmp(name, "dest_rate_gbps"))
        return read_number(name, text, 1, 10000, &query->dest_rate_gbps, err);
    if (!strcmp(name, "size"))
        return (parse_size(text, &query->size) && query->size >= 0 && query->size <= UINT32_MAX) ||
               fail(err, STATUS_INVALID, "'size' must be a number of bytes under 4 GiB");
    snprintf(strcmp(name, "unit") ? query->dest : query->unit, LONGEST_PARAMETER + 1, "%s", text);
    return true;
}

bool query_parse(struct path_query *query, const struct settings *settings,
                 const json_t *parameters, struct error *err)
{
    *query = (struct path_query){"", "", -1, -1, -1, -1, -1, .settings = *settings};
    query->settings.path_no_lmc_range = strdup(settings->path_no_lmc_range);
    query->settings.errchk_timeout = strdup(settings->errchk_timeout);
    if (!query->settings.path_no_lmc_range || !query->settings.errchk_timeout)
        return fail_memory(err);
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)parameters, name, value) {
        char text[LONGEST_PARAMETER + 1];
        if (!bytes_at(parameters, name, text, sizeof text))
            return fail(err, STATUS_INVALID, "'%s' is longer than the limit of %d bytes", name,
                        LONGEST_PARAMETER);
        if (!read_parameter(query, name, text_trim(text), err))
            return false;
    }
    if (!(query->settings.pkey & PARTITION_MASK))
        return fail(err, STATUS_INVALID, "'pkey' names no partition: its low 15 bits are 0");
    return *query->dest ||
           fail(err, STATUS_INVALID,
                "give 'dest': a peer's name, a node description, a LID, a GID or a GUID");
}

void query_free(struct path_query *query)
{
    free(query->settings.path_no_lmc_range);
    free(query->settings.errchk_timeout);
}
