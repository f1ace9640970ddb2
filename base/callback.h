/*
 * How a result comes back from another thread. Whoever is given a callback calls it exactly once,
 * from any thread, at once or later. JSON values are handed over, never shared between threads.
 */
#pragma once

#include "base/status.h"

struct callback {
    /* `err` is NULL on success. The function owns `result`, which is NULL on failure. */
    void (*give)(void *arg, json_t *result, const struct error *err);
    void *arg;
};

/* Serves a call. `args` is borrowed until the function returns. */
typedef void call_fn(json_t *args, struct callback callback);

/* The same, for a module that keeps its state in `context`. */
typedef void context_call_fn(void *context, json_t *args, struct callback callback);

/* For callers that do not care how it ends. */
#define NO_CALLBACK ((struct callback){NULL, NULL})

/* Takes `result`. NULL, from a constructor that failed, becomes "out of memory". */
void callback_ok(struct callback callback, json_t *result);
void callback_error(struct callback callback, const struct error *err);
void callback_fail(struct callback callback, enum status code, const char *format, ...)
    PRINTF(3, 4);
