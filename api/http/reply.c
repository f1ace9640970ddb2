/* Making replies. */
#include "api/http/connections.h"
#include "api/http/exchange.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_PAGE = 1000,
    LARGEST_PAGE = 20000
};

void reply_header(struct request *request, const char *name, const char *value)
{
    char *copy = request->header_count < MOST_REPLY_HEADERS ? strdup(value) : NULL;
    if (!copy) {
        request->header_lost = true;
        return;
    }
    request->headers[request->header_count].name = name;
    request->headers[request->header_count++].value = copy;
}

void reply_filter(struct request *request, void (*sign)(struct request *request, unsigned status,
                                                        const char *text, size_t size))
{
    request->filter = sign;
}

void reply_response(struct request *request, unsigned status, const char *type,
                    struct MHD_Response *response)
{
    change_record(request, status);
    /* A reply without its signature or its range would mislead, so the connection closes instead.
     */
    if (response && request->header_lost) {
        MHD_destroy_response(response);
        response = NULL;
    }
    if (response) {
        if (connections_starved()) /* so that the next client can have this descriptor */
            MHD_add_response_header(response, "Connection", "close");
        if (type)
            MHD_add_response_header(response, "Content-Type", type);
        MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
        for (size_t i = 0; i < request->header_count; i++)
            MHD_add_response_header(response, request->headers[i].name, request->headers[i].value);
    }
    pthread_mutex_lock(&request->lock);
    request->response = response;
    request->status = status;
    request->replied = true;
    bool asleep = request->paused, owed = request->handled;
    request->woken = !asleep;
    pthread_mutex_unlock(&request->lock);
    if (asleep)
        request_wake(request);
    if (owed) /* the reference that was taken for the handler */
        request_unref(request);
}

static void filter(struct request *request, unsigned status, const char *text, size_t size)
{
    if (!request->filter)
        return;
    pthread_mutex_lock(&request->lock); /* keeps the headers that the filter reads */
    request->filter(request, status, text, size);
    pthread_mutex_unlock(&request->lock);
}

void reply_text(struct request *request, unsigned status, const char *type, const char *text,
                size_t size)
{
    filter(request, status, text, size);
    reply_response(request, status, type,
                   MHD_create_response_from_buffer(size, (void *)text, MHD_RESPMEM_MUST_COPY));
}

void reply_allocated(struct request *request, unsigned status, const char *type, char *text,
                     size_t size)
{
    filter(request, status, text, size);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_FREE);
    if (!response)
        free(text);
    reply_response(request, status, type, response);
}

void reply_empty(struct request *request, unsigned status)
{
    reply_text(request, status, NULL, "", 0);
}

static void reply_document(struct request *request, unsigned status, const char *type, json_t *body)
{
    char *text = json_dumps(body, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(body);
    if (!text) {
        reply_empty(request, status_http(STATUS_NO_MEMORY));
        return;
    }
    size_t size = strlen(text);
    text[size] = '\n'; /* for people at a terminal */
    reply_allocated(request, status, type, text, size + 1);
}

void reply_json(struct request *request, unsigned status, json_t *body)
{
    reply_document(request, status, "application/json", body);
}

void reply_error(struct request *request, const struct error *err)
{
    unsigned status = status_http(err->code);
    const char *code = status_code(err->code);
    if (status == MHD_HTTP_UNAUTHORIZED)
        reply_header(request, "WWW-Authenticate", "Bearer");
    if (err->code == STATUS_BUSY || err->code == STATUS_LIMIT)
        reply_header(request, "Retry-After", "1");
    reply_document(request, status, "application/problem+json",
                   json_pack("{ss+ ss si ss so}", "type", "urn:psmgate:problem:", code, "title",
                             status_title(err->code), "status", (int)status, "code", code, "detail",
                             json_bytes(err->detail)));
}

void reply_fail(struct request *request, enum status code, const char *format, ...)
{
    struct error err = {.code = code};
    va_list args;
    va_start(args, format);
    vsnprintf(err.detail, sizeof err.detail, format, args);
    va_end(args);
    reply_error(request, &err);
}

static void give_reply(void *arg, json_t *result, const struct error *err)
{
    if (err)
        reply_error(arg, err);
    else
        reply_json(arg, MHD_HTTP_OK, result);
}

struct callback reply_callback(struct request *request)
{
    return (struct callback){give_reply, request};
}

void reply_page(struct request *request, const char *plural, json_t *items)
{
    reply_page_with(request, plural, items, NULL);
}

void reply_page_with(struct request *request, const char *plural, json_t *items, json_t *more)
{
    int64_t limit = DEFAULT_PAGE, first = 0, count = (int64_t)json_array_size(items);
    if (query_int(request, "limit", 1, LARGEST_PAGE, &limit) &&
        query_int(request, "cursor", 0, INT32_MAX, &first)) {
        json_t *page = items ? json_array() : NULL;
        for (int64_t i = first; page && i < count && i < first + limit; i++) {
            if (json_array_append_new(page, json_deep_copy(json_array_get(items, (size_t)i)))) {
                json_decref(page);
                page = NULL; /* so the reply is "out of memory", and not a page with gaps */
            }
        }
        json_t *next =
            first + limit < count ? json_sprintf("%d", (int)(first + limit)) : json_null();
        json_t *body = json_pack("{so so}", plural, page, "next_cursor", next);
        json_object_update(body, more);
        reply_json(request, MHD_HTTP_OK, body);
    }
    json_decref(more);
    json_decref(items);
}
