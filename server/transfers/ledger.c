#include "server/transfers/ledger.h"

#include "base/fields.h"
#include "server/journal/journal.h"
#include "server/transfers/record.h"
#include "server/transfers/transfers.h"

#include <inttypes.h>

static int64_t history_limit;

/* `ended` counts up as transfers end; `whole_json` is NULL where the brief record lacks nothing. */
static const char *const steps[] = {
    "CREATE TABLE transfers (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,"
    " state TEXT NOT NULL, ended INTEGER, source TEXT NOT NULL, destination TEXT NOT NULL,"
    " key TEXT, request_json TEXT, brief_json TEXT NOT NULL, whole_json TEXT);"
    "CREATE UNIQUE INDEX transfers_by_key ON transfers (key) WHERE key IS NOT NULL;"
    "CREATE INDEX transfers_by_end ON transfers (ended) WHERE ended IS NOT NULL",
};

bool ledger_start(const struct settings *settings, struct error *err)
{
    history_limit = settings->history_limit;
    return journal_migrate("transfers", steps, COUNT_OF(steps), err);
}

static json_t *empty_if(bool ok)
{
    return ok ? json_object() : NULL;
}

json_t *ledger_find_key(json_t *args, struct error *err)
{
    json_t *rows = journal_query("SELECT request_json, coalesce(whole_json, brief_json) AS"
                                 " record_json FROM transfers WHERE key = ?",
                                 json_pack("[O]", json_object_get(args, "key")), err);
    const json_t *row = json_array_get(rows, 0);
    json_t *found = NULL;
    if (row && !json_equal(json_object_get(row, "request"), json_object_get(args, "request")))
        error_set(
            err, STATUS_KEY_REUSED,
            "this Idempotency-Key was used for another request, transfer %s: choose a new one",
            text_at(json_object_get(row, "record"), "id"));
    else if (rows)
        found = json_pack("{sO*}", "record", json_object_get(row, "record"));
    json_decref(rows);
    return found;
}

/* [brief, whole, id] */
static json_t *stored_forms(json_t *record)
{
    json_t *brief = record_brief(record);
    return json_pack("[o O? s]", brief, json_equal(brief, record) ? NULL : record,
                     text_at(record, "id"));
}

json_t *ledger_add(json_t *args, struct error *err)
{
    json_t *record = json_object_get(args, "record"), *key = json_object_get(args, "key");
    json_t *found = key ? ledger_find_key(args, err) : json_object();
    if (!found || json_object_size(found))
        return found;
    json_decref(found);
    json_t *params = stored_forms(record);
    json_array_append_new(params, json_string(text_at(record, "source")));
    json_array_append_new(params, json_string(text_at(record, "destination")));
    json_array_append(params, key ? key : json_null());
    json_array_append(params, key ? json_object_get(args, "request") : json_null());
    return empty_if(journal_execute("INSERT INTO transfers (brief_json, whole_json, id, source,"
                                    " destination, key, request_json, state)"
                                    " VALUES (?, ?, ?, ?, ?, ?, ?, 'unfinished')",
                                    params, err));
}

json_t *ledger_save(json_t *record, struct error *err)
{
    bool ended = transfer_has_ended(record);
    json_t *params = stored_forms(record);
    json_array_append_new(params, json_string(ended ? text_at(record, "state") : "unfinished"));
    return empty_if(
        journal_execute("UPDATE transfers SET brief_json = ?1, whole_json = ?2, state = ?4, ended ="
                        " CASE WHEN ?4 != 'unfinished' THEN (SELECT coalesce(max(ended), 0) + 1"
                        " FROM transfers WHERE ended IS NOT NULL) END WHERE id = ?3",
                        params, err) &&
        (!ended || journal_execute("DELETE FROM transfers WHERE ended <= (SELECT max(ended)"
                                   " FROM transfers WHERE ended IS NOT NULL) - ?",
                                   json_pack("[I]", (json_int_t)history_limit), err)));
}

json_t *ledger_get(json_t *args, struct error *err)
{
    json_t *rows = journal_query("SELECT coalesce(whole_json, brief_json) AS record_json"
                                 " FROM transfers WHERE id = lower(?)",
                                 json_pack("[s]", text_at(args, "id")), err);
    json_t *record = json_incref(json_object_get(json_array_get(rows, 0), "record"));
    if (rows && !record)
        error_set(err, STATUS_NOT_FOUND,
                  "this gateway has no transfer '%.100s': it was given to another, or is older "
                  "than history_limit",
                  text_at(args, "id"));
    json_decref(rows);
    return record;
}

json_t *ledger_reopen(json_t *args, struct error *err)
{
    json_t *record = ledger_get(args, err), *saved = NULL;
    if (record_is(record, "failed") || record_is(record, "cancelled")) {
        record_reopen(record);
        saved = ledger_save(record, err);
    } else if (record) {
        error_set(err, STATUS_CONFLICT,
                  "only a failed or cancelled transfer can be retried, and this one %s",
                  transfer_has_ended(record) ? "has succeeded" : "has not ended");
    }
    if (!saved) {
        json_decref(record);
        return NULL;
    }
    json_decref(saved);
    return record;
}

json_t *ledger_unfinished(json_t *args, struct error *err)
{
    return journal_query("SELECT number, coalesce(whole_json, brief_json) AS record_json"
                         " FROM transfers WHERE number > ? AND state = 'unfinished'"
                         " ORDER BY number LIMIT 256",
                         json_pack("[I]", (json_int_t)int_at(args, "after")), err);
}

json_t *ledger_list(json_t *args, struct error *err)
{
    size_t limit = (size_t)int_at(args, "limit");
    json_t *rows = journal_query(
        "SELECT number, brief_json FROM transfers WHERE number < ?1"
        " AND substr(source, 1, length(?2)) = ?2 AND substr(destination, 1, length(?3)) = ?3"
        " AND CASE WHEN state != 'unfinished' THEN state"
        "  WHEN id IN (SELECT value FROM json_each(?4)) THEN 'running' ELSE 'queued' END"
        " IN (SELECT value FROM json_each(?5)) ORDER BY number DESC LIMIT ?6",
        json_pack("[I s s O O i]", (json_int_t)int_at(args, "before"), text_at(args, "source"),
                  text_at(args, "destination"), json_object_get(args, "running"),
                  json_object_get(args, "states"), (int)limit + 1),
        err);
    if (!rows)
        return NULL;
    json_t *page = json_array(), *next = json_null();
    for (size_t i = 0; i < json_array_size(rows) && i < limit; i++)
        json_array_append(page, json_object_get(json_array_get(rows, i), "brief"));
    if (json_array_size(rows) > limit)
        next = json_sprintf("%" PRId64, int_at(json_array_get(rows, limit - 1), "number"));
    json_decref(rows);
    return json_pack("{so so}", "transfers", page, "next_cursor", next);
}
