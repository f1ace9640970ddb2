#include "server/reload.h"

#include "api/http/http.h"
#include "api/routes/api.h"
#include "base/audit.h"
#include "base/log.h"
#include "base/pool.h"
#include "server/exports/exports.h"
#include "server/lanes/lanes.h"
#include "server/peers/peers.h"

#include <stdlib.h>

/*
 * A reload is whole or not at all. Each part first reads and checks everything into a stage of its
 * own, changing nothing. Then each that was asked is told to keep or to drop that, which cannot
 * fail. One thread does both.
 */
static const struct part {
    bool (*stage)(const struct settings *settings, struct error *err);
    void (*settle)(bool keep);
} parts[] = {
    {exports_stage, exports_settle}, {peers_stage, peers_settle}, {access_stage, access_settle},
    {tls_stage, tls_settle},         {audit_stage, audit_settle},
};

static int flag_count;
static char **flags;
static const struct settings *in_force;
static struct settings *reloaded; /* the same, unless those are still the first */
static struct pool *thread;

static bool apply(const struct settings *settings, struct error *err)
{
    size_t asked = 0;
    bool ok = true;
    while (ok && asked < COUNT_OF(parts))
        ok = parts[asked++].stage(settings, err);
    for (size_t i = 0; i < asked; i++)
        parts[i].settle(ok);
    if (ok) {
        log_configure(settings);
        lanes_pass_on_log_filters();
        api_show_settings(settings);
    }
    return ok;
}

static void log_outcome(const json_t *outcome)
{
    const json_t *waiting = json_object_get(outcome, "needs_restart");
    for (size_t i = 0; i < json_array_size(waiting); i++)
        log_warn("core", "the new value of %s needs a restart",
                 json_string_value(json_array_get(waiting, i)));
    log_trace("core", "reloaded the settings");
}

static void run(json_t *args, struct callback callback)
{
    (void)args;
    struct error err;
    json_t *outcome = NULL;
    struct settings *fresh = settings_reload(flag_count, flags, in_force, &outcome, &err);
    if (fresh && apply(fresh, &err)) {
        settings_free(reloaded);
        in_force = reloaded = fresh;
        log_outcome(outcome);
        callback_ok(callback, outcome);
        return;
    }
    settings_free(fresh);
    json_decref(outcome);
    error_prefix(&err, "not reloaded, so the old settings stay in force");
    if (err.code != STATUS_BUSY && err.code != STATUS_NO_MEMORY)
        err.code = STATUS_BAD_SETTINGS;
    log_warn("core", "%s", err.detail);
    callback_error(callback, &err);
}

void reload(struct callback callback)
{
    pool_call(thread, run, NULL, callback);
}

static void record_signal(void *arg, json_t *outcome, const struct error *err)
{
    (void)arg;
    audit_record("signal", json_pack("{ss so* so*}", "method", "SIGHUP", "result", outcome, "error",
                                     err ? error_to_json(err) : NULL));
}

void reload_on_signal(void)
{
    reload((struct callback){record_signal, NULL});
}

bool reload_start(int argc, char **argv, const struct settings *settings, struct error *err)
{
    flag_count = argc;
    flags = argv;
    in_force = settings;
    thread = pool_start("reload", 1, err);
    return thread;
}

void reload_stop(void)
{
    pool_stop(thread);
    settings_free(reloaded);
}
