/*
 * The name service: this node's registry, look-ups across the cluster, and libfabric's name-server
 * protocol. Any thread; nothing here waits.
 */
#pragma once

#include "base/callback.h"
#include "base/settings.h"
#include "server/names/address.h"
#include "server/names/question.h"

enum {
    LONGEST_LEASE = 365 * 86400,
    MOST_METADATA_BYTES = 1024,
    LARGEST_NAME_PAGE = 2000, /* the loop serves nobody else while it makes one */
    RESOLUTION_SIZE = 3072
};

bool names_start(const struct settings *settings, struct error *err);
void names_stop(void);

/* Adds {name: integer} members for the metrics. The names of counters end in _total. */
void names_counts(json_t *object);
/* {state (off, listening, port_taken, failed), port, error} */
json_t *names_server_state(void);

/*
 * Takes {action (put, renew, delete), name} with, where they apply, address (normalized), service,
 * metadata, ttl, and the texts if_match and if_none_match. The callback gets {created, entry}
 * when the change is on stable storage and other nodes can find it.
 */
void names_change(json_t *change, struct callback callback);
/* An entry of this node. */
void names_get(const char *name, struct callback callback);
/* {names, next_cursor}: a node's entries in order of name, from the first after `cursor`. */
void names_list(const char *node, const char *prefix, const char *cursor, size_t limit,
                struct callback callback);
/* Whether an If-Match or If-None-Match header lists a generation. */
bool names_etag_listed(const char *header, int64_t generation);

struct resolution {
    char address[ADDRESS_SIZE];
    size_t size;
    char text[RESOLUTION_SIZE]; /* JSON */
};

/* Resolves from this node's entries or the cache. If it cannot, go on with names_resolve. */
bool names_resolve_now(const struct question *question, struct resolution *resolution);
/* Goes on looking for `wait` seconds. NOT_FOUND means that all who could know were asked. */
void names_resolve(const struct question *question, double wait, struct callback callback);
/* Checks a source address, "host:unit:port", against that node's units. */
void names_resolve_source(const char *source, int32_t service, struct callback callback);
