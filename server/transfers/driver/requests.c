#include "server/transfers/driver/requests.h"

#include "base/clock.h"
#include "server/control/control.h"
#include "server/transfers/driver/changes.h"
#include "server/transfers/driver/queue.h"
#include "server/transfers/driver/run.h"
#include "server/transfers/driver/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

void *user_request_new(struct driver *driver, size_t size, struct asking asking)
{
    struct user_request *request = calloc(1, size);
    if (request)
        *request = (struct user_request){.driver = driver,
                                         .actor = asking.actor,
                                         .callback = asking.callback,
                                         .wait_until = clock_now() + asking.wait};
    else
        callback_ok(asking.callback, NULL);
    return request;
}

static void request_free(struct user_request *request)
{
    if (request->prev)
        DL_DELETE(request->driver->requests, request);
    await_cancel(&request->journal);
    if (request->release)
        request->release(request);
    free(request->filter.source);
    free(request->filter.destination);
    free(request);
}

void user_request_fail(struct user_request *request, const struct error *err)
{
    callback_error(request->callback, err);
    request_free(request);
}

void user_request_follow(struct user_request *request)
{
    queue_await(request->driver, request->id, actor_sees(&request->actor),
                request->wait_until - clock_now(), request->callback);
    request_free(request);
}

static void arrive(struct loop_task *task)
{
    struct user_request *request = (struct user_request *)task;
    DL_APPEND(request->driver->requests, request);
    request->serve(request);
}

void user_request_post(struct user_request *request, void (*serve)(struct user_request *request))
{
    request->task.run = arrive;
    request->serve = serve;
    if (!loop_post(control_loop(), &request->task))
        user_request_fail(request, &(struct error){STATUS_STOPPING, "the gateway is stopping"});
}

static void post_about(struct driver *driver, const char *id, struct asking asking,
                       void (*serve)(struct user_request *request))
{
    struct user_request *request = user_request_new(driver, sizeof *request, asking);
    if (request) {
        COPY_TEXT(request->id, id);
        user_request_post(request, serve);
    }
}

void driver_get(struct driver *driver, const char *id, struct asking asking)
{
    post_about(driver, id, asking, user_request_follow);
}

static void cancel(struct user_request *request)
{
    queue_cancel(request->driver, request->id, actor_sees(&request->actor), request->callback);
    request_free(request);
}

void driver_cancel(struct driver *driver, const char *id, struct asking asking)
{
    post_about(driver, id, asking, cancel);
}

static void reopened(void *arg, json_t *stored, const struct error *err)
{
    struct user_request *request = arg;
    struct transfer transfer;
    struct error why;
    if (!err && store_decode(stored, &transfer, &why)) {
        /* A retry after its job has ended belongs to no job. */
        if (!job_goes_on(&transfer.spec.actor, &why))
            *transfer.spec.actor.job = '\0';
        run_keep_staged(&transfer);
        queue_add(request->driver, &transfer, NULL, RESUMED);
        user_request_follow(request);
    } else {
        user_request_fail(request, err ? err : &why);
    }
}

static void retry(struct user_request *request)
{
    struct error err;
    if (queue_has_room(request->driver, &request->actor, &err))
        store_reopen(request->id, actor_sees(&request->actor),
                     loop_await(control_loop(), &request->journal, reopened, request));
    else
        user_request_fail(request, &err);
}

void driver_retry(struct driver *driver, const char *id, struct asking asking)
{
    post_about(driver, id, asking, retry);
}

static void changes_paged(void *arg, json_t *page, const struct error *err)
{
    struct user_request *request = arg;
    json_t *reply = err ? NULL : json_deep_copy(page);
    json_object_set_new(reply, "cut", json_boolean(request->changes_cut));
    if (err)
        callback_error(request->callback, err);
    else
        callback_ok(request->callback, reply);
    request_free(request);
}

static void changes_allowed(void *arg, json_t *shown, const struct error *err)
{
    struct user_request *request = arg;
    struct transfer transfer;
    struct error why;
    if (err || !codec_decode(&transfer_codec, shown, &transfer, &why)) {
        user_request_fail(request, err ? err : &why);
        return;
    }
    request->changes_cut = transfer.changes_cut;
    snprintf(request->id, sizeof request->id, "%016" PRIx64, transfer.id);
    if (transfer_allows(&transfer, actor_sees(&request->actor), "list its changes", &why))
        changes_page(request->id, request->filter.before, request->filter.limit,
                     loop_await(control_loop(), &request->journal, changes_paged, request));
    else
        user_request_fail(request, &why);
    transfer_clear(&transfer);
}

static void list_changes(struct user_request *request)
{
    queue_await(request->driver, request->id, actor_sees(&request->actor), 0,
                loop_await(control_loop(), &request->journal, changes_allowed, request));
}

void driver_changes(struct driver *driver, const char *id, int64_t cursor, int64_t limit,
                    struct asking asking)
{
    struct user_request *request = user_request_new(driver, sizeof *request, asking);
    if (!request)
        return;
    COPY_TEXT(request->id, id);
    request->filter = (struct transfer_filter){.limit = limit, .before = cursor};
    user_request_post(request, list_changes);
}

static void listed(void *arg, json_t *page, const struct error *err)
{
    struct user_request *request = arg;
    if (err) {
        user_request_fail(request, err);
        return;
    }
    queue_refresh(request->driver, json_object_get(page, "transfers"));
    callback_ok(request->callback, json_deep_copy(page));
    request_free(request);
}

static void list(struct user_request *request)
{
    store_list(&request->filter, actor_sees(&request->actor), queue_running_ids(request->driver),
               loop_await(control_loop(), &request->journal, listed, request));
}

void driver_list(struct driver *driver, struct transfer_filter filter, struct asking asking)
{
    struct user_request *request = user_request_new(driver, sizeof *request, asking);
    if (!request) {
        free(filter.source);
        free(filter.destination);
        return;
    }
    request->filter = filter;
    user_request_post(request, list);
}

void driver_stop(struct driver *driver)
{
    struct user_request *request, *after;
    DL_FOREACH_SAFE(driver->requests, request, after)
        user_request_fail(request,
                          &(struct error){STATUS_STOPPING,
                                          "the gateway is stopping, and may or may not have "
                                          "kept the transfer: see its list after the restart"});
    queue_stop(driver);
}
