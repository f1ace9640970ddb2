/* libmicrohttpd's daemon, and the steps of a request through its callbacks. */
#include "api/api.h"
#include "api/exchange.h"
#include "api/routes.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    CONNECTION_MEMORY = 128 << 10
};

static const struct settings *settings;
static struct listener listener = {.fd = -1};
static struct MHD_Daemon *daemon_;
static atomic_bool serving;
static atomic_int callbacks, unfinished;

const struct settings *api_settings(void)
{
    return settings;
}

static void *on_target(void *arg, const char *target, struct MHD_Connection *connection)
{
    (void)arg;
    struct request *request = request_new(target);
    if (request) {
        request->connection = connection;
        unfinished++;
    }
    return request;
}

static void on_completed(void *arg, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    (void)arg, (void)connection, (void)code;
    struct request *request = *state;
    if (!request)
        return;
    if (request->queued) {
        double seconds = clock_now() - request->started;
        tally_request(request->route, request->status, seconds);
        log_debug("api", "%s %s: %u in %.3f ms", request->route ? request->route->method : "?",
                  request->route ? request->route->pattern : "?", request->status, seconds * 1e3);
    }
    *state = NULL;
    request_unref(request);
    unfinished--;
}

static void refuse_size(struct request *request)
{
    reply_fail(request, STATUS_TOO_LARGE,
               "the body is larger than the limit of %" PRId64 " bytes (max_body_size)",
               settings->max_body_size);
}

/* False if an upload has paused before its body, to begin again. */
static bool begin(struct request *request)
{
    struct error err;
    const char *length = request_header(request, "Content-Length");
    if (!request->route && !route_request(request, &err))
        reply_error(request, &err);
    else if (request->route->upload)
        return request->route->upload->begin(request);
    else if (length && strtoull(length, NULL, 10) > (uint64_t)settings->max_body_size)
        refuse_size(request);
    return true;
}

/* A reply cannot be sent in mid-upload, so a body that turns out too long is read and dropped. */
static bool collect(struct request *request, const char *data, size_t size)
{
    size_t total = request->body_size + size, limit = (size_t)settings->max_body_size;
    request->body_refused = total > limit;
    if (!request->body_refused) {
        char *grown = realloc(request->body, total + 1);
        if (!grown)
            return false;
        memcpy(grown + request->body_size, data, size);
        grown[total] = '\0';
        request->body = grown;
    }
    request->body_size = total;
    return total <= 64 * limit;
}

static bool has_reply(struct request *request)
{
    pthread_mutex_lock(&request->lock);
    bool replied = request->replied;
    pthread_mutex_unlock(&request->lock);
    return replied;
}

static enum MHD_Result send_reply(struct request *request)
{
    request->queued = true;
    return request->response
               ? MHD_queue_response(request->connection, request->status, request->response)
               : MHD_NO;
}

/* Refusing before the body closes the connection, so a small body is read and dropped first. */
static bool refuses_at_once(const struct request *request)
{
    const char *length = request_header(request, "Content-Length");
    return request_header(request, "Expect") || request_header(request, "Transfer-Encoding") ||
           (length && strtoull(length, NULL, 10) > 16 * (uint64_t)settings->max_body_size);
}

static enum MHD_Result advance(struct request *request, bool open, const char *method,
                               const char *data, size_t *size)
{
    bool first = !request->begun;
    request->method = method;
    if (!open && !request->handled && !has_reply(request)) {
        if (*size)
            return MHD_NO;
        reply_fail(request, STATUS_STOPPING, "the gateway is stopping");
    } else if (first && !begin(request)) {
        return MHD_YES;
    }
    request->begun = true;
    if (first)
        return has_reply(request) && refuses_at_once(request) ? send_reply(request) : MHD_YES;
    if (*size) {
        if (has_reply(request))
            *size = 0;
        else if (request->route->upload)
            *size -= request->route->upload->take(request, data, *size);
        else if (collect(request, data, *size))
            *size = 0;
        else
            return MHD_NO;
        return MHD_YES;
    }
    if (!request->handled && !has_reply(request)) {
        request->handled = true;
        request_ref(request);
        (request->body_refused ? refuse_size : request->route->handle)(request);
    }
    if (has_reply(request))
        return send_reply(request);
    return request_pause(request) ? MHD_YES : MHD_NO;
}

static enum MHD_Result on_request(void *arg, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state)
{
    (void)arg, (void)connection, (void)url, (void)version;
    if (!*state)
        return MHD_NO;
    callbacks++;
    enum MHD_Result result = advance(*state, serving, method, data, size);
    callbacks--;
    return result;
}

bool api_start(const struct settings *given, struct error *err)
{
    settings = given;
    relay_start();
    return listener_open(settings, &listener, err) &&
           access_start(settings, listener.loopback, err) && streams_start(err);
}

bool api_open(struct error *err)
{
    unsigned threads = settings->http_threads > 1 ? (unsigned)settings->http_threads : 0;
    serving = true;
    daemon_ = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, NULL,
        MHD_OPTION_LISTEN_SOCKET, listener.fd, MHD_OPTION_THREAD_POOL_SIZE, threads,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)settings->max_connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)settings->http_idle_timeout,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY, MHD_OPTION_URI_LOG_CALLBACK,
        on_target, NULL, MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_END);
    if (!daemon_)
        return fail_errno(err, "cannot start the HTTP server");
    listener.fd = -1; /* the daemon closes it */
    log_trace("core", "psmgate %s on %s is listening at %s; the token is in %s", PSMGATE_VERSION,
              settings->node_name, listener.url, settings->token_file);
    return true;
}

void api_close(void)
{
    serving = false;
    while (callbacks)
        clock_sleep(0.001);
}

void api_stop(void)
{
    streams_stop();
    /* Stopping with a connection suspended aborts. Then let the last replies go out. */
    requests_wake_all();
    for (double end = clock_now() + 0.5; unfinished && clock_now() < end;)
        clock_sleep(0.001);
    if (daemon_)
        MHD_stop_daemon(daemon_);
    close_fd(&listener.fd);
}
