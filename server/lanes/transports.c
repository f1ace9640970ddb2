#include "server/lanes/transports.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/log.h"
#include "server/fabric/rails.h"

#include <math.h>
#include <string.h>

#define LOAD_SECONDS 30.0
#define RECHECK_SECONDS 5.0
#define SPARE_AFTER_SECONDS 0.2 /* so that starting it does not slow the lane's set-up */

static const struct error *reason_of(const struct transport_state *state)
{
    if (state->unusable.code)
        return &state->unusable;
    return state->unloadable.code ? &state->unloadable : NULL;
}

static bool is_available(const struct transport_state *state)
{
    return !reason_of(state) && *state->info.name;
}

static const struct transport_state *spare_transport(const struct transports *transports)
{
    if (transports->last_used && !reason_of(transports->last_used))
        return transports->last_used;
    for (size_t i = 0; i < transports->count; i++)
        if (!reason_of(&transports->all[i]))
            return &transports->all[i];
    return NULL;
}

static void announce(const struct transports *transports)
{
    transports->changed(transports->arg);
}

static void dismiss(struct transport_state *state)
{
    process_abandon(state->process);
    state->process = NULL;
}

static void tend(void *transports)
{
    transports_tend(transports);
}

static void replace_spare_soon(struct transports *transports)
{
    timer_set(transports->processes->loop, &transports->spare_timer, SPARE_AFTER_SECONDS, tend,
              transports);
}

/* A refusal by the module is final. Anything else may pass: a kill, or a shortage. */
static void note_failure(struct transport_state *state, const struct error *err, bool final)
{
    if (*state->info.name) {
        log_warn("lanes", "the spare worker is lost: %s", err->detail);
        state->retry_at = state->loading ? clock_now() + RECHECK_SECONDS : 0;
        return;
    }
    log_at(LEVEL_TRACE, "lanes", state->listed.name, "cannot be used: %s", err->detail);
    state->unloadable = *err;
    state->retry_at = final ? INFINITY : clock_now() + RECHECK_SECONDS;
    announce(state->owner);
}

static void heard(void *owner, const char *op, json_t *message)
{
    struct transport_state *state = owner;
    struct error err;
    if (!strcmp(op, "loaded")) {
        COPY_TEXT(state->info.name, text_at(message, "name"));
        COPY_TEXT(state->info.library, text_at(message, "library"));
        state->loading = false;
        state->unloadable.code = STATUS_OK;
    } else {
        error_from_json(&err, json_object_get(message, "error"));
        dismiss(state);
        note_failure(state, &err, true);
    }
    transports_tend(state->owner);
    announce(state->owner);
}

static void gone(void *owner, const char *how)
{
    struct transport_state *state = owner;
    struct error err;
    state->process = NULL;
    error_set(&err, STATUS_NO_TRANSPORT, "the worker that loaded %s %s", state->listed.name, how);
    note_failure(state, &err, false);
    replace_spare_soon(state->owner);
}

static void load(struct transport_state *state)
{
    static const struct process_calls calls = {heard, gone};
    struct error err;
    state->loading = true;
    state->started_at = clock_now();
    state->process = process_start(state->owner->processes, &state->listed, &err);
    if (!state->process) {
        note_failure(state, &err, false);
        return;
    }
    state->process->calls = &calls;
    state->process->owner = state;
}

/* Each try starts afresh, so a node that is too slow for the limit needs a way to raise it. */
static void judge_loading(struct transport_state *state)
{
    struct error err;
    double limit = fmax(LOAD_SECONDS, state->owner->processes->settings->stall_timeout);
    if (clock_now() - state->started_at <= limit)
        return;
    error_set(
        &err, STATUS_NO_TRANSPORT,
        "its library did not load within %g s: on a slow node, raise stall_timeout above that",
        limit);
    dismiss(state);
    note_failure(state, &err, false);
}

static void follow_units(struct transport_state *hfi)
{
    struct rail rails[MOST_RAILS];
    struct error why = {0};
    unsigned count = (unsigned)fabric_rails(rails, &why);
    if (count)
        why = (struct error){0};
    if (count == hfi->owner->unit_count && !strcmp(why.detail, hfi->unusable.detail))
        return;
    hfi->owner->unit_count = count;
    hfi->unusable = why;
    announce(hfi->owner);
}

/* NOT_FOUND makes it no fall-back to pass the transport over. */
static void follow_rdma_devices(struct transport_state *verbs)
{
    struct error why = {0};
    const char *provider = verbs->owner->processes->settings->ofi_provider;
    if (*provider)
        error_set(&why, STATUS_NOT_FOUND, "ofi_provider gives `ofi` the provider %.64s", provider);
    else if (fabric_has_verbs(&why))
        why = (struct error){0};
    if (!strcmp(why.detail, verbs->unusable.detail))
        return;
    verbs->unusable = why;
    verbs->unloadable.code = STATUS_OK; /* a link that comes up may bring an address */
    verbs->retry_at = 0;
    announce(verbs->owner);
}

