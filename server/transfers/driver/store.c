#include "server/transfers/driver/store.h"

#include "base/fields.h"
#include "server/journal/journal.h"

#include <inttypes.h>

#define WHOLE "coalesce(whole_json, brief_json) AS transfer_json"

/* `ended` counts up as transfers end; `whole_json` is NULL where the brief form lacks nothing. */
static const char *const steps[] = {
    "CREATE TABLE transfers (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,"
    " state TEXT NOT NULL, ended INTEGER, source TEXT NOT NULL, destination TEXT NOT NULL,"
    " key TEXT, request_json TEXT, brief_json TEXT NOT NULL, whole_json TEXT);"
    "CREATE UNIQUE INDEX transfers_by_key ON transfers (key) WHERE key IS NOT NULL;"
    "CREATE INDEX transfers_by_end ON transfers (ended) WHERE ended IS NOT NULL",
    "ALTER TABLE transfers ADD COLUMN user TEXT;"
    "ALTER TABLE transfers ADD COLUMN list_json TEXT;"
    "CREATE INDEX transfers_by_user ON transfers (user) WHERE user IS NOT NULL;"
    "CREATE INDEX transfers_by_user_end ON transfers (user, ended) WHERE ended IS NOT NULL",
};

/* Without memory for its arguments or its reply, a job must not take effect. */
static void call(journal_fn *job, json_t *args, struct callback callback)
{
    if (args && callback.give) {
        journal_call(job, args, callback);
        return;
    }
    json_decref(args);
    callback_ok(callback, NULL);
}

static bool decode_row(const json_t *row, struct transfer *transfer, struct error *err)
{
    if (codec_decode(&transfer_codec, json_object_get(row, "transfer"), transfer, err))
        return true;
    err->code = err->code == STATUS_NO_MEMORY ? err->code : STATUS_IO;
    return fail_within(err, "a transfer in the journal cannot be read");
}

/* Without its list, a transfer would copy the whole source. */
bool store_decode(const json_t *row, struct transfer *transfer, struct error *err)
{
    if (!decode_row(row, transfer, err))
        return false;
    if (!transfer->files_listed ||
        codec_decode(&file_list_codec, json_object_get(row, "list"), &transfer->list, err))
        return true;
    transfer_clear(transfer);
    return fail_within(err, "a transfer's list of files cannot be read");
}

/* An earlier release stored fewer members than the API now shows. */
static json_t *encode_row(const json_t *row, struct error *err)
{
    struct transfer transfer;
    if (!decode_row(row, &transfer, err))
        return NULL;
    json_t *encoded = codec_encode(&transfer_codec, &transfer);
    codec_clear(&transfer_codec, &transfer);
    return encoded;
}

/* [brief, whole, id, state], the parameters that adding and saving share. */
static json_t *columns_of(const struct transfer *transfer)
{
    return json_pack("[o o o s]", transfer_encode_brief(transfer),
                     transfer_is_brief(transfer) ? json_null()
                                                 : codec_encode(&transfer_codec, transfer),
                     json_sprintf("%016" PRIx64, transfer->id),
                     transfer->state > RUNNING ? state_name(transfer->state) : "unfinished");
}

static json_t *select_unfinished(json_t *after, struct error *err)
{
    return journal_query("SELECT number, list_json, " WHOLE " FROM transfers WHERE number > ?"
                         " AND state = 'unfinished' ORDER BY number LIMIT 256",
                         json_incref(after), err);
}

bool store_load(void (*take)(void *arg, struct transfer *transfer), void *arg, struct error *err)
{
    bool ok = journal_migrate("transfers", steps, COUNT_OF(steps), err);
    for (json_int_t after = 0, before = -1; ok && after != before;) {
        before = after;
        json_t *rows = journal_run(select_unfinished, json_pack("[I]", after), err);
        ok = rows;
        for (size_t i = 0; ok && i < json_array_size(rows); i++) {
            struct transfer transfer;
            after = int_at(json_array_get(rows, i), "number");
            ok = store_decode(json_array_get(rows, i), &transfer, err);
            if (ok)
                take(arg, &transfer);
        }
        json_decref(rows);
    }
    return ok;
}

