/* The life of a request, and reading its parts. */
#include "api/http/exchange.h"

#include "api/http/connections.h"
#include "api/http/daemons.h"
#include "base/clock.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    LONGEST_WAIT = 3600,
    MOST_ABANDONED = 16384 /* each is in memory until its handler replies */
};

static atomic_int holds, abandoned, holds_by_uid[1021];
static pthread_mutex_t paused_lock = PTHREAD_MUTEX_INITIALIZER; /* before a request's own */
static struct request *paused;
static bool stopping;

struct request *request_new(const char *target)
{
    size_t length = strlen(target);
    struct request *request = calloc(1, sizeof *request + length + 1);
    if (!request)
        return NULL;
    memcpy(request->target, target, length + 1);
    pthread_mutex_init(&request->lock, NULL);
    request->references = 1;
    request->started = clock_now();
    return request;
}

static void release_hold(struct request *request)
{
    if (!atomic_exchange(&request->held, false))
        return;
    holds--;
    if (request->user_holds)
        --*request->user_holds;
}

void request_ref(struct request *request)
{
    request->references++;
}

void request_unref(struct request *request)
{
    if (--request->references > 0)
        return;
    if (request->relay.give)
        callback_fail(request->relay, STATUS_UNSUPPORTED,
                      "only JSON replies pass between gateways");
    if (request->release)
        request->release(request->state);
    if (request->response)
        MHD_destroy_response(request->response);
    for (size_t i = 0; i < request->header_count; i++)
        free(request->headers[i].value);
    release_hold(request);
    free(request->naming);
    abandoned -= request->abandoned;
    free(request->change);
    pthread_mutex_destroy(&request->lock);
    free(request->body);
    free(request);
}

void request_end(struct request *request)
{
    pthread_mutex_lock(&request->lock);
    request->connection = NULL;
    if (request->abandoned)
        release_hold(request);
    pthread_mutex_unlock(&request->lock);
    request_unref(request);
}

static void resume(struct request *request)
{
    DL_DELETE(paused, request);
    request->paused = false;
    daemons_resume(request->connection);
}

bool request_pause(struct request *request)
{
    pthread_mutex_lock(&paused_lock);
    pthread_mutex_lock(&request->lock);
    bool may = !stopping && !request->abandoned;
    if (may && !request->paused) {
        MHD_suspend_connection(request->connection);
        request->paused = true;
        DL_APPEND(paused, request);
        if (request->woken)
            resume(request);
        request->woken = false;
    }
    pthread_mutex_unlock(&request->lock);
    pthread_mutex_unlock(&paused_lock);
    return may;
}

void request_wake(struct request *request)
{
    pthread_mutex_lock(&paused_lock);
    pthread_mutex_lock(&request->lock);
    if (request->paused)
        resume(request);
    else
        request->woken = true;
    pthread_mutex_unlock(&request->lock);
    pthread_mutex_unlock(&paused_lock);
}

void requests_wake_all(void)
{
    pthread_mutex_lock(&paused_lock);
    stopping = true;
    while (paused) {
        struct request *request = paused;
        pthread_mutex_lock(&request->lock);
        resume(request);
        pthread_mutex_unlock(&request->lock);
    }
    pthread_mutex_unlock(&paused_lock);
}

static bool client_has_left(const struct request *request)
{
    struct pollfd socket = {request->socket, POLLRDHUP, 0};
    return poll(&socket, 1, 0) > 0;
}

void requests_drop_abandoned(void)
{
    struct request *request, *after;
    pthread_mutex_lock(&paused_lock);
    DL_FOREACH_SAFE(paused, request, after) {
        if (!request->held || abandoned >= MOST_ABANDONED || !client_has_left(request))
            continue;
        pthread_mutex_lock(&request->lock);
        request->abandoned = true;
        abandoned++;
        resume(request);
        pthread_mutex_unlock(&request->lock);
    }
    pthread_mutex_unlock(&paused_lock);
}

const char *request_param(const struct request *request, size_t index)
{
    return request->params[index] ? request->params[index] : "";
}

