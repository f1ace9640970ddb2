/*
 * How a result comes back from another thread. Whoever is given an answer gives it exactly once,
 * from any thread, at once or later. JSON values are handed over, never shared between threads.
 */
#pragma once

#include "base/status.h"

struct answer {
    /* `err` is NULL on success. The function owns `result`, which is NULL on failure. */
    void (*give)(void *arg, json_t *result, const struct error *err);
    void *arg;
};

/* Serves a call. `args` is borrowed until the function returns. */
typedef void call_fn(json_t *args, struct answer answer);

/* For callers that do not care how it ends. */
#define NO_ANSWER ((struct answer){NULL, NULL})

/* Takes `result`. NULL, from a constructor that failed, becomes "out of memory". */
void answer_ok(struct answer answer, json_t *result);
void answer_error(struct answer answer, const struct error *err);
void answer_fail(struct answer answer, enum status code, const char *format, ...) PRINTF(3, 4);
