#include "server/transfers/queue.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/log.h"
#include "server/events/events.h"
#include "server/journal/journal.h"
#include "server/lanes/streams.h"
#include "server/transfers/ledger.h"
#include "server/transfers/record.h"
#include "server/transfers/run.h"
#include "server/transfers/transfers.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define CHECKPOINT_SECONDS 5.0
#define SAVE_AGAIN_SECONDS 0.5

struct waiter {
    struct transfer *transfer;
    struct callback callback;
    bool cancels;
    struct timer timer;
    struct waiter *prev, *next;
};

struct transfer {
    uint64_t id;
    uint64_t pair; /* a hash of the nodes of its two ends */
    int priority;
    bool resumes, waits;
    char *text;     /* the record while it is queued: a fifth of the memory */
    json_t *record; /* from then on */
    json_t *last;   /* its last state, which nobody sees before the journal has it */
    struct run *run;
    bool sweeps;
    double saved_at;
    struct timer timer; /* its deadline, or the next try at saving its end */
    struct waiter *waiters;
    struct transfer *prev, *next; /* in `queued` or `active` */
    UT_hash_handle hh;
};

static const struct settings *settings;
static struct transfer *by_id, *queued[2 * TOP_PRIORITY + 1], *active;
static bool stopped;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct transfer_stats stats, shown;

struct transfer_stats transfers_stats(void)
{
    pthread_mutex_lock(&lock);
    struct transfer_stats copy = shown;
    pthread_mutex_unlock(&lock);
    return copy;
}

static void show_stats(void)
{
    pthread_mutex_lock(&lock);
    shown = stats;
    pthread_mutex_unlock(&lock);
}

static struct transfer *find(uint64_t id)
{
    struct transfer *transfer;
    HASH_FIND(hh, by_id, &id, sizeof id, transfer);
    return transfer;
}

static json_t *view(const struct transfer *transfer, bool brief)
{
    if (transfer->run && !transfer->last)
        run_report(transfer->run);
    json_t *record =
        transfer->record ? json_incref(transfer->record) : json_loads(transfer->text, 0, NULL);
    json_t *copy = brief ? record_brief(record) : json_deep_copy(record);
    json_decref(record);
    if (!transfer->record) {
        record_put_text(copy, "state", "queued");
        record_put_text(copy, "waiting", "its turn: max_running_transfers others are running");
    }
    return copy;
}

static void dismiss(struct waiter *waiter, const struct error *err)
{
    if (err)
        callback_error(waiter->callback, err);
    else
        callback_ok(waiter->callback, view(waiter->transfer, false));
    timer_cancel(control_loop(), &waiter->timer);
    DL_DELETE(waiter->transfer->waiters, waiter);
    free(waiter);
}

static void stop_waiting(void *waiter)
{
    dismiss(waiter, NULL);
}

static void forget(struct transfer *transfer)
{
    struct waiter *waiter, *after;
    DL_FOREACH_SAFE(transfer->waiters, waiter, after) {
        dismiss(waiter, NULL);
    }
    if (transfer->record)
        DL_DELETE(active, transfer);
    else
        DL_DELETE(queued[transfer->priority + TOP_PRIORITY], transfer);
    HASH_DELETE(hh, by_id, transfer);
    timer_cancel(control_loop(), &transfer->timer);
    run_free(transfer->run);
    json_decref(transfer->record);
    json_decref(transfer->last);
    free(transfer->text);
    free(transfer);
}

static void activate(struct transfer *transfer)
{
    DL_DELETE(queued[transfer->priority + TOP_PRIORITY], transfer);
    DL_APPEND(active, transfer);
    stats.queued--;
    stats.running++;
    transfer->record = json_loads(transfer->text, 0, NULL);
    transfer->record = transfer->record ? transfer->record : json_null();
}

static void count_end(const json_t *record)
{
    const json_t *error = json_array_get(json_object_get(record, "errors"), 0);
    stats.running--;
    stats.succeeded += record_is(record, "succeeded");
    stats.failed += record_is(record, "failed");
    stats.cancelled += record_is(record, "cancelled");
    stats.files_done += (uint64_t)int_at(record, "files_done");
    stats.bytes_done += (uint64_t)int_at(record, "bytes_done");
    show_stats();
    if (record_is(record, "failed"))
        log_warn("transfers", "%s failed: %.200s to %.200s: %s%s%s", text_at(record, "id"),
                 text_at(record, "source"), text_at(record, "destination"), text_at(error, "path"),
                 *text_at(error, "path") ? ": " : "", text_at(error, "detail"));
    else
        log_info("transfers", "%s %s: %.200s to %.200s", text_at(record, "id"),
                 text_at(record, "state"), text_at(record, "source"),
                 text_at(record, "destination"));
}

