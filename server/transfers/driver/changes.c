#include "server/transfers/driver/changes.h"

#include "base/fields.h"
#include "server/journal/journal.h"

#include <inttypes.h>
#include <sys/param.h>

static const char *const steps[] = {
    "CREATE TABLE changes (number INTEGER PRIMARY KEY, id TEXT NOT NULL, node TEXT NOT NULL,"
    " path TEXT NOT NULL, change TEXT NOT NULL);"
    "CREATE INDEX changes_by_id ON changes (id);"
    "CREATE TRIGGER changes_follow AFTER DELETE ON transfers"
    " BEGIN DELETE FROM changes WHERE id = old.id; END",
};

bool changes_open(struct error *err)
{
    return journal_migrate("changes", steps, COUNT_OF(steps), err);
}

static json_t *insert(json_t *params, struct error *err)
{
    return journal_query("INSERT INTO changes (id, node, path, change) SELECT ?, ?,"
                         " json_extract(value, '$.path'), json_extract(value, '$.change')"
                         " FROM json_each(?, '$.changes')",
                         json_incref(params), err);
}

void changes_store(struct transfer *transfer, struct result *result, const struct changes *changes)
{
    size_t count = MIN(changes->list.count, (size_t)(MOST_CHANGES - transfer->changes));
    json_t *params = count
                         ? json_pack("[o s o]", json_sprintf("%016" PRIx64, transfer->id),
                                     result->node, codec_encode_cut(&changes_codec, changes, count))
                         : NULL;
    count = params ? count : 0;
    transfer->changes_cut |= count < changes->list.count;
    transfer->changes += (int64_t)count;
    result->changes += (int64_t)count;
    if (params)
        journal_call(insert, params, NO_CALLBACK);
}

static json_t *remove_of_node(json_t *params, struct error *err)
{
    return journal_query("DELETE FROM changes WHERE id = ? AND node = ?", json_incref(params), err);
}

void changes_drop(struct transfer *transfer, struct result *result)
{
    json_t *params = json_pack("[o s]", json_sprintf("%016" PRIx64, transfer->id), result->node);
    if (params)
        journal_call(remove_of_node, params, NO_CALLBACK);
    transfer->changes -= result->changes;
    result->changes = result->deleted = result->differences = 0;
}

/* One row more than the page holds shows that there is a next page. */
static json_t *select_page(json_t *params, struct error *err)
{
    size_t limit = (size_t)json_integer_value(json_array_get(params, 2));
    json_t *rows = journal_query("SELECT number, node, path, change FROM changes WHERE id = ?1"
                                 " AND number > ?2 ORDER BY number LIMIT ?3 + 1",
                                 json_incref(params), err);
    json_t *next = json_null();
    if (!rows)
        return NULL;
    if (!json_array_remove(rows, limit))
        next = json_sprintf("%" PRId64, int_at(json_array_get(rows, limit - 1), "number"));
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_del(json_array_get(rows, i), "number");
    return json_pack("{so so}", "changes", rows, "next_cursor", next);
}

void changes_page(const char *id, int64_t cursor, int64_t limit, struct callback callback)
{
    json_t *params = json_pack("[s I I]", id, (json_int_t)cursor, (json_int_t)limit);
    if (params)
        journal_call(select_page, params, callback);
    else
        callback_ok(callback, NULL);
}
