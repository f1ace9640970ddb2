/* /v1/files, and the relay that its two streams share. */
#include "api/routes/file_streams.h"
#include "api/routes/routes.h"
#include "server/peers/peers.h"

#include <stdlib.h>
#include <string.h>

static void relay_free(struct job *job)
{
    struct relay *relay = (struct relay *)job;
    free(relay->front.bytes);
    free(relay->back.bytes);
    free(relay);
}

/* Closing a file can hang too, so it is left to the export's threads. */
static void relay_unref(void *arg)
{
    struct relay *relay = arg;
    if (--relay->references > 0)
        return;
    if (!relay->is_open) {
        relay_free(&relay->job.job);
        return;
    }
    relay->job.job = (struct job){.run = relay->close, .done = relay_free};
    exports_finish(&relay->job);
}

static void run_work(struct job *job)
{
    struct relay *relay = (struct relay *)job;
    relay->worked = relay->work(relay, &relay->work_err);
}

static void hand_back(struct export_job *job, const struct error *err)
{
    struct relay *relay = (struct relay *)job;
    struct request *request = relay->request;
    void (*then)(struct relay * relay) = relay->then;
    relay->failed = err || !relay->worked;
    if (relay->failed)
        relay->err = err ? *err : relay->work_err;
    relay->busy = false;
    if (then)
        then(relay);
    request_wake(request);
    request_unref(request);
}

static void end_work(struct job *job)
{
    relay_unref(job);
}

void *relay_new(struct request *request, size_t size, void (*close)(struct job *job))
{
    struct relay *relay = calloc(1, size);
    if (!relay) {
        reply_fail(request, STATUS_NO_MEMORY, "out of memory");
        return NULL;
    }
    relay->job.job = (struct job){.run = run_work, .done = end_work};
    relay->job.answer = hand_back;
    relay->request = request;
    relay->close = close;
    relay->references = 1;
    request_attach(request, relay, relay_unref);
    return relay;
}

bool relay_prepare(struct relay *relay, size_t block_size)
{
    if (block_size == BLOCK_BYTES && !request_hold(relay->request))
        return false;
    relay->front.bytes = malloc(block_size + 1);
    relay->back.bytes = malloc(block_size + 1);
    if (relay->front.bytes && relay->back.bytes)
        return true;
    reply_fail(relay->request, STATUS_NO_MEMORY, "out of memory");
    return false;
}

void relay_run(struct relay *relay, relay_work *work, void (*then)(struct relay *relay))
{
    struct block done = relay->back;
    bool first = !relay->work;
    relay->back = relay->front;
    relay->front = done;
    relay->busy = true;
    relay->work = work;
    relay->then = then;
    relay->references++;
    request_ref(relay->request);
    if (first)
        exports_submit(relay->export, &relay->job);
    else
        exports_continue(&relay->job);
}

static const char *node_of(const struct request *request)
{
    const char *node = request_query(request, "node");
    return node && *node ? node : peers_self();
}

static void get_exports(struct request *request)
{
    struct actor actor;
    struct error err;
    if (request_actor(request, request_query(request, "user"), &actor, &err))
        files_list_exports(node_of(request), &actor, reply_callback(request));
    else
        reply_error(request, &err);
}

static void get_file(struct request *request)
{
    struct file_address address;
    struct error err;
    int64_t limit = DEFAULT_LISTING;
    bool list = false;
    if (!query_int(request, "limit", 1, LONGEST_LISTING, &limit) ||
        !query_bool(request, "list", &list))
        return;
    /* No file's bytes pass between gateways over HTTP; a relayed request has no connection. */
    list |= request_query(request, "node") || !request_connection(request);
    reply_header(request, "Cache-Control", "private, no-cache");
    list |= !strcmp(request_param(request, 0), ABSOLUTE_PATH);
    if (!request_actor(request, request_query(request, "user"), &address.actor, &err) ||
        !file_address_set(&address, request_param(request, 0), request_param(request, 1), &err))
        reply_error(request, &err);
    else if (list)
        files_list(node_of(request), &address, request_query(request, "cursor"), limit,
                   reply_callback(request));
    else
        download_start(request, &address, limit);
}

const struct route file_routes[] = {
    {"GET", "/v1/files", ACCESS_READ, .handle = get_exports, .query = "node|user",
     .for_users = true},
    {"GET", "/v1/files/{export}/{path...}", ACCESS_READ, .handle = get_file,
     .query = "node|list|limit|cursor|user", .for_users = true},
    {"PUT", "/v1/files/{export}/{path...}", ACCESS_WRITE, .handle = upload_finish,
     .query = "mode|user", .for_users = true, .upload = &file_upload},
    {0},
};