static void start_some(void);
static void save_end(void *arg);

static void end_saved(uint64_t id, json_t *result, const struct error *err)
{
    struct transfer *transfer = find(id);
    struct waiter *waiter, *after;
    (void)result;
    if (transfer && err) {
        record_put_text(transfer->record, "waiting", err->detail);
        DL_FOREACH_SAFE(transfer->waiters, waiter, after) {
            if (waiter->cancels)
                dismiss(waiter, err);
        }
        timer_set(control_loop(), &transfer->timer, SAVE_AGAIN_SECONDS, save_end, transfer);
    } else if (transfer) {
        json_object_update(transfer->record, transfer->last);
        count_end(transfer->record);
        events_publish("transfer", view(transfer, true));
        if ((transfer->run || transfer->resumes) && !bool_at(transfer->record, "dry_run"))
            run_release(transfer->run, transfer->record, transfer->sweeps);
        forget(transfer);
        start_some();
    }
}

static void save_end(void *arg)
{
    const struct transfer *transfer = arg;
    journal_call(ledger_save, json_deep_copy(transfer->last),
                 loop_callback(control_loop(), end_saved, transfer->id));
}

static void end(struct transfer *transfer, const char *state, const struct error *err)
{
    if (transfer->last)
        return;
    if (!transfer->record)
        activate(transfer);
    if (transfer->run) {
        run_report(transfer->run);
        run_halt(transfer->run);
    }
    timer_cancel(control_loop(), &transfer->timer);
    transfer->last = json_deep_copy(transfer->record);
    if (err)
        record_add_error(transfer->last, NULL, err);
    record_end(transfer->last, state);
    save_end(transfer);
}

static void miss_deadline(void *arg)
{
    struct transfer *transfer = arg;
    transfer->sweeps = true;
    end(transfer, "failed", &(struct error){STATUS_DEADLINE, "it did not end by its deadline"});
}

static void run_changed(void *owner, bool ended)
{
    struct transfer *transfer = owner;
    if (ended) {
        bool failed = false;
        size_t index;
        json_t *entry;
        json_array_foreach(json_object_get(transfer->record, "destinations"), index, entry) {
            failed |= !record_is(entry, "succeeded");
        }
        end(transfer, failed ? "failed" : "succeeded", NULL);
        return;
    }
    bool waited = transfer->waits;
    transfer->waits = *text_at(transfer->record, "waiting");
    if (transfer->waits && !waited)
        start_some();
    events_publish("transfer", record_brief(transfer->record));
    if (clock_now() - transfer->saved_at > CHECKPOINT_SECONDS) {
        transfer->saved_at = clock_now();
        journal_call(ledger_save, json_deep_copy(transfer->record), NO_CALLBACK);
    }
}

static void start(struct transfer *transfer, const json_t *facts)
{
    activate(transfer);
    record_put_text(transfer->record, "state", "running");
    if (record_time(transfer->record, "started_at") == 0)
        record_put(transfer->record, "started_at", json_time(clock_wall()));
    transfer->saved_at = clock_now();
    transfer->run = run_start(settings, transfer->record, json_deep_copy(facts), transfer->resumes,
                              run_changed, transfer);
    if (transfer->run)
        events_publish("transfer", record_brief(transfer->record));
    else
        end(transfer, "failed", &(struct error){STATUS_NO_MEMORY, "out of memory"});
}

/* So that a node that is drained or away holds up only its own transfers. */
static bool has_room_to_pass(void)
{
    int64_t moving = 0;
    for (const struct transfer *transfer = active; transfer; transfer = transfer->next)
        moving += !transfer->waits;
    return moving < settings->max_running_transfers &&
           stats.running < 2 * settings->max_running_transfers;
}

static bool pair_is_running(uint64_t pair)
{
    const struct transfer *transfer;
    DL_SEARCH_SCALAR(active, transfer, pair, pair);
    return transfer;
}