const char *request_header(const struct request *request, const char *name)
{
    struct MHD_Connection *connection = request->connection;
    return connection ? MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name) : NULL;
}

const char *request_query(const struct request *request, const char *name)
{
    for (size_t i = 0; i < request->query_count; i++)
        if (!strcmp(request->query[i].name, name))
            return request->query[i].value;
    return NULL;
}

const char *request_body(const struct request *request, size_t *size)
{
    *size = request->body_size;
    return request->body ? request->body : "";
}

struct MHD_Connection *request_connection(const struct request *request)
{
    return request->connection;
}

void request_attach(struct request *request, void *state, void (*release)(void *state))
{
    request->state = state;
    request->release = release;
}

void *request_state(const struct request *request)
{
    return request->state;
}

bool query_int(struct request *request, const char *name, int64_t min, int64_t max, int64_t *value)
{
    const char *text = request_query(request, name);
    if (!text || (parse_int(text, value) && *value >= min && *value <= max))
        return true;
    reply_fail(request, STATUS_INVALID, "'%s' must be a whole number from %" PRId64 " to %" PRId64,
               name, min, max);
    return false;
}

bool query_bool(struct request *request, const char *name, bool *value)
{
    const char *text = request_query(request, name);
    if (!text || parse_bool(*text ? text : "true", value))
        return true;
    reply_fail(request, STATUS_INVALID, "'%s' must be true or false", name);
    return false;
}

bool request_hold(struct request *request)
{
    if (atomic_exchange(&request->held, true))
        return true;
    int most = connections_limit() / 2;
    if (++holds > most) {
        reply_fail(request, STATUS_BUSY,
                   "%d waits and event streams are open already: try later, or raise "
                   "max_connections",
                   most);
        return false;
    }
    if (request->credential == CREDENTIAL_USER)
        request->user_holds = &holds_by_uid[(size_t)request->caller.uid % COUNT_OF(holds_by_uid)];
    if (request->user_holds && ++*request->user_holds > most / 4) {
        reply_fail(request, STATUS_BUSY,
                   "you have %d waits and event streams open already, which is one user's share",
                   most / 4);
        return false;
    }
    if (connections_starved()) {
        reply_fail(request, STATUS_BUSY,
                   "no descriptors are left for a wait or a stream: try later, or raise the limit "
                   "on open files");
        return false;
    }
    change_record(request, 0);
    return true;
}

bool query_wait(struct request *request, double *seconds)
{
    const char *text = request_query(request, "wait");
    *seconds = 0;
    if (text && (!parse_seconds(text, seconds) || *seconds < 0 || *seconds > LONGEST_WAIT)) {
        reply_fail(request, STATUS_INVALID, "'wait' must be 0 to %d seconds", LONGEST_WAIT);
        return false;
    }
    return *seconds == 0 || request_hold(request);
}

void reply_too_large(struct request *request)
{
    reply_fail(request, STATUS_TOO_LARGE,
               "the body is larger than the limit of %" PRId64 " bytes (max_body_size)%s",
               api_settings()->max_body_size,
               request->route->takes_list ? ", or of 32 MiB with a list of 'files'" : "");
}

json_t *request_json(struct request *request)
{
    size_t size;
    const char *body = request_body(request, &size);
    size_t bom = text_starts(body, "\xef\xbb\xbf") ? 3 : 0;
    json_error_t error;
    json_t *json = json_loadb(body + bom, size - bom, JSON_REJECT_DUPLICATES, &error);
    if (!json && !size)
        reply_fail(request, STATUS_MALFORMED_JSON, "the body is empty: send a JSON object");
    else if (!json)
        reply_fail(request, STATUS_MALFORMED_JSON,
                   "the body is not valid JSON: %s, at line %d, column %d", error.text, error.line,
                   error.column);
    if (!json || size <= (size_t)api_settings()->max_body_size || json_object_get(json, "files"))
        return json;
    json_decref(json);
    reply_too_large(request);
    return NULL;
}
