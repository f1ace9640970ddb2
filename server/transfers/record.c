#include "server/transfers/record.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/text.h"
#include "server/transfers/transfers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    ID_DIGITS = 16,
    BRIEF_ITEMS = 10
};

json_t *record_new(void)
{
    static const char defaults[] =
        "{\"id\":\"\",\"state\":\"queued\",\"source\":\"\",\"destination\":\"\",\"waiting\":null,"
        "\"transport\":null,\"fallback\":null,\"lanes\":0,\"topology\":\"direct\","
        "\"bytes_total\":null,\"bytes_done\":0,\"bytes_sent\":0,\"files_total\":null,"
        "\"files_done\":0,\"files_skipped\":0,\"files_failed\":0,\"chunks_resent\":0,"
        "\"attempts\":0,\"bytes_per_second\":null,\"files_per_second\":null,\"seconds_left\":null,"
        "\"congested\":false,\"time_spent\":{\"source_disk\":0.0,\"transport\":0.0,"
        "\"destination_disk\":0.0,\"throttle\":0.0},\"created_at\":null,\"started_at\":null,"
        "\"finished_at\":null,\"errors\":[],\"skipped\":[],\"destinations\":[],\"exclude\":[],"
        "\"deadline\":null}";
    json_t *record = json_loads(defaults, 0, NULL);
    record_put(record, "id", json_sprintf("%016" PRIx64, random_u64() | 1));
    record_put(record, "created_at", json_time(clock_wall()));
    return record;
}

json_t *record_new_destination(const char *node)
{
    return json_pack("{ss ss sn sn si si si si si}", "node", node, "state", "queued", "via",
                     "transport", "bytes_done", 0, "files_done", 0, "files_skipped", 0,
                     "files_failed", 0, "attempts", 0);
}

uint64_t record_id(const char *text)
{
    return strlen(text) == ID_DIGITS && strspn(text, "0123456789abcdefABCDEF") == ID_DIGITS
               ? strtoull(text, NULL, 16)
               : 0;
}

double record_time(const json_t *record, const char *key)
{
    double time;
    return clock_parse(text_at(record, key), &time) ? time : 0;
}

bool record_is(const json_t *object, const char *state)
{
    return !strcmp(text_at(object, "state"), state);
}

bool transfer_has_ended(const json_t *transfer)
{
    return !record_is(transfer, "queued") && !record_is(transfer, "running");
}

void record_put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

void record_put_int(json_t *object, const char *key, int64_t value)
{
    record_put(object, key, json_integer(value));
}

void record_put_text(json_t *object, const char *key, const char *bytes)
{
    record_put(object, key, json_bytes(*bytes ? bytes : NULL));
}

void record_add_error(json_t *record, const char *node, const struct error *err)
{
    json_t *note = json_pack("{ss? sn}", "node", node, "path");
    json_object_update_new(note, error_to_json(err));
    json_array_append_new(json_object_get(record, "errors"), note);
}

void record_clear_notes(json_t *record, const char *kind, const char *node)
{
    json_t *notes = json_object_get(record, kind);
    for (size_t i = json_array_size(notes); i--;)
        if (!node || !strcmp(text_at(json_array_get(notes, i), "node"), node))
            json_array_remove(notes, i);
}

static json_t *rate(const json_t *record, const char *key, double seconds)
{
    return json_real(round((double)int_at(record, key) / fmax(seconds, 0.001) * 10) / 10);
}

void record_end(json_t *record, const char *state)
{
    double now = clock_wall(), started = record_time(record, "started_at");
    size_t index;
    json_t *destination;
    json_array_foreach(json_object_get(record, "destinations"), index, destination) {
        if (!transfer_has_ended(destination))
            record_put_text(destination, "state", state);
    }
    json_object_update_new(record,
                           json_pack("{ss sn sn sb so}", "state", state, "waiting", "seconds_left",
                                     "congested", false, "finished_at", json_time(now)));
    if (started != 0) {
        record_put(record, "bytes_per_second", rate(record, "bytes_done", now - started));
        record_put(record, "files_per_second", rate(record, "files_done", now - started));
    }
}

void record_reopen(json_t *record)
{
    size_t index;
    json_t *destinations = json_object_get(record, "destinations"), *destination;
    json_array_foreach(destinations, index, destination) {
        if (record_is(destination, "succeeded"))
            continue;
        json_t *fresh = record_new_destination(text_at(destination, "node"));
        record_put_int(fresh, "attempts", int_at(destination, "attempts"));
        json_array_set_new(destinations, index, fresh);
    }
    json_object_update_new(record,
                           json_pack("{ss sn sn sn sn sn si s[]}", "state", "queued", "deadline",
                                     "started_at", "finished_at", "bytes_per_second",
                                     "files_per_second", "files_failed", 0, "errors"));
}

json_t *record_brief(const json_t *record)
{
    const char *key;
    json_t *brief = json_object(), *value;
    json_object_foreach((json_t *)record, key, value) {
        bool cut = json_array_size(value) > BRIEF_ITEMS && strcmp(key, "exclude");
        json_t *copy = cut ? json_array() : json_deep_copy(value);
        for (size_t i = 0; cut && i < BRIEF_ITEMS; i++)
            json_array_append_new(copy, json_deep_copy(json_array_get(value, i)));
        record_put(brief, key, copy);
    }
    return brief;
}
