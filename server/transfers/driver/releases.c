#include "server/transfers/driver/releases.h"

#include "base/clock.h"
#include "server/control/control.h"
#include "server/journal/journal.h"
#include "server/peers/peers.h"

#include <stdlib.h>

#define CALL_SECONDS 30.0
#define AGAIN_SECONDS 2.0

static const char *const steps[] = {
    "CREATE TABLE releases (node TEXT NOT NULL, id TEXT NOT NULL, call_json TEXT NOT NULL,"
    " at REAL NOT NULL, PRIMARY KEY (node, id))",
};

/* A release that removes partial files, on its way. It is also a row of the table. */
struct sweep {
    char node[NAME_SIZE];
    uint64_t id;
    struct release_call call;
    struct releases *releases;
    bool stored;
};
static CODEC(sweep, FIELD(sweep, node), FIELD_AS(ID, sweep, id),
             NESTED(sweep, call, "call", release_call));

static json_t *remember(json_t *row, struct error *err)
{
    json_t *params =
        json_pack("[O O O f]", json_object_get(row, "node"), json_object_get(row, "id"),
                  json_object_get(row, "call"), clock_wall());
    return journal_execute("REPLACE INTO releases VALUES (?, ?, ?, ?)", params, err) ? json_null()
                                                                                     : NULL;
}

static json_t *forget(json_t *row, struct error *err)
{
    json_t *params = json_pack("[O O]", json_object_get(row, "node"), json_object_get(row, "id"));
    return journal_execute("DELETE FROM releases WHERE node = ? AND id = ?", params, err)
               ? json_null()
               : NULL;
}

/* Any thread. */
static void swept(void *arg, json_t *result, const struct error *err)
{
    struct sweep *sweep = arg;
    json_decref(result);
    if (sweep->stored ? !err : err != NULL)
        journal_call(err ? remember : forget, codec_encode(&sweep_codec, sweep), NO_CALLBACK);
    if (err)
        sweep->releases->owed = true;
    free(sweep);
}

/* Any thread. Without memory the files stay until the destination's own staging_timeout. */
static void send_sweep(const struct sweep *wanted)
{
    struct sweep *sweep = malloc(sizeof *sweep);
    if (!sweep)
        return;
    *sweep = *wanted;
    peers_call(sweep->node, CALL_RELEASE, codec_encode(&release_call_codec, &sweep->call),
               sweep->stored ? AGAIN_SECONDS : CALL_SECONDS, (struct callback){swept, sweep});
}

void releases_send(struct releases *releases, const struct transfer *transfer, uint64_t run,
                   bool sweep)
{
    for (size_t i = 0; i < transfer->destinations.count; i++) {
        const struct result *result = &transfer->destinations.items[i];
        bool succeeded = result->state == SUCCEEDED;
        /* A node that another took over from, on the same storage, has its own partial files. */
        bool partial = succeeded ? result->shared_with && result->via : sweep;
        struct sweep release = {
            .id = transfer->id, .call = {transfer->id, run, partial, succeeded}, releases};
        COPY_TEXT(release.node, result->node);
        if (partial)
            send_sweep(&release);
        else
            peers_call(result->node, CALL_RELEASE, codec_encode(&release_call_codec, &release.call),
                       CALL_SECONDS, NO_CALLBACK);
    }
}

/* A transfer that has been retried needs its partial files again. */
static json_t *select_owed(json_t *oldest, struct error *err)
{
    if (!journal_execute("DELETE FROM releases WHERE at < ? OR EXISTS (SELECT 1 FROM transfers"
                         " WHERE id = releases.id AND state = 'unfinished')",
                         json_incref(oldest), err))
        return NULL;
    return journal_query("SELECT node, id, call_json FROM releases ORDER BY random() LIMIT 64",
                         NULL, err);
}

/* On the journal's thread. */
static void send_owed(void *arg, json_t *rows, const struct error *err)
{
    struct releases *releases = arg;
    struct error ignored;
    if (err || json_array_size(rows))
        releases->owed = true;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        struct sweep sweep;
        if (!codec_decode(&sweep_codec, json_array_get(rows, i), &sweep, &ignored))
            continue;
        sweep.releases = releases;
        sweep.stored = true;
        send_sweep(&sweep);
    }
    json_decref(rows);
}

static void tick(void *arg)
{
    struct releases *releases = arg;
    if (atomic_exchange(&releases->owed, false))
        journal_call(select_owed,
                     json_pack("[f]", clock_wall() - releases->settings->staging_timeout),
                     (struct callback){send_owed, releases});
    releases_start(releases);
}

bool releases_open(struct releases *releases, const struct settings *settings, struct error *err)
{
    releases->settings = settings;
    releases->owed = true;
    return journal_migrate("releases", steps, COUNT_OF(steps), err);
}

void releases_start(struct releases *releases)
{
    timer_set(control_loop(), &releases->timer, AGAIN_SECONDS, tick, releases);
}

void releases_stop(struct releases *releases)
{
    timer_cancel(control_loop(), &releases->timer);
}
