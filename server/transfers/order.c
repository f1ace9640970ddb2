#include "server/transfers/order.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/peers/peers.h"
#include "server/transfers/record.h"
#include "storage/confine.h"
#include "worker/messages/messages.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_LOCATION = 64 << 10,
    MOST_GLOBS = 256,
    MOST_GLOB_BYTES = 64 << 10 /* as JSON, which must fit in one message to a worker */
};
#define LONGEST_DEADLINE (10 * 365 * 86400.0)

static bool split(char *text, struct location *location, struct error *err)
{
    char *export = strchr(text, ':');
    size_t length = export ? strcspn(++export, "/") : 0;
    if (!length || export == text + 1)
        return fail(err, STATUS_INVALID, "'%.200s' is not of the form node:export/path", text);
    export[-1] = '\0';
    if (!hostlist_expand(text, &location->nodes, err))
        return false;
    char *path = export + length + (export[length] == '/');
    export[length] = '\0';
    if (!name_valid(export))
        return fail(err, STATUS_INVALID, "'%.200s' is not the name of an export", export);
    COPY_TEXT(location->export, export);
    bytes_decode(path);
    if (strlen(path) >= sizeof location->path)
        return fail(err, STATUS_INVALID, "a path has at most %d bytes", PATH_MAX - 1);
    COPY_TEXT(location->path, path);
    return path_clean(location->path, err);
}

bool location_parse(const json_t *transfer, const char *key, struct location *location,
                    struct error *err)
{
    const char *text = "";
    location->nodes = (struct strings){0};
    if (!field_text(transfer, key, LONGEST_LOCATION, &text, err))
        return false;
    char *copy = strdup(text);
    bool ok = copy ? split(copy, location, err) : fail_memory(err);
    free(copy);
    return ok || fail_within(err, "%s", key);
}

json_t *location_to_json(const struct location *location)
{
    return json_pack("{ss so}", "export", location->export, "path", json_bytes(location->path));
}

bool order_apart(const char *source, const char *destination, struct error *err)
{
    if (path_within(destination, source))
        return fail(err, STATUS_INVALID, "the destination is the source, or lies inside it");
    /* Copying x/y to x would put x/y/y/f over x/y/f, perhaps before that is read. */
    return !path_within(source, destination) ||
           fail(err, STATUS_INVALID,
                "the source lies inside the destination, so the copy could overwrite it");
}

static bool list_destinations(const struct location *from, const struct location *to, json_t *list,
                              struct error *err)
{
    if (from->nodes.count != 1)
        return fail(err, STATUS_INVALID, "source: name one node, not a list");
    if (!peers_check(from->nodes.items[0], err))
        return fail_within(err, "source");
    for (size_t i = 0; i < to->nodes.count; i++) {
        const char *node = to->nodes.items[i];
        bool beside = !strcmp(node, from->nodes.items[0]) && !strcmp(from->export, to->export);
        /* "From n01 to n[01-64]" means to the others. */
        if (beside && to->nodes.count > 1 && !strcmp(from->path, to->path))
            continue;
        if (!peers_check(node, err))
            return fail_within(err, "destination");
        if (beside && !order_apart(from->path, to->path, err))
            return false;
        json_array_append_new(list, record_new_destination(node));
    }
    return json_array_size(list) || fail(err, STATUS_INVALID, "destination: it names no node");
}

static bool read_ends(const json_t *request, json_t *transfer, struct error *err)
{
    struct location from, to = {0};
    bool ok = location_parse(request, "source", &from, err) &&
              location_parse(request, "destination", &to, err) &&
              list_destinations(&from, &to, json_object_get(transfer, "destinations"), err);
    strings_free(&from.nodes);
    strings_free(&to.nodes);
    return ok;
}

static bool read_globs(const json_t *request, json_t *transfer, struct error *err)
{
    json_t *globs = json_object_get(request, "exclude"), *glob;
    size_t index;
    if (!globs || json_is_null(globs))
        return true;
    bool ok = json_is_array(globs);
    json_array_foreach(globs, index, glob) {
        ok &= json_string_length(glob) > 0 && json_string_length(glob) < PATH_MAX;
    }
    if (!ok)
        return fail(err, STATUS_INVALID, "'exclude' must be a list of globs, such as [\"*.o\"]");
    if (json_array_size(globs) > MOST_GLOBS ||
        json_dumpb(globs, NULL, 0, JSON_COMPACT) > MOST_GLOB_BYTES)
        return fail(err, STATUS_INVALID, "'exclude' takes at most %d globs, of %d bytes in all",
                    MOST_GLOBS, MOST_GLOB_BYTES);
    return !json_object_set_new(transfer, "exclude", json_deep_copy(globs)) || fail_memory(err);
}

static bool read_deadline(const json_t *request, json_t *transfer, struct error *err)
{
    const json_t *value = json_object_get(request, "deadline");
    double seconds = json_number_value(value), time = clock_wall() + seconds;
    if (!value || json_is_null(value))
        return true;
    if (json_is_string(value) ? !clock_parse(json_string_value(value), &time)
                              : seconds <= 0 || seconds > LONGEST_DEADLINE)
        return fail(err, STATUS_INVALID,
                    "'deadline' must be seconds from now, up to ten years, or a time such as "
                    "2030-01-31T18:00:00Z");
    if (json_is_string(value) && time <= clock_wall())
        return fail(err, STATUS_INVALID, "'deadline' has passed already");
    return !json_object_set_new(transfer, "deadline", json_time(time)) || fail_memory(err);
}

static bool read_options(const json_t *request, json_t *transfer, struct error *err)
{
    static const char *const modes[] = {"replace", "update", "checksum", "keep"};
    int existing = EXISTING_REPLACE;
    int64_t rate = 0, priority = 0;
    bool dry_run = false, fallback = true;
    if (!field_choice(request, "existing", EXISTING_CHOICES, &existing, err) ||
        !field_int(request, "rate_limit", 0, INT64_C(1) << 40, &rate, err) ||
        !field_int(request, "priority", -TOP_PRIORITY, TOP_PRIORITY, &priority, err) ||
        !field_bool(request, "dry_run", &dry_run, err) ||
        !field_bool(request, "allow_fallback", &fallback, err))
        return false;
    return !json_object_update_new(
               transfer,
               json_pack("{ss ss ss sI si sb sb}", "source", text_at(request, "source"),
                         "destination", text_at(request, "destination"), "existing",
                         modes[existing], "rate_limit", (json_int_t)rate, "priority", (int)priority,
                         "dry_run", dry_run, "allow_fallback", fallback)) ||
           fail_memory(err);
}

json_t *order_accept(const json_t *request, struct error *err)
{
    json_t *transfer = record_new();
    if ((transfer || fail_memory(err)) &&
        fields_check(request,
                     "source|destination|existing|exclude|dry_run|rate_limit|priority|deadline|"
                     "allow_fallback",
                     "source|destination", err) &&
        read_options(request, transfer, err) && read_globs(request, transfer, err) &&
        read_deadline(request, transfer, err) && read_ends(request, transfer, err))
        return transfer;
    json_decref(transfer);
    return NULL;
}
