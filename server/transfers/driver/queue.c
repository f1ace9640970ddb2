#include "server/transfers/driver/queue.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/hash.h"
#include "base/log.h"
#include "server/control/control.h"
#include "server/events/events.h"
#include "server/transfers/driver/changes.h"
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

/* The unfinished transfers of one user, or of those that have none. */
struct owner {
    char user[NAME_SIZE];
    struct entry *queued[2 * TOP_PRIORITY + 1];
    unsigned count, running;
    uint64_t turn; /* in which the last one started */
    struct owner *prev, *next;
};

/* A transfer in the queue. It is in `active` while it is RUNNING, and else in its owner's `queued`.
 */
struct entry {
    struct driver *driver;
    struct owner *owner;
    struct transfer transfer;
    uint64_t pair; /* a hash of the nodes of its two ends */
    bool resumes, waits, overdue;
    bool unsynced; /* a power cut could still lose it, so no client may be told of it */
    struct run *run;
    enum state outcome;    /* its last state, once it has come to that unasked */
    struct transfer *last; /* a copy in its last state, which replaces it once that is saved */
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
               ? &entry->owner->queued[entry->transfer.spec.priority + TOP_PRIORITY]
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

static void publish(struct entry *entry);

static void synced(void *arg, json_t *result, const struct error *err)
{
    struct entry *entry = arg;
    (void)result;
    entry->unsynced = err;
    if (!err)
        publish(entry);
}

static void publish(struct entry *entry)
{
    if (!entry->unsynced)
        events_publish_private("transfer", entry->owner->user, view(entry, true));
    else if (!entry->journal.fn)
        store_sync(entry->transfer.id, json_null(),
                   loop_await(control_loop(), &entry->journal, synced, entry));
}

static void dismiss(struct waiter *waiter, const struct error *err)
{
    if (err)
        callback_error(waiter->callback, err);
    else if (waiter->entry->unsynced)
        store_sync(waiter->entry->transfer.id, view(waiter->entry, false), waiter->callback);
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
        transfer_clear(entry->last);
    free(entry->last);
    entry->last = NULL;
}

/* Takes it out of its list and stops its run, so that only its waiters are left. */
static void unlink_entry(struct entry *entry)
{
    struct driver *driver = entry->driver;
    *(entry->transfer.state == QUEUED ? &driver->stats.queued : &driver->stats.running) -= 1;
    entry->owner->running -= entry->transfer.state != QUEUED;
    struct entry **list = list_of(entry);
    DL_DELETE(*list, entry);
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
    transfer_clear(&entry->transfer);
    if (!--entry->owner->count) {
        DL_DELETE(entry->driver->owners, entry->owner);
        free(entry->owner);
    }
    free(entry);
}

static void activate(struct entry *entry)
{
    struct entry **queued = list_of(entry);
    DL_DELETE(*queued, entry); /* NOLINT(clang-analyzer-core.NullDereference): it is in the list */
    state_move(&entry->transfer.state, RUNNING);
    DL_APPEND(*list_of(entry), entry);
    entry->driver->stats.queued--;
    entry->driver->stats.running++;
    entry->owner->running++;
    entry->owner->turn = ++entry->driver->turns;
}

static const char *source_shown(const struct spec *spec)
{
    return spec->source ? spec->source : "a remove";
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
                 source_shown(spec), spec->destination, error->path ? error->path : "",
                 error->path ? ": " : "", error->cause.detail ? error->cause.detail : "");
    else
        log_info("transfers", "%016" PRIx64 " %s: %.200s to %.200s", transfer->id,
                 state_name(transfer->state), source_shown(spec), spec->destination);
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
        if (entry->unsynced)
            synced(entry, NULL, NULL); /* for the event of its start */
        unlink_entry(entry);
        struct transfer before = entry->transfer;
        entry->transfer = *entry->last;
        *entry->last = before;
        count_end(driver, &entry->transfer);
        publish(entry);
        if ((run || entry->resumes) && options_write(&entry->transfer.spec.options))
            run_release(driver->settings, &entry->transfer, run,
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
    publish(entry);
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
    if (!entry->run)
        finish(entry, FAILED, &err);
    else if (!entry->unsynced) /* that one mostly ends before the run's first report */
        publish(entry);
}

static bool pair_is_running(const struct entry *entry)
{
    const struct entry *other;
    DL_SEARCH_SCALAR(entry->driver->active, other, pair, entry->pair);
    return other;
}

/* Which of an owner's queued transfers may start now. */
enum startable {
    START_NONE,
    START_JOBS,
    START_OTHER_PAIRS, /* and those of jobs */
    START_ANY
};

/*
 * Past max_running_transfers, a transfer still starts if its owner has none running. While running
 * ones wait, for a drained node say, so does one between other nodes, up to twice the limit. A
 * job's own has places beyond that, since the others may be waiting for that very job.
 */
static enum startable startable_of(const struct driver *driver, const struct owner *owner)
{
    int64_t moving = 0, running = driver->stats.running,
            most = driver->settings->max_running_transfers;
    if (running < most)
        return START_ANY;
    for (const struct entry *entry = driver->active; entry; entry = entry->next)
        moving += !entry->waits;
    if (!owner->running && moving < 2 * most)
        return START_ANY;
    if (moving >= most || running >= 3 * most)
        return START_NONE;
    return running < 2 * most ? START_OTHER_PAIRS : START_JOBS;
}

static bool fits(const struct entry *entry, enum startable which)
{
    return which && !entry->last &&
           (which == START_ANY || *entry->transfer.spec.actor.job ||
            (which == START_OTHER_PAIRS && !pair_is_running(entry)));
}

static struct entry *next_of(const struct driver *driver, const struct owner *owner)
{
    enum startable which = owner->count > owner->running ? startable_of(driver, owner) : START_NONE;
    for (size_t level = COUNT_OF(owner->queued); which && level--;)
        for (struct entry *entry = owner->queued[level]; entry; entry = entry->next)
            if (fits(entry, which))
                return entry;
    return NULL;
}

static bool goes_before(const struct entry *one, const struct entry *other)
{
    if (one->transfer.spec.priority != other->transfer.spec.priority)
        return one->transfer.spec.priority > other->transfer.spec.priority;
    if (one->owner->running != other->owner->running)
        return one->owner->running < other->owner->running;
    return one->owner->turn < other->owner->turn;
}

static void start_some(struct driver *driver)
{
    for (;;) {
        struct entry *first = NULL;
        for (const struct owner *owner = driver->owners; owner; owner = owner->next) {
            struct entry *next = next_of(driver, owner);
            first = next && (!first || goes_before(next, first)) ? next : first;
        }
        if (!first)
            break;
        start(first, NULL);
    }
    show_stats(driver);
}

static struct owner *find_owner(const struct driver *driver, const char *user)
{
    struct owner *owner = driver->owners;
    while (owner && strcmp(owner->user, user))
        owner = owner->next;
    return owner;
}

static uint64_t nodes_hash(const char *location)
{
    unsigned hash;
    HASH_VALUE(location, strcspn(location, ":"), hash);
    return hash;
}

bool queue_has_room(const struct driver *driver, const struct actor *actor, struct error *err)
{
    const struct owner *owner = find_owner(driver, actor->user);
    int64_t most = driver->settings->max_queued_transfers;
    if (driver->phase == DRIVER_STOPPED)
        return fail(err, STATUS_STOPPING, "the gateway is stopping");
    int64_t left = most - (int64_t)(HASH_COUNT(driver->by_id) + driver->promised);
    /* A user may hold only as many as are left, so the others always find room. */
    if (left > 0 && actor->rights == RIGHTS_USER && owner && owner->count >= left)
        return fail(err, STATUS_LIMIT,
                    "you have %u unfinished transfers here, which is your share of "
                    "max_queued_transfers: wait, or cancel some",
                    owner->count);
    return left > 0 ||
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
               enum arrival arrival)
{
    struct owner *owner = find_owner(driver, transfer->spec.actor.user);
    owner = owner ? owner : calloc(1, sizeof *owner);
    struct entry *entry = owner ? malloc(sizeof *entry) : NULL;
    if (entry) {
        *entry = (struct entry){driver,
                                owner,
                                *transfer,
                                .resumes = arrival == RESUMED,
                                .unsynced = arrival == NEW_UNSYNCED,
                                .pair = nodes_hash(source_shown(&transfer->spec)) << 32 |
                                        nodes_hash(transfer->spec.destination)};
        HASH_ADD(hh, driver->by_id, transfer.id, sizeof transfer->id, entry);
    }
    if (!entry || !hash_added(entry->hh)) {
        free(entry);
        if (owner && !owner->count)
            free(owner);
        transfer_clear(transfer);
        return;
    }
    if (!owner->count++) {
        COPY_TEXT(owner->user, transfer->spec.actor.user);
        DL_APPEND(driver->owners, owner);
    }
    codec_init(&transfer_codec, transfer);
    state_move(&entry->transfer.state, QUEUED);
    DL_APPEND(*list_of(entry), entry);
    driver->stats.queued++;
    if (driver->phase == DRIVER_LOADING)
        return;
    arm_deadline(entry);
    struct error why;
    if (!job_goes_on(&entry->transfer.spec.actor, &why))
        finish(entry, CANCELLED, &why);
    else if (fits(entry, startable_of(driver, owner)))
        start(entry, looks);
    else
        publish(entry);
    show_stats(driver);
}

static struct waiter *await(const struct driver *driver, const char *id, const char *viewer,
                            struct callback callback)
{
    struct entry *entry = find(driver, id);
    if (entry && *viewer && strcmp(viewer, entry->owner->user))
        entry = NULL;
    struct waiter *waiter = entry ? malloc(sizeof *waiter) : NULL;
    if (waiter) {
        *waiter = (struct waiter){.entry = entry, .callback = callback};
        DL_APPEND(entry->waiters, waiter);
    } else if (entry) {
        callback_ok(callback, NULL);
    } else {
        store_get(id, viewer, callback);
    }
    return waiter;
}

void queue_await(struct driver *driver, const char *id, const char *viewer, double wait,
                 struct callback callback)
{
    struct waiter *waiter = await(driver, id, viewer, callback);
    if (waiter && wait > 0)
        timer_set(control_loop(), &waiter->timer, wait, stop_waiting, waiter);
    else if (waiter)
        dismiss(waiter, NULL);
}

void queue_cancel(struct driver *driver, const char *id, const char *viewer,
                  struct callback callback)
{
    struct waiter *waiter = await(driver, id, viewer, callback);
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
    queue_add(driver, transfer, NULL, RESUMED);
}

bool driver_load(struct driver *driver, const struct settings *settings, struct error *err)
{
    *driver = (struct driver){settings, .lock = PTHREAD_MUTEX_INITIALIZER};
    return store_load(take_up, driver, err) && changes_open(err);
}

static void end_with_jobs(void *arg, bool begun)
{
    const struct driver *driver = arg;
    struct error why;
    (void)begun;
    for (struct entry *entry = driver->by_id; entry; entry = entry->hh.next)
        if (!entry->outcome && !job_goes_on(&entry->transfer.spec.actor, &why))
            finish(entry, CANCELLED, &why);
}

void driver_start(struct driver *driver)
{
    driver->phase = DRIVER_RUNNING;
    driver->jobs_listener = (struct jobs_listener){end_with_jobs, driver, NULL};
    jobs_listen(&driver->jobs_listener);
    for (struct entry *entry = driver->by_id; entry; entry = entry->hh.next)
        arm_deadline(entry);
    end_with_jobs(driver, false);
    start_some(driver);
}

void queue_stop(struct driver *driver)
{
    driver->phase = DRIVER_STOPPED;
    struct entry *entry, *after;
    HASH_ITER(hh, driver->by_id, entry, after) {
        if (entry->run && !entry->last && !entry->outcome) {
            run_report(entry->run);
            store_save(&entry->transfer, driver->settings->history_limit, NO_CALLBACK);
        }
        unlink_entry(entry);
        free_entry(entry);
    }
}
