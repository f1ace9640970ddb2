#include "server/fabric/link_log.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/log.h"
#include "server/events/events.h"
#include "server/journal/journal.h"

#include <inttypes.h>

enum {
    KEPT_EVENTS = 10000
};

static const struct {
    const char *name;
    enum log_level level;
} changes[] = {
    [LINK_UNIT_ADDED] = {"unit_added", LEVEL_TRACE},
    [LINK_UNIT_REMOVED] = {"unit_removed", LEVEL_WARN},
    [LINK_UP] = {"up", LEVEL_TRACE},
    [LINK_DOWN] = {"down", LEVEL_WARN},
    [LINK_BOUNCE] = {"bounce", LEVEL_WARN},
    [LINK_CHANGED] = {"changed", LEVEL_TRACE},
};

bool link_log_start(struct error *err)
{
    static const char *const steps[] = {
        "CREATE TABLE link_events (id INTEGER PRIMARY KEY AUTOINCREMENT, unit TEXT NOT NULL,"
        " event_json TEXT NOT NULL)",
    };
    return journal_migrate("fabric", steps, COUNT_OF(steps), err);
}

static json_t *store(json_t *event, struct error *err)
{
    bool ok = journal_execute("INSERT INTO link_events (unit, event_json) VALUES (?, ?)",
                              json_pack("[sO]", text_at(event, "unit"), event), err) &&
              journal_execute("DELETE FROM link_events WHERE id <= last_insert_rowid() - ?",
                              json_pack("[i]", KEPT_EVENTS), err);
    if (!ok)
        log_warn("fabric", "a link event was not recorded: %s", err->detail);
    return ok ? json_object() : NULL;
}

void link_log_add(const struct link_event *event, bool simulated)
{
    char port[24] = "";
    if (event->port)
        snprintf(port, sizeof port, " port %d", event->port);
    log_at(changes[event->change].level, "fabric", NULL, "link event on %s%s: %s: %s", event->unit,
           port, changes[event->change].name, event->detail);
    json_t *json = json_pack(
        "{so so so ss so sb}", "time", json_time(clock_wall()), "unit", json_bytes(event->unit),
        "port", event->port ? json_integer(event->port) : json_null(), "change",
        changes[event->change].name, "detail", json_bytes(event->detail), "simulated", simulated);
    if (!json)
        return;
    journal_call(store, json_deep_copy(json), NO_CALLBACK);
    events_publish("link", json);
}

static json_t *fetch_page(json_t *args, struct error *err)
{
    int64_t limit = int_at(args, "limit");
    json_t *rows = journal_query(
        "SELECT id, event_json FROM link_events WHERE id < ? AND unit = coalesce(?, unit)"
        " ORDER BY id DESC LIMIT ?",
        json_pack("[OOI]", json_object_get(args, "cursor"), json_object_get(args, "unit"),
                  (json_int_t)limit + 1),
        err);
    if (!rows)
        return NULL;
    json_t *events = json_array(), *next = json_null();
    for (size_t i = 0; i < json_array_size(rows) && i < (size_t)limit; i++)
        json_array_append(events, json_object_get(json_array_get(rows, i), "event"));
    if (json_array_size(rows) > (size_t)limit)
        next = json_sprintf("%" PRId64, int_at(json_array_get(rows, (size_t)limit - 1), "id"));
    json_decref(rows);
    return json_pack("{so so}", "link_events", events, "next_cursor", next);
}

void link_log_page(const char *unit, int64_t cursor, int64_t limit, struct callback callback)
{
    journal_call(fetch_page,
                 json_pack("{so sI sI}", "unit", json_bytes(unit), "cursor", (json_int_t)cursor,
                           "limit", (json_int_t)limit),
                 callback);
}
