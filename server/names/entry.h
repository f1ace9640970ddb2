/*
 * An entry: a name with its address, here or as learnt from another node. Any thread.
 *
 * Between threads, nodes and runs an entry travels as a "record": a JSON object with name, address,
 * service, node, generation, origin, metadata and registered_at, and the seconds `lease` and
 * `left`, both null if it has no lease.
 */
#pragma once

#include "server/names/address.h"
#include "server/names/names.h"

enum origin {
    ORIGIN_REST,
    ORIGIN_LIBFABRIC,
    ORIGIN_GATEWAY
};

/* The registry finds an entry under each of these. */
enum entry_key {
    BY_NAME,
    BY_ADDRESS,
    BY_SERVICE,
    BY_ANY_SERVICE,
    ENTRY_KEYS
};

struct entry {
    double expires; /* monotonic; infinite without a lease */
    double learnt;  /* when it was registered, renewed or fetched */
    double lease;
    const char *name, *address, *registered_at;
    struct psm_address psm; /* epid 0 unless it is a PSM2 address */
    int64_t generation;
    int32_t service;
    enum origin origin;
    int pid;        /* it ends with this process; 0 if none is known */
    bool contested; /* another node holds the name too */

    double due; /* the rest is the registry's */
    size_t heap_index;
    struct link {
        struct link *prev, *next;
        struct entry *entry;
        struct bucket *bucket;
    } links[ENTRY_KEYS];

    size_t text_size;
    char text[]; /* the members that never change, as open JSON, so that a reply is a copy */
};

/* A record with no lease and no generation, registered now. `metadata` is taken and may be NULL. */
json_t *name_record_new(const char *name, const char *address, int32_t service, const char *node,
                        enum origin origin, json_t *metadata);
bool name_record_lease(json_t *record, double lease, double left);

/* `left` counts from `since`. NULL if memory is short or the record is not valid. Use free(). */
struct entry *entry_new(const json_t *record, double since);
json_t *entry_record(const struct entry *entry);
/* As users see it. */
json_t *entry_describe(const struct entry *entry);

/* Where a look-up's result came from. */
struct provenance {
    const char *via; /* "local", "peer" or "name_server" */
    bool cached;
    unsigned holders;       /* how many nodes were found to hold it */
    char node_address[128]; /* JSON members, each after a comma */
};
/* This node's {lid, gid}. */
json_t *node_address(void);
/* Adds such an object, NULL if unknown, for a question that names the node. */
void provenance_locate(struct provenance *provenance, const json_t *address);
/* The result of a look-up, as users see it. */
void entry_resolve(const struct entry *entry, struct provenance provenance,
                   struct resolution *resolution);
