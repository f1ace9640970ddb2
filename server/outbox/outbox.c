#include "server/outbox/outbox.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/control/control.h"
#include "server/journal/journal.h"
#include "server/peers/peers.h"

#include <stdatomic.h>
#include <stdlib.h>

#define CALL_SECONDS 10.0
#define LOOK_SECONDS 1.0

static const char *const steps[] = {
    "CREATE TABLE outbox (node TEXT NOT NULL, key TEXT NOT NULL, method TEXT NOT NULL,"
    " args_json TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL, due REAL NOT NULL,"
    " PRIMARY KEY (node, key))",
};

static struct {
    atomic_bool holds_some; /* false spares an idle gateway the query */
    struct timer timer;
} outbox;

/* A call on its way. */
struct sending {
    json_t *row; /* [node, key, since] */
    struct callback callback;
};

static json_t *insert(json_t *params, struct error *err)
{
    return journal_query("REPLACE INTO outbox VALUES (?1, ?2, ?3, ?4, ?5, ?5 + ?6, ?5 + 2)",
                         json_incref(params), err);
}

static json_t *remove_sent(json_t *row, struct error *err)
{
    return journal_query("DELETE FROM outbox WHERE node = ? AND key = ? AND since = ?",
                         json_incref(row), err);
}

static void replied(void *arg, json_t *result, const struct error *err)
{
    struct sending *sending = arg;
    if (err) {
        json_decref(sending->row);
        callback_error(sending->callback, err);
    } else {
        journal_call(remove_sent, sending->row, NO_CALLBACK);
        callback_ok(sending->callback, result);
    }
    free(sending);
}

static void try_once(struct lasting_call call, json_t *args, double since, struct callback callback)
{
    struct sending *sending = malloc(sizeof *sending);
    json_t *row = json_pack("[s s f]", call.node, call.key, since);
    if (sending && row) {
        *sending = (struct sending){row, callback};
        peers_call(call.node, call.method, args, CALL_SECONDS, (struct callback){replied, sending});
        return;
    }
    free(sending);
    json_decref(row);
    json_decref(args);
    callback_ok(callback, NULL);
}

void outbox_send(struct lasting_call call, json_t *args, struct callback callback)
{
    double now = clock_wall();
    json_t *params = json_pack("[s s s o f f]", call.node, call.key, call.method,
                               json_deep_copy(args), now, call.seconds);
    if (params)
        journal_call(insert, params, NO_CALLBACK);
    outbox.holds_some = true;
    try_once(call, args, now, callback);
}

static json_t *remove_key(json_t *params, struct error *err)
{
    return journal_query("DELETE FROM outbox WHERE key = ?", json_incref(params), err);
}

void outbox_withdraw(const char *key)
{
    json_t *params = json_pack("[s]", key);
    if (params)
        journal_call(remove_key, params, NO_CALLBACK);
}

#define DUE "FROM outbox WHERE due <= ?1 ORDER BY due LIMIT 256"

/* The pause before the next try grows with a call's age, from 2 s to 30 s. */
static json_t *take_due(json_t *now, struct error *err)
{
    if (!journal_execute("DELETE FROM outbox WHERE until < ?", json_incref(now), err))
        return NULL;
    json_t *any = journal_query("SELECT 1 FROM outbox LIMIT 1", NULL, err);
    if (!any || json_array_size(any))
        outbox.holds_some = true;
    json_decref(any);
    json_t *rows =
        journal_query("SELECT node, key, method, args_json, since " DUE, json_incref(now), err);
    if (rows && !journal_execute("UPDATE outbox SET due = ?1 + max(2, min(30, (?1 - since) / 10))"
                                 " WHERE rowid IN (SELECT rowid " DUE ")",
                                 json_incref(now), err)) {
        json_decref(rows);
        return NULL;
    }
    return rows;
}

static void send_due(void *arg, json_t *rows, const struct error *err)
{
    (void)arg;
    if (err)
        outbox.holds_some = true;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        try_once((struct lasting_call){text_at(row, "node"), text_at(row, "method"),
                                       .key = text_at(row, "key")},
                 json_deep_copy(json_object_get(row, "args")), number_at(row, "since"),
                 NO_CALLBACK);
    }
    json_decref(rows);
}

static void look(void *arg)
{
    json_t *now =
        atomic_exchange(&outbox.holds_some, false) ? json_pack("[f]", clock_wall()) : NULL;
    if (now)
        journal_call(take_due, now, (struct callback){send_due, NULL});
    timer_set(control_loop(), &outbox.timer, LOOK_SECONDS, look, arg);
}

static void begin(void)
{
    look(NULL);
}

bool outbox_start(const struct settings *settings, struct error *err)
{
    (void)settings;
    outbox.holds_some = true;
    if (!journal_migrate("outbox", steps, COUNT_OF(steps), err))
        return false;
    loop_run(control_loop(), begin);
    return true;
}

static void end(void)
{
    timer_cancel(control_loop(), &outbox.timer);
}

void outbox_stop(void)
{
    loop_run(control_loop(), end);
}
