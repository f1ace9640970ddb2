#include "server/lanes/kinds.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/log.h"
#include "server/fabric/rails.h"
#include "server/lanes/streams.h"

#include <math.h>
#include <string.h>

#define LOAD_SECONDS 30.0
#define RECHECK_SECONDS 5.0
#define SPARE_AFTER_SECONDS 0.2 /* so that starting it does not slow the lane's set-up */

static struct kind {
    struct transport_kind kind;
    struct transport_info info; /* set once a worker has loaded it */
    struct error unusable;      /* by the settings or the units */
    struct error unloadable;
    struct process *process; /* that checks it, or the spare */
    double started_at, retry_at;
    bool loading;
} kinds[MOST_TRANSPORTS];
static size_t kind_count;
static unsigned unit_count;
static const struct kind *last_used;
static void (*changed)(void);
static struct timer soon;

static const struct error *reason_of(const struct kind *kind)
{
    return kind->unusable.code ? &kind->unusable : kind->unloadable.code ? &kind->unloadable : NULL;
}

static bool is_available(const struct kind *kind)
{
    return !reason_of(kind) && *kind->info.name;
}

static const struct kind *spare_kind(void)
{
    if (last_used && !reason_of(last_used))
        return last_used;
    for (size_t i = 0; i < kind_count; i++)
        if (!reason_of(&kinds[i]))
            return &kinds[i];
    return NULL;
}

static void dismiss(struct kind *kind)
{
    kind->process->calls = NULL;
    process_kill(kind->process);
    kind->process = NULL;
}

static void tend_soon(void *arg)
{
    (void)arg;
    kinds_tend();
}

/* A refusal by the module is final. Anything else may pass: a kill, or a shortage. */
static void note_failure(struct kind *kind, const struct error *err, bool final)
{
    if (*kind->info.name) {
        log_warn("lanes", "the spare worker is lost: %s", err->detail);
        kind->retry_at = kind->loading ? clock_now() + RECHECK_SECONDS : 0;
        return;
    }
    log_at(LEVEL_TRACE, "lanes", kind->kind.name, "cannot be used: %s", err->detail);
    kind->unloadable = *err;
    kind->retry_at = final ? INFINITY : clock_now() + RECHECK_SECONDS;
    changed();
}

static void heard(void *owner, const char *op, json_t *message)
{
    struct kind *kind = owner;
    struct error err;
    if (!strcmp(op, "loaded")) {
        COPY_TEXT(kind->info.name, text_at(message, "name"));
        COPY_TEXT(kind->info.library, text_at(message, "library"));
        kind->loading = false;
        kind->unloadable.code = STATUS_OK;
    } else {
        error_from_json(&err, json_object_get(message, "error"));
        dismiss(kind);
        note_failure(kind, &err, true);
    }
    kinds_tend();
    changed();
}

static void gone(void *owner, const char *how)
{
    struct kind *kind = owner;
    struct error err;
    kind->process = NULL;
    error_set(&err, STATUS_NO_TRANSPORT, "the worker that loaded %s %s", kind->kind.name, how);
    note_failure(kind, &err, false);
    timer_set(control_loop(), &soon, SPARE_AFTER_SECONDS, tend_soon, NULL);
}

static void load(struct kind *kind)
{
    static const struct process_calls calls = {heard, gone};
    struct error err;
    kind->loading = true;
    kind->started_at = clock_now();
    kind->process = process_start(&kind->kind, &err);
    if (!kind->process) {
        note_failure(kind, &err, false);
        return;
    }
    kind->process->calls = &calls;
    kind->process->owner = kind;
}

static void follow_units(struct kind *hfi)
{
    struct rail rails[MOST_RAILS];
    struct error why = {0};
    unsigned count = (unsigned)fabric_rails(rails, &why);
    if (count)
        why = (struct error){0};
    if (count == unit_count && !strcmp(why.detail, hfi->unusable.detail))
        return;
    unit_count = count;
    hfi->unusable = why;
    changed();
}

