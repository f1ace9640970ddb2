/* What the tests of paths share. */
#pragma once

#include "tests/harness/harness.h"

#include <infiniband/acm.h>

/* Gives the gateway the sample sysfs of node `number`, and returns the folder of its first port. */
const char *use_sample_sysfs(struct gateway *gateway, int number, int units);
/* Replaces a file so that a reader never sees it half written. */
void replace_text(const char *path, const char *text);

json_t *subnet_of(const struct gateway *gateway);
int64_t counter_of(const struct gateway *gateway, const char *name);
/* Starts it, and waits for its first scan. */
void start_scanned(struct gateway *gateway);
/* Asks for a scan, and waits until one has ended well. */
void rescan(const struct gateway *gateway);
/* The good reply to /v1/paths?dest=<the text>. */
json_t *paths_to(const struct gateway *gateway, const char *format, ...) PRINTF(2, 3);
/* Members of each path: "4>8 control, 5>9 data" for the keys "slid>dlid priority". */
char *columns(const json_t *group, const char *keys);
bool is_true(const json_t *json, const char *path);

/* Sets acm_socket, and returns its path. */
const char *use_acm_socket(struct gateway *gateway);
/* The socket is closed with the test. */
int acm_connect(const char *path);
/* Asks for the path to a LID. */
void acm_ask(int fd, unsigned dlid, uint32_t flags);
/* Reads one reply to a resolve message. */
struct acm_msg acm_receive(int fd);

/* Skips the test where an ordinary user may not have a mount namespace. */
void need_namespaces(void);
