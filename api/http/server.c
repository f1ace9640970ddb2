/* The steps of a request through libmicrohttpd's callbacks, and the server's start and stop. */
#include "api/http/acceptor.h"
#include "api/http/connections.h"
#include "api/http/daemons.h"
#include "api/http/exchange.h"
#include "api/http/handshakes.h"
#include "api/http/http.h"
#include "api/http/tls.h"
#include "base/clock.h"
#include "base/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const struct settings *settings;
static struct listeners listeners = {.network = -1, .local = -1};
static atomic_bool serving;
static atomic_int unfinished;

const struct settings *api_settings(void)
{
    return settings;
}

void *server_on_target(void *arg, const char *target, struct MHD_Connection *connection)
{
    (void)arg;
    handshake_end(connection_of(connection));
    struct request *request = connection_of(connection) ? request_new(target) : NULL;
    if (request) {
        request->connection = connection;
        request->socket = connection_of(connection)->fd;
        unfinished++;
    }
    return request;
}

void server_on_completed(void *arg, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    (void)arg, (void)code;
    struct request *request = *state;
    if (!request)
        return;
    if (request->queued) {
        double seconds = clock_now() - request->started;
        request_metrics_add(request->route, request->status, seconds);
        log_debug("api", "%s %s: %u in %.3f ms", request->route ? request->route->method : "?",
                  request->route ? request->route->pattern : "?", request->status, seconds * 1e3);
    }
    *state = NULL;
    connection_set_idle(connection_of(connection));
    request_end(request);
    unfinished--;
}

static size_t body_limit(const struct request *request)
{
    size_t usual = (size_t)settings->max_body_size;
    return request->route->takes_list ? MAX(usual, LARGEST_LIST_BODY) : usual;
}

/* Open routes do not count towards max_connections, so health checks work at the limit. */
static bool count_as_busy(struct request *request)
{
    struct error err;
    if (request->route->access == ACCESS_OPEN ||
        connection_set_busy(connection_of(request->connection), &err))
        return true;
    reply_header(request, "Connection", "close");
    reply_error(request, &err);
    return false;
}

/* Routes the request and lets it in, or replies with the refusal. */
static bool admit(struct request *request)
{
    struct error err;
    bool routed = change_prepare(request, &err) && route_request(request, &err);
    change_classify(request);
    if (!routed) {
        reply_error(request, &err);
        return false;
    }
    if (request->route->upload)
        return true;
    const char *length = request_header(request, "Content-Length");
    bool fits = !length || strtoull(length, NULL, 10) <= body_limit(request);
    if (!fits)
        reply_too_large(request);
    return fits;
}

/* False if it has paused before its body, to begin again. */
static bool begin(struct request *request)
{
    struct error err;
    if (!request->route && !admit(request))
        return true;
    if (!request->let_in) {
        if (!caller_is_named(request, &err)) {
            if (err.code)
                reply_error(request, &err);
            return err.code;
        }
        request->let_in = true;
        if (request->route->upload)
            change_record(request, 0);
        /* A slow upload keeps its connection busy however small it is, so a user's all count. */
        if (request->route->upload &&
            (!count_as_busy(request) ||
             (request->credential == CREDENTIAL_USER && !request_hold(request))))
            return true;
    }
    return !request->route->upload || request->route->upload->begin(request);
}

/* A reply cannot be sent in mid-upload, so a body that turns out too long is read and dropped. */
static bool collect(struct request *request, const char *data, size_t size)
{
    size_t total = request->body_size + size, limit = body_limit(request);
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
    return total <= limit + 63 * (size_t)settings->max_body_size;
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

static void handle(struct request *request)
{
    if (!count_as_busy(request))
        return;
    request->handled = true;
    request_ref(request);
    if (request->body_refused)
        reply_too_large(request);
    else
        request->route->handle(request);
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
    if (!request->handled && !has_reply(request))
        handle(request);
    if (has_reply(request))
        return send_reply(request);
    return request_pause(request) ? MHD_YES : MHD_NO;
}

enum MHD_Result server_on_request(void *arg, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state)
{
    (void)arg, (void)connection, (void)url, (void)version;
    return *state ? advance(*state, serving, method, data, size) : MHD_NO;
}

bool http_start(const struct settings *given, const struct route *const *tables, struct error *err)
{
    settings = given;
    router_set_tables(tables);
    connections_start(settings);
    bool ok = access_stage(settings, err) && tls_stage(settings, err);
    access_settle(ok);
    tls_settle(ok);
    ok = ok && listeners_open(&listeners, settings, err);
    access_set_loopback(listeners.loopback);
    return ok;
}

bool http_open(struct error *err)
{
    serving = true;
    if (!daemons_start(settings, err) || !acceptor_start(&listeners, err))
        return false;
    log_trace("core", "psmgate %s on %s is listening at %s; the token is in %s", PSMGATE_VERSION,
              settings->node_name, listeners.url, settings->token_file);
    return true;
}

void http_close(void)
{
    serving = false;
    daemons_wait();
}

void http_stop(void)
{
    acceptor_stop();
    listeners_close(&listeners, settings);
    /* libmicrohttpd aborts if it stops with a connection suspended. The wait lets replies go out.
     */
    requests_wake_all();
    for (double end = clock_now() + 0.5; unfinished && clock_now() < end;)
        clock_sleep(0.001);
    daemons_stop();
    tls_stop();
}
