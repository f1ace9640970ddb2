/*
 * Black-box tests: real gateways on a loopback address of their own, driven with libcurl.
 *
 * Whatever these functions return lives until the test ends, so tests free nothing. A TEST also
 * fails if a gateway does not exit cleanly, logs a warning that was not allowed, draws a
 * sanitizer's report, or leaves a process, a descriptor or a /dev/shm segment behind. Each reply
 * is recorded, and checked against openapi.yaml after the run. For the test's main thread.
 *
 * TEST_FILTER=glob runs some tests of a program; TEST_KEEP=1 keeps their folders.
 */
#pragma once

#include "base/clock.h"
#include "base/fields.h"
#include "base/text.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#undef fail /* cmocka has one too, and its fail_msg uses it */
#include <cmocka.h>

#define PSMGATE BUILD_DIR "/bin/psmgate"

/* ---- Tests ---- */

/* Defines and registers a test. The harness has the program's main(). */
#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        test_register(#name, name, __LINE__);                                                      \
    }                                                                                              \
    static void name(void)
void test_register(const char *name, void (*body)(void), int line);

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
_Noreturn void test_fail(const char *file, int line, const char *format, ...) PRINTF(3, 4);
/* Skips the test, and says why. */
_Noreturn void test_skip(const char *reason);
/* Runs `fn` when the test ends, last first, after the gateways have stopped. */
void test_defer(void (*fn)(void *), void *arg);

/* Waits up to a minute for a condition. */
#define WAIT_FOR(condition)                                                                        \
    for (double end_ = clock_now() + 60; !(condition); clock_sleep(0.01))                          \
        if (clock_now() > end_)                                                                    \
    FAIL("timed out waiting for %s", #condition)

#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, bool wanted, const char *file, int line);

/* ---- Text, files and commands ---- */

char *format(const char *format, ...) PRINTF(1, 2);
/* A folder of this test's own. */
const char *test_dir(void);
/* This program's own loopback address, such as 127.12.34.1, and a port on it not yet given. */
const char *test_host(void);
int test_port(void);
/* These make missing parents. */
void write_text(const char *path, const char *text);
void write_random(const char *path, size_t size, uint64_t seed);
/* "" if the file is absent. */
char *read_text(const char *path);
bool exists(const char *path);
bool same_content(const char *path, const char *other);
uint64_t next_random(uint64_t *state);

struct output {
    int status;
    char *text; /* standard output and error together */
};
struct output shell(const char *format, ...) PRINTF(1, 2);
/* The same, failing the test unless it exits 0. */
char *must(const char *format, ...) PRINTF(1, 2);
/* Runs a command in the background, its output appended to `log`. It is killed with the test. */
pid_t background(const char *log, const char *format, ...) PRINTF(2, 3);
/* Waits for a child, and returns its exit status, or 128 + the signal. */
int wait_exit(pid_t pid);
bool process_alive(pid_t pid);
size_t descriptor_count(pid_t pid);

/* ---- Gateways ---- */

struct gateway {
    const char *name;
    const char *url;
    const char *token;
    const char *dir;   /* holds all that follows */
    const char *state; /* its state_dir */
    const char *data;  /* the folder of its export "data" */
    const char *log;
    const char *program; /* PSMGATE, unless the test sets another before a start */
    const char *prefix;  /* shell words before the command, such as "ip netns exec x" */
    pid_t pid;           /* 0 while it does not run */
    int port;
    char *flags[128], *environment[32], *warnings[32];
    size_t flag_count, environment_count, warning_count;
};

/*
 * A gateway that is not started yet. Those of one test share a cluster key. Each has `transports`
 * psm2 and no name server unless the test sets otherwise.
 */
struct gateway *gateway_new(const char *name);
/* Adds a flag. For a setting that is not a list, the last one counts. */
void gateway_set(struct gateway *gateway, const char *key, const char *format, ...) PRINTF(3, 4);
/* Drops every flag for a setting, the harness's own too. */
void gateway_unset(struct gateway *gateway, const char *key);
void gateway_env(struct gateway *gateway, const char *name, const char *format, ...) PRINTF(3, 4);
/* Makes each a peer of the other. */
void gateway_link(struct gateway *one, struct gateway *other);
/* Allows warnings that hold `part`, in which a * stands for any text. */
void gateway_allow(struct gateway *gateway, const char *part);
/* The same for every gateway that the test has made so far. */
void gateways_allow(const char *part);
/* The warnings that most faults bring. */
#define WARN_LANE_FAILED "the lane to * failed: "
#define WARN_TRANSFER_FAILED "transfers: * failed: "
/* Starts it, and returns once it listens. */
void gateway_start(struct gateway *gateway);
/* Starts it, expects it to refuse, and returns what it printed. */
char *gateway_refuses(struct gateway *gateway);
/* SIGTERM; it must exit 0. */
void gateway_stop(struct gateway *gateway);
/* SIGKILL for the server alone. */
void gateway_kill(struct gateway *gateway);
char *gateway_log(const struct gateway *gateway);
/* The number of its child processes, whose ids go to `pids`. */
size_t gateway_children(const struct gateway *gateway, pid_t *pids, size_t most);

/* ---- HTTP ---- */

struct response {
    long status; /* 0 if there was no reply; `body` then says why */
    char *body;
    size_t size;
    char *headers;
    json_t *json; /* NULL unless the body is JSON */
};

struct call {
    const char *method; /* GET if NULL */
    const char *path;
    const char *body;
    size_t size;       /* strlen(body) if 0 */
    const char *token; /* the write token if NULL; "" for none */
    const char *headers[6];
    void (*prepare)(void *curl); /* for any other option */
};

struct response http(const struct gateway *gateway, struct call call);
struct response get(const struct gateway *gateway, const char *path_format, ...) PRINTF(2, 3);
/* In the body, each ' stands for ". */
struct response send_json(const struct gateway *gateway, const char *method, const char *path,
                          const char *body_format, ...) PRINTF(4, 5);
/* A header's value, or "". */
char *header_of(struct response response, const char *name);

/* Each returns the reply's JSON. */
#define expect(response, status) check_status(response, status, __FILE__, __LINE__)
#define expect_problem(response, status, code, part)                                               \
    check_problem(response, status, code, part, __FILE__, __LINE__)
json_t *check_status(struct response response, long status, const char *file, int line);
json_t *check_problem(struct response response, long status, const char *code, const char *part,
                      const char *file, int line);

/* A member by a path such as "units.0.ports.0.lid"; NULL if absent. The others then fail. */
json_t *at(const json_t *json, const char *path);
const char *text_of(const json_t *json, const char *path);
int64_t int_of(const json_t *json, const char *path);
double number_of(const json_t *json, const char *path);
size_t count_of(const json_t *json, const char *path);
/* The first object of an array whose member `key` is the string `value`, or NULL. */
json_t *find_by(const json_t *array, const char *key, const char *value);
char *dump(const json_t *json);

/* Follows GET /v1/events in the background into a file, whose path it returns. */
const char *follow_events(const struct gateway *gateway, const char *last_event_id);
