/* The inside of a request, shared by the files that carry it from connection to reply. */
#pragma once

#include "api/request.h"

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
    CREDENTIAL_READ,
    CREDENTIAL_WRITE
};

struct request {
    struct MHD_Connection *connection; /* NULL if a peer relayed the request */
    struct answer relay;               /* that peer's, until it is given */
    const char *method;
    const struct route *route;
    const char *params[MOST_PARAMS];
    struct {
        const char *name, *value;
    } query[MOST_QUERY];
    size_t query_count;
    enum credential credential;
    double started;

    char *body;
    size_t body_size;
    bool begun, body_refused, handled, held, queued;
    struct {
        const char *name;
        char *value;
    } headers[MOST_REPLY_HEADERS];
    size_t header_count;
    void (*filter)(struct request *request, unsigned status, const char *text, size_t size);
    void *state;
    void (*release)(void *state);

    atomic_int references;
    pthread_mutex_t lock; /* guards what follows */
    bool paused, woken, replied;
    unsigned status;
    struct MHD_Response *response;
    struct request *prev, *next; /* among the paused */

    char target[]; /* the path and the query; routing cuts it up */
};

/* request.c */
struct request *request_new(const char *target);
/* Wakes every paused request, and makes later pauses fail. */
void requests_wake_all(void);

/* router.c: sets route, params and query. Adds an Allow header if only the method is wrong. */
bool route_request(struct request *request, struct error *err);

/* access.c */
bool access_start(const struct settings *settings, bool loopback, struct error *err);
bool access_check(struct request *request, struct error *err);

/* listener.c: binds `listen`, and writes the URL that clients on this host can use. */
struct listener {
    int fd;
    bool loopback;
    char url[128];
};
bool listener_open(const struct settings *settings, struct listener *listener, struct error *err);

/* tally.c: counts a finished request. `route` is NULL if none matched. */
void tally_request(const struct route *route, unsigned status, double seconds);