static void start_some(void)
{
    for (size_t level = COUNT_OF(queued); level--;)
        while (queued[level] && stats.running < settings->max_running_transfers)
            start(queued[level], NULL);
    bool room = stats.queued && has_room_to_pass();
    for (size_t level = COUNT_OF(queued); room && level--;) {
        for (struct transfer *transfer = queued[level], *after; room && transfer;
             transfer = after) {
            after = transfer->next;
            if (pair_is_running(transfer->pair))
                continue;
            start(transfer, NULL);
            room = has_room_to_pass();
        }
    }
    show_stats();
}

static uint64_t nodes_hash(const json_t *record, const char *end)
{
    const char *location = text_at(record, end);
    unsigned hash;
    HASH_VALUE(location, strcspn(location, ":"), hash);
    return hash;
}

bool queue_has_room(size_t more, struct error *err)
{
    if (stopped)
        return fail(err, STATUS_STOPPING, "the gateway is stopping");
    return (int64_t)(HASH_COUNT(by_id) + more) <= settings->max_queued_transfers ||
           fail(err, STATUS_LIMIT,
                "this gateway holds max_queued_transfers (%ld) unfinished transfers: wait, or "
                "cancel some",
                (long)settings->max_queued_transfers);
}

void queue_add(const json_t *record, const json_t *facts, bool resumes)
{
    struct transfer *transfer = stopped ? NULL : calloc(1, sizeof *transfer);
    char *text = transfer ? json_dumps(record, JSON_COMPACT) : NULL;
    if (!text) { /* it is in the journal, and runs after the next start */
        free(transfer);
        return;
    }
    *transfer = (struct transfer){.id = record_id(text_at(record, "id")),
                                  .pair = nodes_hash(record, "source") << 32 |
                                          nodes_hash(record, "destination"),
                                  .priority = (int)int_at(record, "priority"),
                                  .resumes = resumes,
                                  .text = text};
    HASH_ADD(hh, by_id, id, sizeof transfer->id, transfer);
    DL_APPEND(queued[transfer->priority + TOP_PRIORITY], transfer);
    stats.queued++;
    double deadline = record_time(record, "deadline");
    if (deadline != 0)
        timer_set(control_loop(), &transfer->timer, deadline - clock_wall(), miss_deadline,
                  transfer);
    if (!settings)
        return;
    if ((stats.queued == 1 && stats.running < settings->max_running_transfers) ||
        (has_room_to_pass() && !pair_is_running(transfer->pair)))
        start(transfer, facts);
    else
        events_publish("transfer", view(transfer, true));
    show_stats();
}

static struct waiter *await(const char *id, struct callback callback)
{
    struct transfer *transfer = find(record_id(id));
    struct waiter *waiter = transfer ? calloc(1, sizeof *waiter) : NULL;
    if (waiter) {
        *waiter = (struct waiter){.transfer = transfer, .callback = callback};
        DL_APPEND(transfer->waiters, waiter);
    } else {
        journal_call(ledger_get, json_pack("{ss}", "id", id), callback);
    }
    return waiter;
}

void queue_await(const char *id, double wait, struct callback callback)
{
    struct waiter *waiter = await(id, callback);
    if (waiter && wait > 0)
        timer_set(control_loop(), &waiter->timer, wait, stop_waiting, waiter);
    else if (waiter)
        dismiss(waiter, NULL);
}

void queue_cancel(const char *id, struct callback callback)
{
    struct waiter *waiter = await(id, callback);
    if (!waiter)
        return;
    waiter->cancels = true;
    waiter->transfer->sweeps = true;
    end(waiter->transfer, "cancelled", NULL);
}

json_t *queue_running_ids(void)
{
    json_t *ids = json_array();
    for (const struct transfer *transfer = active; transfer; transfer = transfer->next)
        json_array_append_new(ids, json_string(text_at(transfer->record, "id")));
    return ids;
}

void queue_refresh(json_t *page)
{
    size_t index;
    json_t *record;
    json_array_foreach(page, index, record) {
        const struct transfer *transfer = find(record_id(text_at(record, "id")));
        if (transfer)
            json_array_set_new(page, index, view(transfer, true));
    }
}

void queue_start(const struct settings *loaded)
{
    settings = loaded;
    start_some();
}

void queue_stop(void)
{
    stopped = true;
    while (by_id) {
        struct transfer *transfer = by_id;
        if (transfer->run && !transfer->last)
            journal_call(ledger_save, view(transfer, false), NO_CALLBACK);
        forget(transfer);
    }
}
