#include "server/transfers/driver/queue.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/hash.h"
#include "base/log.h"
#include "server/control/control.h"
#include "server/events/events.h"
#include "server/transfers/driver/run.h"
#include "server/transfers/driver/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define CHECKPOINT_SECONDS 5.0
#define SAVE_AGAIN_SECONDS 0.5

struct waiter {
    struct entry *entry;
    struct callback callback;
    bool cancels;
    struct timer timer;
    struct waiter *prev, *next;
};

/* A transfer in the queue. It is in `active` while its state is RUNNING, and else in `queued`. */
struct entry {
    struct driver *driver;
    struct transfer transfer;
    uint64_t pair; /* a hash of the nodes of its two ends */
    bool resumes, waits, overdue;
    struct run *run;
    enum state outcome;    /* SUCCEEDED or FAILED, once it has come to that by itself */
    struct transfer *last; /* its end, which takes effect only when the journal has it */
    double saved_at;
    struct awaited journal;
    struct timer timer; /* its deadline, or the next try at saving its end */
    struct waiter *waiters;
    struct entry *prev, *next;
    UT_hash_handle hh;
};

struct transfer_stats driver_stats(struct driver *driver)
{
    pthread_mutex_lock(&driver->lock);
    struct transfer_stats stats = driver->shown;
    pthread_mutex_unlock(&driver->lock);
    return stats;
}

static void show_stats(struct driver *driver)
{
    pthread_mutex_lock(&driver->lock);
    driver->shown = driver->stats;
    pthread_mutex_unlock(&driver->lock);
}

static struct entry *find(const struct driver *driver, const char *text)
{
    struct entry *entry;
    bool valid = strlen(text) == 16 && strspn(text, "0123456789abcdefABCDEF") == 16;
    uint64_t id = valid ? strtoull(text, NULL, 16) : 0;
    HASH_FIND(hh, driver->by_id, &id, sizeof id, entry);
    return entry;
}

static struct entry **list_of(const struct entry *entry)
{
    return entry->transfer.state == QUEUED
               ? &entry->driver->queued[entry->transfer.spec.priority + TOP_PRIORITY]
               : &entry->driver->active;
}

static json_t *view(const struct entry *entry, bool brief)
{
    if (entry->run && !entry->outcome)
        run_report(entry->run);
    struct transfer shown = entry->transfer;
    if (shown.state == QUEUED)
        shown.waiting = "its turn: max_running_transfers others are running";
    return brief ? transfer_encode_brief(&shown) : codec_encode(&transfer_codec, &shown);
}

static void dismiss(struct waiter *waiter, const struct error *err)
{
    if (err)
        callback_error(waiter->callback, err);
    else
        callback_ok(waiter->callback, view(waiter->entry, false));
    timer_cancel(control_loop(), &waiter->timer);
    DL_DELETE(waiter->entry->waiters, waiter);
    free(waiter);
}

static void stop_waiting(void *waiter)
{
    dismiss(waiter, NULL);
}

static void drop_last(struct entry *entry)
{
    if (entry->last)
        codec_clear(&transfer_codec, entry->last);
    free(entry->last);
    entry->last = NULL;
}

/* Takes it out of its list and stops its run, so that only its waiters are left. */
static void unlink_entry(struct entry *entry)
{
    struct driver *driver = entry->driver;
    *(entry->transfer.state == QUEUED ? &driver->stats.queued : &driver->stats.running) -= 1;
    DL_DELETE(*list_of(entry), entry);
    HASH_DELETE(hh, driver->by_id, entry);
    timer_cancel(control_loop(), &entry->timer);
    await_cancel(&entry->journal);
    run_free(entry->run);
    entry->run = NULL;
}

static void free_entry(struct entry *entry)
{
    struct waiter *waiter, *after;
    DL_FOREACH_SAFE(entry->waiters, waiter, after) {
        dismiss(waiter, NULL);
    }
    drop_last(entry);
    codec_clear(&transfer_codec, &entry->transfer);
    free(entry);
}

static void activate(struct entry *entry)
{
    DL_DELETE(*list_of(entry), entry);
    state_move(&entry->transfer.state, RUNNING);
    DL_APPEND(*list_of(entry), entry);
    entry->driver->stats.queued--;
    entry->driver->stats.running++;
}

static void count_end(struct driver *driver, const struct transfer *transfer)
{
    const struct spec *spec = &transfer->spec;
    const struct note *error = transfer->errors.count ? transfer->errors.items : &(struct note){0};
    driver->stats.succeeded += transfer->state == SUCCEEDED;
    driver->stats.failed += transfer->state == FAILED;
    driver->stats.cancelled += transfer->state == CANCELLED;
    driver->stats.files_done += (uint64_t)transfer->done.files;
    driver->stats.bytes_done += (uint64_t)transfer->done.bytes;
    show_stats(driver);
    if (transfer->state == FAILED)
        log_warn("transfers", "%016" PRIx64 " failed: %.200s to %.200s: %s%s%s", transfer->id,
                 spec->source, spec->destination, error->path ? error->path : "",
                 error->path ? ": " : "", error->cause.detail ? error->cause.detail : "");
    else
        log_info("transfers", "%016" PRIx64 " %s: %.200s to %.200s", transfer->id,
                 state_name(transfer->state), spec->source, spec->destination);
}