void transports_tend(struct transports *transports)
{
    for (size_t i = 0; i < transports->count; i++) {
        struct transport_state *state = &transports->all[i];
        const struct transport_kind *listed = &state->listed;
        if (!strcmp(listed->name, TRANSPORT_HFI) && listed->allowed && *listed->module)
            follow_units(state);
        if (!strcmp(listed->name, TRANSPORT_VERBS) && listed->allowed && *listed->module)
            follow_rdma_devices(state);
        bool needed =
            !state->unusable.code && (!*state->info.name || state == spare_transport(transports));
        if (state->process && !needed)
            dismiss(state);
        else if (state->process && state->loading)
            judge_loading(state);
        else if (!state->process && needed && clock_now() >= state->retry_at)
            load(state);
    }
}

bool transports_start(struct transports *transports, struct error *err)
{
    struct transport_kind listed[MOST_TRANSPORTS];
    if (!transport_list(transports->processes->settings, listed, &transports->count, err))
        return false;
    for (size_t i = 0; i < transports->count; i++) {
        struct transport_state *state = &transports->all[i];
        *state = (struct transport_state){.owner = transports, .listed = listed[i]};
        if (!listed[i].allowed)
            error_set(&state->unusable, STATUS_NO_TRANSPORT,
                      "the `transports` setting leaves it out");
        else if (!*listed[i].module)
            error_set(&state->unusable, STATUS_NO_TRANSPORT, "its module is not on transport_path");
    }
    return true;
}

void transports_stop(struct transports *transports)
{
    timer_cancel(transports->processes->loop, &transports->spare_timer);
    for (size_t i = 0; i < transports->count; i++)
        if (transports->all[i].process)
            dismiss(&transports->all[i]);
    transports->count = 0;
}

bool transports_checked(const struct transports *transports)
{
    for (size_t i = 0; i < transports->count; i++)
        if (!reason_of(&transports->all[i]) && !is_available(&transports->all[i]))
            return false;
    return true;
}

bool transports_ready(const struct transports *transports, struct error *err)
{
    bool wanted = false;
    for (size_t i = 0; i < transports->count; i++) {
        if (is_available(&transports->all[i]))
            return true;
        wanted |= transports->all[i].listed.allowed;
    }
    return !wanted ||
           fail(err, STATUS_NO_TRANSPORT, "%s: see psmgate doctor",
                transports_checked(transports) ? "no transport can be used"
                                               : "the transports are still being checked");
}

static json_t *text_or_null(const char *text)
{
    return json_bytes(*text ? text : NULL);
}

json_t *transports_describe(const struct transports *transports)
{
    json_t *list = json_array();
    for (size_t i = 0; i < transports->count; i++) {
        const struct transport_state *state = &transports->all[i];
        const struct error *reason = reason_of(state);
        const char *word = reason ? "unavailable" : is_available(state) ? "available" : "checking";
        json_array_append_new(list, json_pack("{ss ss sb so so so}", "name", state->listed.name,
                                              "state", word, "available", is_available(state),
                                              "reason", json_bytes(reason ? reason->detail : NULL),
                                              "transport", text_or_null(state->info.name),
                                              "library", text_or_null(state->info.library)));
    }
    return list;
}

bool transports_offer(const struct transports *transports, struct offer *offer, struct error *err)
{
    *offer = offer_from_settings(transports->processes->settings);
    for (size_t i = 0; i < transports->count; i++) {
        const struct transport_state *state = &transports->all[i];
        const struct error *reason = reason_of(state);
        struct offered_transport *entry = LIST_APPEND(offer->transports);
        if (!entry)
            return fail_memory(err);
        COPY_TEXT(entry->name, state->listed.name);
        COPY_TEXT(entry->transport, state->info.name);
        entry->available = is_available(state);
        if (reason)
            offer_withdraw(entry, reason);
        entry->wanted = state->listed.allowed && state->unusable.code != STATUS_NOT_FOUND;
    }
    return true;
}

unsigned transports_unit_count(const struct transports *transports)
{
    /* Also while the library is still being checked: a transfer's stripes are counted only once. */
    return transports->count && !reason_of(&transports->all[0]) ? transports->unit_count : 0;
}

struct process *transports_take_worker(struct transports *transports, const char *name,
                                       struct error *err)
{
    for (size_t i = 0; i < transports->count; i++) {
        struct transport_state *state = &transports->all[i];
        if (strcmp(state->listed.name, name) || !is_available(state))
            continue;
        if (state->process && state->process->watch.fd < 0) /* dead, and not yet reaped */
            dismiss(state);
        struct process *spare = state->process;
        state->process = NULL;
        transports->last_used = state;
        replace_spare_soon(transports);
        return spare ? spare : process_start(transports->processes, &state->listed, err);
    }
    error_set(err, STATUS_LANE_FAILED, "%s is no longer available: see psmgate doctor", name);
    return NULL;
}
