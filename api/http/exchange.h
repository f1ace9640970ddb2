/* The inside of a request, shared by the files that carry it from connection to reply. */
#pragma once

#include "api/http/request.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    MOST_PARAMS = 4,
    MOST_QUERY = 24,
    MOST_REPLY_HEADERS = 12,
    MOST_TARGET_BYTES = 16384
};

enum credential {
    CREDENTIAL_NONE,
    CREDENTIAL_WRONG,
    CREDENTIAL_USER,
    CREDENTIAL_READ,
    CREDENTIAL_WRITE
};

struct request {
    struct MHD_Connection *_Atomic connection; /* NULL once ended, or if a peer relayed it */
    struct callback relay;                     /* that peer's, until it is given */
    int socket;
    const char *method;
    const struct route *route;
    const char *params[MOST_PARAMS];
    struct {
        const char *name, *value;
    } query[MOST_QUERY];
    size_t query_count;
    enum credential credential;
    struct actor caller;   /* from a personal token or the socket; its `rights` mean nothing */
    bool has_uid;          /* the socket gave `caller` a uid */
    struct naming *naming; /* the search for that uid's name */
    bool status_is_public;
    struct change *change; /* for the audit file; NULL unless the request asks for a change */
    double started;

    char *body;
    size_t body_size;
    bool let_in, begun, body_refused, handled, queued;
    atomic_bool held;
    atomic_int *user_holds; /* the count that it is in, if a user holds it */
    struct {
        const char *name;
        char *value;
    } headers[MOST_REPLY_HEADERS];
    size_t header_count;
    bool header_lost; /* for lack of memory */
    void (*filter)(struct request *request, unsigned status, const char *text, size_t size);
    void *state;
    void (*release)(void *state);

    atomic_int references;
    pthread_mutex_t lock; /* guards what follows */
    bool paused, woken, replied, abandoned;
    unsigned status;
    struct MHD_Response *response;
    struct request *prev, *next; /* among the paused */

    char target[]; /* the path and the query; routing cuts it up */
};

/* request.c */
struct request *request_new(const char *target);
/* Wakes every paused request, and makes later pauses fail. */
void requests_wake_all(void);
/* Ends the waits and streams whose clients have left, which the library does not notice. */
void requests_drop_abandoned(void);
/* The connection is done with the request. Drops its reference. */
void request_end(struct request *request);

/* router.c */
void router_set_tables(const struct route *const *given);
/* Sets route, params and query. Adds an Allow header if only the method is wrong. */
bool route_request(struct request *request, struct error *err);

/* access.c */
void access_set_loopback(bool loopback);
/* Whether its credential lets it call its route. */
bool access_passes(const struct request *request);
bool access_check(struct request *request, struct error *err);

/* callers.c. False with no code in `err` if the request has paused, to be asked again. */
bool caller_is_named(struct request *request, struct error *err);

/* changes.c: before routing; after it; and with the reply's status, or 0 if that is far off. */
bool change_prepare(struct request *request, struct error *err);
void change_classify(struct request *request);
void change_record(const struct request *request, unsigned status);

/* server.c: libmicrohttpd's callbacks. */
void *server_on_target(void *arg, const char *target, struct MHD_Connection *connection);
enum MHD_Result server_on_request(void *arg, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state);
void server_on_completed(void *arg, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code);

/* request_metrics.c: counts a finished request. `route` is NULL if none matched. */
void request_metrics_add(const struct route *route, unsigned status, double seconds);