static void start_some(struct driver *driver);
static void save_end(void *arg);

/* A cancel that the journal refuses is refused too. Any other end is saved again until it holds. */
static void end_not_saved(struct entry *entry, const struct error *err)
{
    struct waiter *waiter, *after;
    drop_last(entry);
    DL_FOREACH_SAFE(entry->waiters, waiter, after) {
        if (waiter->cancels)
            dismiss(waiter, err);
    }
    if (entry->outcome) {
        string_set(&entry->transfer.waiting, err->detail);
        timer_set(control_loop(), &entry->timer, SAVE_AGAIN_SECONDS, save_end, entry);
    }
}

static void end_saved(void *arg, json_t *result, const struct error *err)
{
    struct entry *entry = arg;
    struct driver *driver = entry->driver;
    (void)result;
    if (err) {
        end_not_saved(entry, err);
    } else {
        uint64_t run = entry->run ? entry->run->id : 0;
        unlink_entry(entry);
        struct transfer before = entry->transfer;
        entry->transfer = *entry->last;
        *entry->last = before;
        count_end(driver, &entry->transfer);
        events_publish("transfer", view(entry, true));
        if ((run || entry->resumes) && !entry->transfer.spec.options.dry_run)
            releases_send(&driver->releases, &entry->transfer, run,
                          entry->overdue || entry->transfer.state == CANCELLED);
        free_entry(entry);
    }
    start_some(driver);
}

static void save_end(void *arg)
{
    struct entry *entry = arg;
    struct error err;
    if (entry->last)
        return;
    if (entry->run && !entry->outcome)
        run_report(entry->run);
    entry->last = malloc(sizeof *entry->last);
    if (!(entry->last || fail_memory(&err)) ||
        !codec_copy(&transfer_codec, entry->last, &entry->transfer, &err)) {
        end_not_saved(entry, &err);
        return;
    }
    transfer_end(entry->last, entry->outcome ? entry->outcome : CANCELLED);
    store_save(entry->last, entry->driver->settings->history_limit,
               loop_await(control_loop(), &entry->journal, end_saved, entry));
}

static void finish(struct entry *entry, enum state outcome, const struct error *err)
{
    if (entry->transfer.state == QUEUED)
        activate(entry);
    if (entry->run) {
        run_report(entry->run);
        run_halt(entry->run);
    }
    if (err)
        notes_add(&entry->transfer.errors, NULL, NULL, err);
    timer_cancel(control_loop(), &entry->timer);
    entry->outcome = outcome;
    save_end(entry);
}

static void miss_deadline(void *arg)
{
    struct entry *entry = arg;
    entry->overdue = true;
    finish(entry, FAILED, &(struct error){STATUS_DEADLINE, "it did not end by its deadline"});
}

static void run_changed(void *owner, enum state state)
{
    struct entry *entry = owner;
    if (state != RUNNING) {
        finish(entry, state, NULL);
        return;
    }
    bool waited = entry->waits;
    entry->waits = entry->transfer.waiting;
    if (entry->waits && !waited)
        start_some(entry->driver);
    events_publish("transfer", transfer_encode_brief(&entry->transfer));
    if (!entry->last && clock_now() - entry->saved_at > CHECKPOINT_SECONDS) {
        entry->saved_at = clock_now();
        store_save(&entry->transfer, entry->driver->settings->history_limit, NO_CALLBACK);
    }
}

static void start(struct entry *entry, struct first_looks *looks)
{
    struct error err;
    activate(entry);
    if (entry->transfer.started_at == 0)
        entry->transfer.started_at = clock_wall();
    entry->saved_at = clock_now();
    entry->run = run_start(entry->driver->settings, &entry->transfer, looks, entry->resumes,
                           run_changed, entry, &err);
    if (entry->run)
        events_publish("transfer", transfer_encode_brief(&entry->transfer));
    else
        finish(entry, FAILED, &err);
}

/* Transfers that wait do not count, so a node that is drained or away holds up only its own. */
static bool has_room_to_pass(const struct driver *driver)
{
    int64_t moving = 0, most = driver->settings->max_running_transfers;
    for (const struct entry *entry = driver->active; entry; entry = entry->next)
        moving += !entry->waits;
    return moving < most && driver->stats.running < 2 * most;
}

static bool pair_is_running(const struct entry *entry)
{
    const struct entry *other;
    DL_SEARCH_SCALAR(entry->driver->active, other, pair, entry->pair);
    return other;
}

static void start_some(struct driver *driver)
{
    bool room = has_room_to_pass(driver);
    for (size_t level = COUNT_OF(driver->queued); room && level--;) {
        for (struct entry *entry = driver->queued[level], *after; room && entry; entry = after) {
            after = entry->next;
            bool passes = driver->stats.running >= driver->settings->max_running_transfers;
            if (entry->last || (passes && pair_is_running(entry)))
                continue;
            start(entry, NULL);
            room = has_room_to_pass(driver);
        }
    }
    show_stats(driver);
}

