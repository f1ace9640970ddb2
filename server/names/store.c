#include "server/names/store.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/file.h"
#include "server/journal/journal.h"

#include <string.h>

static const char *const steps[] = {
    "CREATE TABLE names (generation INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,"
    " expires REAL NOT NULL, pid INTEGER NOT NULL, boot TEXT, record_json TEXT NOT NULL);"
    /* This node's part of the index: see index.h. */
    "CREATE TABLE name_claims (key TEXT NOT NULL, node TEXT NOT NULL, registered_at TEXT NOT NULL,"
    " expires REAL NOT NULL, PRIMARY KEY (key, node)) WITHOUT ROWID",
};

/* A libfabric program cannot outlive its boot, and does not say that it has ended. */
static char boot[64];

static json_t *drop_ended(json_t *args, struct error *err)
{
    (void)args;
    bool ok = journal_execute("DELETE FROM names WHERE expires <= ? OR boot != ?",
                              json_pack("[fs]", clock_wall(), boot), err);
    return ok ? json_null() : NULL;
}

static json_t *read_highest(json_t *args, struct error *err)
{
    (void)args;
    return journal_query("SELECT seq FROM sqlite_sequence WHERE name = 'names'", NULL, err);
}

bool name_store_open(int64_t *generation, struct error *err)
{
    struct error ignored;
    file_read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot, &ignored);
    if (!journal_migrate("names", steps, COUNT_OF(steps), err))
        return false;
    journal_run(drop_ended, NULL, &ignored); /* a full disk must not stop the start */
    json_t *rows = journal_run(read_highest, NULL, err);
    bool ok = rows;
    *generation = int_at(json_array_get(rows, 0), "seq");
    json_decref(rows);
    return ok;
}

static json_t *load(json_t *after, struct error *err)
{
    json_t *rows = journal_query(
        "SELECT record_json, expires, pid FROM names WHERE generation > ? AND expires > ?"
        " AND (boot IS NULL OR boot = ?) ORDER BY generation LIMIT 2000",
        json_pack("[Ofs]", after, clock_wall(), boot), err);
    json_t *records = rows ? json_array() : NULL, *row;
    size_t i;
    json_array_foreach(rows, i, row) {
        json_t *record = json_object_get(row, "record");
        json_object_set_new(record, "left", json_real(number_at(row, "expires") - clock_wall()));
        json_object_set(record, "pid", json_object_get(row, "pid"));
        json_array_append(records, record);
    }
    json_decref(rows);
    return records;
}

json_t *name_store_load(int64_t after, struct error *err)
{
    return journal_run(load, json_integer(after), err);
}

void name_store_drain(void)
{
    struct error ignored;
    json_decref(journal_run(read_highest, NULL, &ignored));
}

/* `params` is NULL if memory was short. */
static json_t *change_row(const char *sql, json_t *params, struct error *err)
{
    bool ok = params ? journal_execute(sql, json_incref(params), err) : fail_memory(err);
    return ok ? json_null() : NULL;
}

static json_t *put_row(json_t *row, struct error *err)
{
    return change_row("REPLACE INTO names VALUES (?, ?, ?, ?, ?, ?)", row, err);
}

void name_store_put(const json_t *record, int pid, struct callback callback)
{
    bool of_this_boot = !strcmp(text_at(record, "origin"), "libfabric");
    journal_call(put_row,
                 json_pack("[Isfis?o]", (json_int_t)int_at(record, "generation"),
                           text_at(record, "name"), clock_wall() + number_at(record, "left"), pid,
                           of_this_boot ? boot : NULL, json_deep_copy(record)),
                 callback);
}

static json_t *delete_row(json_t *key, struct error *err)
{
    return change_row("DELETE FROM names WHERE generation = ?", key, err);
}

void name_store_delete(int64_t generation, struct callback callback)
{
    journal_call(delete_row, json_pack("[I]", (json_int_t)generation), callback);
}
