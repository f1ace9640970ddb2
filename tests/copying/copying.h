/*
 * What the tests of lanes and transfers share: linked gateways, requests, trees and namespaces.
 * As in the harness, whatever is returned lives until the test ends. For the test's main thread.
 */
#pragma once

#include "tests/harness/harness.h"

#include <sys/stat.h>

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define CHECK(condition, json)                                                                     \
    ((condition) ? (void)0 : FAIL("%s does not hold for %.3000s", #condition, dump(json)))

/* ---- Gateways ---- */

/* Gateways that are all peers of each other. */
struct cluster {
    union {
        struct gateway *nodes[20];
        struct {
            struct gateway *a, *b, *c;
        };
    };
    size_t count;
};

/*
 * From a hostlist, and not started yet. Their time-outs are so long that a busy machine does not
 * look like a fault; a test that freezes something sets its own. With TEST_ON_ADAPTER in the
 * environment, each has a software adapter and uses psm2/hfi alone.
 */
struct cluster cluster_new(const char *hostlist);
void cluster_set(struct cluster cluster, const char *key, const char *value);
/* Takes root's capabilities from the gateways, so that file modes bind them as they bind a user. */
void cluster_drop_privileges(struct cluster cluster);
void cluster_start(struct cluster cluster);
/* cluster_new and cluster_start. */
struct cluster cluster_up(const char *hostlist);

/* A path in the gateway's export "data". */
char *in(const struct gateway *gateway, const char *path_format, ...)PRINTF(2, 3);

/* ---- Lanes ---- */

json_t *endpoints_of(const struct gateway *gateway);
size_t connected_count(const struct gateway *gateway);
/* Waits for a connected endpoint to `peer`. */
json_t *endpoint_to(const struct gateway *gateway, const char *peer);
pid_t worker_to(const struct gateway *gateway, const char *peer);
struct response probe(const struct gateway *gateway, const char *peer, const char *kind);
/* GET /v1/transports' entry of that name. */
json_t *transport_entry(const struct gateway *gateway, const char *name);

/* ---- Transfers. `options` is more JSON members, with ' for ", or "". ---- */

struct response post_transfer(const struct gateway *gateway, const char *source,
                              const char *destination, const char *options);
/* The transfer as it was accepted. */
json_t *submit(const struct gateway *gateway, const char *source, const char *destination,
               const char *options);
/* The same, with a rate limit at which it is in mid-copy for a while. */
json_t *submit_at(const struct gateway *gateway, const char *source, const char *destination,
                  int64_t bytes_per_second);
/* Each of these returns the transfer as it is then. */
json_t *refresh(const struct gateway *gateway, const json_t *transfer);
json_t *cancel(const struct gateway *gateway, const json_t *transfer);
json_t *retry(const struct gateway *gateway, const json_t *transfer);
/* Waits until it has done that many bytes, and fails if it ends first. */
json_t *await_bytes(const struct gateway *gateway, const json_t *transfer, int64_t bytes);
/* Waits until its `waiting` holds `part`. */
json_t *await_waiting(const struct gateway *gateway, const json_t *transfer, const char *part);
/* Waits for its end, which must be `state`. */
json_t *await_end(const struct gateway *gateway, const json_t *transfer, const char *state);
/* Submits and waits for success. */
json_t *copy(const struct gateway *gateway, const char *source, const char *destination,
             const char *options);
/* Waits for its failure with an error of that code, whose detail holds `part`. */
json_t *await_failure(const struct gateway *gateway, const json_t *transfer, const char *code,
                      const char *part);
bool has_state(const json_t *object, const char *state);
bool has_ended(const json_t *transfer);

/* ---- Files and trees ---- */

struct stat stat_of(const char *path);
void set_mtime(const char *path, time_t seconds, long nanoseconds);
/* Writes random bytes into a file, which it makes if need be, and leaves the rest as it is. */
void write_extent(const char *path, off_t offset, size_t size, uint64_t seed);
/* `count` files of `size` bytes, a hundred to a folder. */
void make_small_files(const char *folder, int count, size_t size);
/*
 * Small files of many sizes, one of `large` bytes, a sparse one, nested, empty and read-only
 * folders, symbolic and hard links.
 */
void make_mixed_tree(const char *folder, size_t large, uint64_t seed);
/* Size, content, mode and mtime. Holes that both have are not read. */
void assert_same_file(const char *source, const char *copied);
/* By rsync's judgement, to the nanosecond, and with nothing extra in the copy. */
void assert_same_tree(const char *source, const char *copied);
/* The staged files below a gateway's export, one a line. */
char *staged_files(const struct gateway *gateway);
/* Copies a file of each size on either side of a protocol threshold from a to b, and compares. */
void copy_threshold_sizes(struct cluster cluster, const char *transport);

/* ---- Processes ---- */

/* A whole number from the environment, for a test that can be made longer. */
uint64_t number_from(const char *variable, uint64_t usual);
/* The first or the last core that this process may use. */
int own_core(bool last);
/* The text after "key:" in /proc/<task>/status, where `task` is "12" or "12/task/13". */
char *proc_status(const char *task, const char *key);
int64_t peak_memory(pid_t pid);
size_t child_count(const struct gateway *gateway);
/* Whether /dev/shm holds a libpsm2 segment of that process. */
bool has_segment(pid_t pid);

/* ---- Namespaces. The whole program moves into its own; without any, the test is skipped. ---- */

/* Mounts a tmpfs until the test ends. */
void mount_tmpfs(const char *folder, const char *options);
/* cluster_new, but each gateway has a network namespace on a common bridge, and uses `ofi`. */
struct cluster cluster_on_network(const char *hostlist);
/* Drops, or passes again, every packet between two of those gateways. */
void network_cut(const struct gateway *one, const struct gateway *other);
void network_heal(const struct gateway *one, const struct gateway *other);
/* The IP address that a gateway listens on. */
char *address_of(const struct gateway *gateway);