static uint64_t nodes_hash(const char *location)
{
    unsigned hash;
    HASH_VALUE(location, strcspn(location, ":"), hash);
    return hash;
}

bool queue_has_room(const struct driver *driver, struct error *err)
{
    int64_t most = driver->settings->max_queued_transfers;
    if (driver->phase == DRIVER_STOPPED)
        return fail(err, STATUS_STOPPING, "the gateway is stopping");
    return (int64_t)(HASH_COUNT(driver->by_id) + driver->promised) < most ||
           fail(err, STATUS_LIMIT,
                "this gateway holds max_queued_transfers (%ld) unfinished transfers: wait, or "
                "cancel some",
                (long)most);
}

static void arm_deadline(struct entry *entry)
{
    if (entry->transfer.spec.deadline != 0)
        timer_set(control_loop(), &entry->timer, entry->transfer.spec.deadline - clock_wall(),
                  miss_deadline, entry);
}

/* Without memory it stays in the journal, and runs after the next start. */
void queue_add(struct driver *driver, struct transfer *transfer, struct first_looks *looks,
               bool resumes)
{
    struct entry *entry = malloc(sizeof *entry);
    if (entry) {
        *entry = (struct entry){driver, *transfer, .resumes = resumes,
                                .pair = nodes_hash(transfer->spec.source) << 32 |
                                        nodes_hash(transfer->spec.destination)};
        HASH_ADD(hh, driver->by_id, transfer.id, sizeof transfer->id, entry);
    }
    if (!entry || !hash_added(entry->hh)) {
        free(entry);
        codec_clear(&transfer_codec, transfer);
        return;
    }
    codec_init(&transfer_codec, transfer);
    state_move(&entry->transfer.state, QUEUED);
    DL_APPEND(*list_of(entry), entry);
    driver->stats.queued++;
    if (driver->phase == DRIVER_LOADING)
        return;
    arm_deadline(entry);
    if ((driver->stats.queued == 1 &&
         driver->stats.running < driver->settings->max_running_transfers) ||
        (has_room_to_pass(driver) && !pair_is_running(entry)))
        start(entry, looks);
    else
        events_publish("transfer", view(entry, true));
    show_stats(driver);
}

static struct waiter *await(const struct driver *driver, const char *id, struct callback callback)
{
    struct entry *entry = find(driver, id);
    struct waiter *waiter = entry ? malloc(sizeof *waiter) : NULL;
    if (waiter) {
        *waiter = (struct waiter){.entry = entry, .callback = callback};
        DL_APPEND(entry->waiters, waiter);
    } else if (entry) {
        callback_ok(callback, NULL);
    } else {
        store_get(id, callback);
    }
    return waiter;
}

void queue_await(struct driver *driver, const char *id, double wait, struct callback callback)
{
    struct waiter *waiter = await(driver, id, callback);
    if (waiter && wait > 0)
        timer_set(control_loop(), &waiter->timer, wait, stop_waiting, waiter);
    else if (waiter)
        dismiss(waiter, NULL);
}

void queue_cancel(struct driver *driver, const char *id, struct callback callback)
{
    struct waiter *waiter = await(driver, id, callback);
    if (!waiter)
        return;
    waiter->cancels = true;
    save_end(waiter->entry);
}

json_t *queue_running_ids(const struct driver *driver)
{
    json_t *ids = json_array();
    for (const struct entry *entry = driver->active; entry; entry = entry->next)
        json_array_append_new(ids, json_sprintf("%016" PRIx64, entry->transfer.id));
    return ids;
}

void queue_refresh(const struct driver *driver, json_t *page)
{
    for (size_t i = 0; i < json_array_size(page); i++) {
        const struct entry *entry = find(driver, text_at(json_array_get(page, i), "id"));
        if (entry)
            json_array_set_new(page, i, view(entry, true));
    }
}

static void take_up(void *driver, struct transfer *transfer)
{
    queue_add(driver, transfer, NULL, true);
}

bool driver_load(struct driver *driver, const struct settings *settings, struct error *err)
{
    *driver = (struct driver){settings, .lock = PTHREAD_MUTEX_INITIALIZER};
    return store_load(take_up, driver, err) && releases_open(&driver->releases, settings, err);
}

void driver_start(struct driver *driver)
{
    driver->phase = DRIVER_RUNNING;
    releases_start(&driver->releases);
    for (struct entry *entry = driver->by_id; entry; entry = entry->hh.next)
        arm_deadline(entry);
    start_some(driver);
}

void queue_stop(struct driver *driver)
{
    driver->phase = DRIVER_STOPPED;
    releases_stop(&driver->releases);
    while (driver->by_id) {
        struct entry *entry = driver->by_id;
        if (entry->run && !entry->last && !entry->outcome) {
            run_report(entry->run);
            store_save(&entry->transfer, driver->settings->history_limit, NO_CALLBACK);
        }
        unlink_entry(entry);
        free_entry(entry);
    }
}