/* [key, body, ...] */
static json_t *find_key(json_t *args, struct error *err)
{
    json_t *rows = journal_query("SELECT id, request_json FROM transfers WHERE key = ?",
                                 json_pack("[O]", json_array_get(args, 0)), err);
    const json_t *row = json_array_get(rows, 0);
    json_t *id = NULL;
    if (row && !json_equal(json_object_get(row, "request"), json_array_get(args, 1)))
        error_set(
            err, STATUS_KEY_REUSED,
            "this Idempotency-Key was used for another request, transfer %s: choose a new one",
            text_at(row, "id"));
    else if (rows)
        id = row ? json_incref(json_object_get(row, "id")) : json_null();
    json_decref(rows);
    return id;
}

void store_find_key(const char *key, const json_t *body, struct callback callback)
{
    call(find_key, json_pack("[o o]", json_bytes(key), json_deep_copy(body)), callback);
}

static json_t *add(json_t *args, struct error *err)
{
    json_t *id = json_is_null(json_array_get(args, 0)) ? json_null() : find_key(args, err);
    if (!json_is_null(id))
        return id;
    return journal_execute(
               "INSERT INTO transfers (key, request_json, source, destination, user, list_json,"
               " brief_json, whole_json, id, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               json_incref(args), err)
               ? json_null()
               : NULL;
}

void store_add(const struct transfer *transfer, const char *key, const json_t *body, bool syncs,
               struct callback callback)
{
    const char *user = transfer->spec.actor.user;
    json_t *columns = columns_of(transfer);
    json_t *args = json_pack(
        "[o o o o o o]", json_bytes(*key ? key : NULL), *key ? json_deep_copy(body) : json_null(),
        json_bytes(transfer->spec.source ? transfer->spec.source : ""),
        json_bytes(transfer->spec.destination), json_bytes(*user ? user : NULL),
        transfer->files_listed ? codec_encode(&file_list_codec, &transfer->list) : json_null());
    if (json_array_extend(args, columns)) {
        json_decref(args);
        args = NULL;
    }
    json_decref(columns);
    if (args && callback.give && !syncs)
        journal_call_unsynced(add, args, callback);
    else
        call(add, args, callback);
}

/* [id, shown]. It writes, since the journal reports a failed sync only to a job that does. */
static json_t *touch(json_t *args, struct error *err)
{
    return journal_execute("UPDATE transfers SET state = state WHERE id = ?",
                           json_pack("[O]", json_array_get(args, 0)), err)
               ? json_incref(json_array_get(args, 1))
               : NULL;
}

void store_sync(uint64_t id, json_t *shown, struct callback callback)
{
    call(touch, json_pack("[o o]", json_sprintf("%016" PRIx64, id), shown), callback);
}

static bool update(json_t *columns, struct error *err)
{
    return journal_execute("UPDATE transfers SET brief_json = ?1, whole_json = ?2, state = ?4,"
                           " list_json = CASE WHEN ?4 != 'succeeded' THEN list_json END, ended ="
                           " CASE WHEN ?4 != 'unfinished' THEN (SELECT coalesce(max(ended), 0) + 1"
                           " FROM transfers WHERE ended IS NOT NULL) END WHERE id = ?3",
                           columns, err);
}

#define LAST_ENDED "(SELECT max(ended) FROM transfers WHERE ended IS NOT NULL)"

/*
 * [columns, [history_limit, id]]. A transfer pushes out its own user's old ones, so that a busy
 * user does not cost the others their idempotency keys. Theirs go at ten times the limit.
 */
static json_t *save(json_t *args, struct error *err)
{
    return update(json_incref(json_array_get(args, 0)), err) &&
                   journal_execute("DELETE FROM transfers WHERE number IN (SELECT number FROM"
                                   " transfers WHERE ended <= " LAST_ENDED " - ?1 AND user IS"
                                   " (SELECT user FROM transfers WHERE id = ?2) UNION ALL SELECT"
                                   " number FROM transfers WHERE ended <= " LAST_ENDED
                                   " - 10 * ?1)",
                                   json_incref(json_array_get(args, 1)), err)
               ? json_null()
               : NULL;
}

void store_save(const struct transfer *transfer, int64_t history_limit, struct callback callback)
{
    json_t *columns = columns_of(transfer), *id = json_array_get(columns, 2);
    json_t *args = json_pack("[o [I O]]", columns, (json_int_t)history_limit, id);
    if (args)
        journal_call(save, args, callback);
    else
        callback_ok(callback, NULL);
}

/* [id, viewer] */
static json_t *get(json_t *args, struct error *err)
{
    json_t *rows = journal_query("SELECT " WHOLE " FROM transfers WHERE id = lower(?1)"
                                 " AND (?2 = '' OR user = ?2)",
                                 json_incref(args), err);
    json_t *transfer = json_array_size(rows) ? encode_row(json_array_get(rows, 0), err) : NULL;
    if (rows && !json_array_size(rows))
        error_set(err, STATUS_NOT_FOUND,
                  "this gateway has no transfer '%.100s': it was given to another, or is older "
                  "than history_limit",
                  json_string_value(json_array_get(args, 0)));
    json_decref(rows);
    return transfer;
}

void store_get(const char *id, const char *viewer, struct callback callback)
{
    call(get, json_pack("[o o]", json_bytes(id), json_bytes(viewer)), callback);
}

static bool may_be_retried(const struct transfer *transfer, struct error *err)
{
    return transfer->state == FAILED || transfer->state == CANCELLED ||
           fail(err, STATUS_CONFLICT,
                "only a failed or cancelled transfer can be retried, and this one %s",
                transfer->state == SUCCEEDED ? "has succeeded" : "has not ended");
}

static json_t *reopen(json_t *args, struct error *err)
{
    struct transfer transfer;
    json_t *stored = get(args, err), *reopened = NULL;
    bool found = stored && codec_decode(&transfer_codec, stored, &transfer, err);
    json_decref(stored);
    if (!found)
        return NULL;
    if (transfer_allows(&transfer, json_string_value(json_array_get(args, 1)), "retry it", err) &&
        may_be_retried(&transfer, err)) {
        transfer_reopen(&transfer);
        json_t *rows =
            update(columns_of(&transfer), err)
                ? journal_query("SELECT list_json, " WHOLE " FROM transfers WHERE id = lower(?)",
                                json_pack("[O]", json_array_get(args, 0)), err)
                : NULL;
        reopened = json_incref(json_array_get(rows, 0));
        json_decref(rows);
    }
    codec_clear(&transfer_codec, &transfer);
    return reopened;
}

void store_reopen(const char *id, const char *viewer, struct callback callback)
{
    call(reopen, json_pack("[o o]", json_bytes(id), json_bytes(viewer)), callback);
}

/* One row more than the page holds shows that there is a next page. */
static json_t *list(json_t *params, struct error *err)
{
    size_t limit = (size_t)json_integer_value(json_array_get(params, 0));
    json_t *rows = journal_query(
        "SELECT number, brief_json AS transfer_json FROM transfers WHERE number < ?2"
        " AND substr(source, 1, length(?3)) = ?3 AND substr(destination, 1, length(?4)) = ?4"
        " AND instr(?5, CASE WHEN state != 'unfinished' THEN state"
        "  WHEN id IN (SELECT value FROM json_each(?6)) THEN 'running' ELSE 'queued' END)"
        " AND (?7 = '' OR user = ?7) ORDER BY number DESC LIMIT ?1 + 1",
        json_incref(params), err);
    json_t *page = json_array(), *next = json_null();
    bool ok = rows;
    for (size_t i = 0; ok && i < json_array_size(rows) && i < limit; i++)
        ok = !json_array_append_new(page, encode_row(json_array_get(rows, i), err));
    if (json_array_size(rows) > limit)
        next = json_sprintf("%" PRId64, int_at(json_array_get(rows, limit - 1), "number"));
    json_decref(rows);
    json_t *reply = ok ? json_pack("{sO sO}", "transfers", page, "next_cursor", next) : NULL;
    json_decref(page);
    json_decref(next);
    return reply;
}

void store_list(const struct transfer_filter *filter, const char *viewer, json_t *running,
                struct callback callback)
{
    char states[sizeof STATE_CHOICES + 1] = "", *end = states;
    for (enum state state = QUEUED; state <= CANCELLED; state++)
        if (filter->states & 1U << state)
            end += sprintf(end, "%s,", state_name(state));
    call(list,
         json_pack("[I I o o s o o]", (json_int_t)filter->limit, (json_int_t)filter->before,
                   json_bytes(filter->source), json_bytes(filter->destination), states, running,
                   json_bytes(viewer)),
         callback);
}
