/* Starting and stopping, and the way from any thread to the control loop. */
#include "server/transfers/transfers.h"

#include "base/fields.h"
#include "server/journal/journal.h"
#include "server/lanes/streams.h"
#include "server/transfers/admission.h"
#include "server/transfers/ends.h"
#include "server/transfers/ledger.h"
#include "server/transfers/queue.h"
#include "server/transfers/record.h"

#include <stdlib.h>

enum {
    DISK_THREADS = 8
};

static const struct settings *settings;
static struct pool *disk;

void transfers_submit(json_t *request, const char *key, double wait, struct callback callback)
{
    loop_call(control_loop(), admit,
              json_pack("{so so* sf}", "request", request, "key", key ? json_bytes(key) : NULL,
                        "wait", wait),
              callback);
}

static void call(call_fn *fn, const char *id, double wait, struct callback callback)
{
    loop_call(control_loop(), fn, json_pack("{so sf}", "id", json_bytes(id), "wait", wait),
              callback);
}

static void get(json_t *args, struct callback callback)
{
    queue_await(text_at(args, "id"), number_at(args, "wait"), callback);
}

void transfers_get(const char *id, double wait, struct callback callback)
{
    call(get, id, wait, callback);
}

static void cancel(json_t *args, struct callback callback)
{
    queue_cancel(text_at(args, "id"), callback);
}

void transfers_cancel(const char *id, struct callback callback)
{
    call(cancel, id, 0, callback);
}

/* A journal job whose result needs more work on the loop: `then` gets {result, wait}. */
struct detour {
    call_fn *then;
    double wait;
    struct callback callback;
};

static void return_to_loop(void *arg, json_t *result, const struct error *err)
{
    struct detour *detour = arg;
    if (err)
        callback_error(detour->callback, err);
    else
        loop_call(control_loop(), detour->then,
                  json_pack("{so sf}", "result", result, "wait", detour->wait), detour->callback);
    free(detour);
}

static void via_journal(journal_fn *job, const json_t *args, call_fn *then,
                        struct callback callback)
{
    struct detour *detour = malloc(sizeof *detour);
    if (!detour) {
        callback_ok(callback, NULL);
        return;
    }
    *detour = (struct detour){then, number_at(args, "wait"), callback};
    journal_call(job, json_deep_copy(args), (struct callback){return_to_loop, detour});
}

static void reopened(json_t *args, struct callback callback)
{
    const json_t *record = json_object_get(args, "result");
    queue_add(record, NULL, true);
    queue_await(text_at(record, "id"), number_at(args, "wait"), callback);
}

static void retry(json_t *args, struct callback callback)
{
    struct error err;
    if (queue_has_room(1, &err))
        via_journal(ledger_reopen, args, reopened, callback);
    else
        callback_error(callback, &err);
}

void transfers_retry(const char *id, double wait, struct callback callback)
{
    call(retry, id, wait, callback);
}

static void listed(json_t *args, struct callback callback)
{
    json_t *page = json_object_get(args, "result");
    queue_refresh(json_object_get(page, "transfers"));
    callback_ok(callback, json_deep_copy(page));
}

static void list(json_t *filter, struct callback callback)
{
    record_put(filter, "running", queue_running_ids());
    via_journal(ledger_list, filter, listed, callback);
}

void transfers_list(json_t *filter, struct callback callback)
{
    loop_call(control_loop(), list, filter, callback);
}

static json_t *unfinished; /* a batch on its way to the loop, at start */

static void take_up_batch(void)
{
    size_t index;
    json_t *row;
    json_array_foreach(unfinished, index, row) {
        queue_add(json_object_get(row, "record"), NULL, true);
    }
}

static bool take_up_unfinished(struct error *err)
{
    for (json_int_t after = 0;;) {
        unfinished = journal_run(ledger_unfinished, json_pack("{sI}", "after", after), err);
        if (!unfinished)
            return false;
        size_t count = json_array_size(unfinished);
        after = int_at(json_array_get(unfinished, count - 1), "number");
        loop_run(control_loop(), take_up_batch);
        json_decref(unfinished);
        if (!count)
            return true;
    }
}

static void begin(void)
{
    inspect_start(settings, disk);
    legs_start(settings);
    intakes_start(settings, disk);
    queue_start(settings);
}

bool transfers_start(const struct settings *loaded, struct error *err)
{
    settings = loaded;
    if (!ledger_start(settings, err) || !(disk = pool_start("disk", DISK_THREADS, err)) ||
        !take_up_unfinished(err))
        return false;
    loop_run(control_loop(), begin);
    return true;
}

static void end(void)
{
    admissions_stop();
    queue_stop();
    legs_stop();
    intakes_stop();
}

void transfers_stop(void)
{
    loop_run(control_loop(), end);
    pool_stop(disk);
}