void kinds_tend(void)
{
    for (struct kind *kind = kinds; kind < kinds + kind_count; kind++) {
        if (!strcmp(kind->kind.name, KIND_HFI) && kind->kind.allowed && *kind->kind.module)
            follow_units(kind);
        bool needed = !kind->unusable.code && (!*kind->info.name || kind == spare_kind());
        if (kind->process && !needed)
            dismiss(kind);
        else if (kind->process && kind->loading && clock_now() - kind->started_at > LOAD_SECONDS)
            process_kill(kind->process);
        else if (!kind->process && needed && clock_now() >= kind->retry_at)
            load(kind);
    }
}

bool kinds_start(const struct settings *settings, void (*on_change)(void), struct error *err)
{
    static struct transport_kind found[MOST_TRANSPORTS];
    changed = on_change;
    if (!transport_list(settings, found, &kind_count, err))
        return false;
    for (size_t i = 0; i < kind_count; i++) {
        kinds[i].kind = found[i];
        if (!found[i].allowed)
            error_set(&kinds[i].unusable, STATUS_NO_TRANSPORT,
                      "the `transports` setting leaves it out");
        else if (!*found[i].module)
            error_set(&kinds[i].unusable, STATUS_NO_TRANSPORT,
                      "its module is not on transport_path");
    }
    return true;
}

void kinds_stop(void)
{
    timer_cancel(control_loop(), &soon);
    for (size_t i = 0; i < kind_count; i++)
        if (kinds[i].process)
            dismiss(&kinds[i]);
    kind_count = 0;
}

bool kinds_checked(void)
{
    for (size_t i = 0; i < kind_count; i++)
        if (!reason_of(&kinds[i]) && !is_available(&kinds[i]))
            return false;
    return true;
}

bool kinds_ready(struct error *err)
{
    bool wanted = false;
    for (size_t i = 0; i < kind_count; i++) {
        if (is_available(&kinds[i]))
            return true;
        wanted |= kinds[i].kind.allowed;
    }
    return !wanted || fail(err, STATUS_NO_TRANSPORT, "%s: see /v1/transports",
                           kinds_checked() ? "no transport can be used"
                                           : "the transports are still being checked");
}

static json_t *text_or_null(const char *text)
{
    return json_bytes(*text ? text : NULL);
}

json_t *kinds_describe(bool for_peer)
{
    json_t *list = json_array();
    for (const struct kind *kind = kinds; kind < kinds + kind_count; kind++) {
        const struct error *reason = reason_of(kind);
        bool wanted = kind->kind.allowed && kind->unusable.code != STATUS_NOT_FOUND;
        const char *state = reason ? "unavailable" : is_available(kind) ? "available" : "checking";
        json_array_append_new(list, json_pack("{ss ss sb so so so so*}", "name", kind->kind.name,
                                              "state", state, "available", is_available(kind),
                                              "reason", json_bytes(reason ? reason->detail : NULL),
                                              "transport", text_or_null(kind->info.name), "library",
                                              text_or_null(kind->info.library), "wanted",
                                              for_peer ? json_boolean(wanted) : NULL));
    }
    return list;
}

unsigned kinds_unit_count(void)
{
    /* Also while the library is still being checked: a transfer's shape is chosen only once. */
    return kind_count && !reason_of(&kinds[0]) ? unit_count : 0;
}

struct process *kinds_take(const char *name, struct error *err)
{
    for (struct kind *kind = kinds; kind < kinds + kind_count; kind++) {
        if (strcmp(kind->kind.name, name) || !is_available(kind))
            continue;
        struct process *process = kind->process;
        last_used = kind;
        if (process && process->watch.fd < 0) { /* dead, and not yet reaped */
            dismiss(kind);
            process = NULL;
        }
        kind->process = NULL;
        timer_set(control_loop(), &soon, SPARE_AFTER_SECONDS, tend_soon, NULL);
        return process ? process : process_start(&kind->kind, err);
    }
    error_set(err, STATUS_LANE_FAILED, "%s is no longer available: see /v1/transports", name);
    return NULL;
}
