/*
 * Routes and requests, for the handlers in api/routes/.
 *
 * A handler runs on an HTTP thread and must not block. Each request gets exactly one reply, from
 * any thread, at once or later; after that the request must not be touched. The parameters, the
 * query and the body may be read until the reply; the headers only on the HTTP thread.
 */
#pragma once

#include "base/actor.h"
#include "base/callback.h"
#include "base/settings.h"
#include "base/text.h"

#include <microhttpd.h>

struct request;

enum {
    LARGEST_LIST_BODY = 32 << 20
};

enum access {
    ACCESS_OPEN,   /* never needs a token */
    ACCESS_STATUS, /* a token, unless on a loopback listener or with public_read */
    ACCESS_READ,   /* either token */
    ACCESS_WRITE,  /* the write token */
    ACCESS_PEER,   /* the handler verifies the cluster key's signature */
};

/* Takes a body as it arrives, in place of holding it whole. Called on the HTTP thread. */
struct upload {
    /*
     * Before the body: the only time before `handle` at which the request can be refused. To be
     * called again after waiting for another thread, call request_pause and return false.
     */
    bool (*begin)(struct request *request);
    /* Returns how much it took. To take less than all, call request_pause first. */
    size_t (*take)(struct request *request, const char *data, size_t size);
};

struct route {
    const char *method;
    const char *pattern; /* "{name}" is one segment; a last "{name...}" is the rest, if any */
    enum access access;
    void (*handle)(struct request *request);
    const char *query; /* the parameters that it takes: "wait|limit" */
    const struct upload *upload;
    bool takes_list; /* its body may pass max_body_size, up to LARGEST_LIST_BODY, for `files` */
    bool for_users;  /* an ordinary user may call it too, so its handler asks request_actor */
};

const struct settings *api_settings(void);

/* The decoded text of the pattern's n-th placeholder. */
const char *request_param(const struct request *request, size_t index);
/* NULL if absent. */
const char *request_header(const struct request *request, const char *name);
const char *request_query(const struct request *request, const char *name);
/* Whether the request's token would pass a route with this access. */
bool request_may(const struct request *request, enum access access);
/* For whom it acts. `named_user`, unless NULL, is whom it asks to act for. */
bool request_actor(const struct request *request, const char *named_user, struct actor *actor,
                   struct error *err);
/* For a stream, on the HTTP thread: false once its token has been withdrawn, or has expired. */
bool request_is_still_allowed(struct request *request);
const char *request_body(const struct request *request, size_t *size);
struct MHD_Connection *request_connection(const struct request *request);

/* These reply with the error themselves if they fail. An absent parameter leaves *value as is. */
bool query_int(struct request *request, const char *name, int64_t min, int64_t max, int64_t *value);
bool query_bool(struct request *request, const char *name, bool *value);
/* `wait`, in seconds; 0 if absent. Takes one of the places for waits and streams. */
bool query_wait(struct request *request, double *seconds);
/* Takes one of the places for waits and streams, until the request ends. */
bool request_hold(struct request *request);
/* The body as JSON, which the caller owns. Only one with `files` may pass max_body_size. */
json_t *request_json(struct request *request);

/* State for a handler. `release` runs when the request has ended, however it ends. */
void request_attach(struct request *request, void *state, void (*release)(void *state));
void *request_state(const struct request *request);

/* Adds a header to the coming reply. */
void reply_header(struct request *request, const char *name, const char *value);
/* Takes `body`. */
void reply_json(struct request *request, unsigned status, json_t *body);
void reply_text(struct request *request, unsigned status, const char *type, const char *text,
                size_t size);
/* The same without a copy: it takes `text`, which is from malloc. */
void reply_allocated(struct request *request, unsigned status, const char *type, char *text,
                     size_t size);
void reply_empty(struct request *request, unsigned status);
void reply_error(struct request *request, const struct error *err);
void reply_too_large(struct request *request);
void reply_fail(struct request *request, enum status code, const char *format, ...) PRINTF(3, 4);
/* Takes `response`, which may be NULL if making it failed. `type` may be NULL. */
void reply_response(struct request *request, unsigned status, const char *type,
                    struct MHD_Response *response);
/* Replies 200 with the result, or with the problem. */
struct callback reply_callback(struct request *request);
/* Replies with one page of `items` (taken) as {plural, next_cursor}, by `limit` and `cursor`. */
void reply_page(struct request *request, const char *plural, json_t *items);
/* The same, with the members of `more` (taken) on every page. */
void reply_page_with(struct request *request, const char *plural, json_t *items, json_t *more);

/* `sign` sees the text of the coming reply before it goes, and may add headers. */
void reply_filter(struct request *request, void (*sign)(struct request *request, unsigned status,
                                                        const char *text, size_t size));

/*
 * For uploads and streamed replies that wait for another thread. Pause from inside the callback;
 * it is called again after request_wake, which is for any thread and may come first. Whoever may
 * wake holds a reference. Pausing fails once the server is stopping or the client has left: end the
 * stream then.
 */
bool request_pause(struct request *request);
void request_wake(struct request *request);
void request_ref(struct request *request);
void request_unref(struct request *request);

/* A request with no body that a peer passes on for its own client. */
struct relayed {
    const char *method; /* a constant */
    const char *target; /* as json_bytes encodes it */
    enum access access; /* the most that the client's token passes: OPEN, READ or WRITE */
    struct actor user;
};
/* Runs it if `check` accepts it. Only a JSON reply reaches the callback. Any thread. */
typedef bool relay_check_fn(const struct route *route, const struct request *request,
                            struct error *err);
void request_run_relayed(const struct relayed *relayed, relay_check_fn *check,
                         struct callback callback);
