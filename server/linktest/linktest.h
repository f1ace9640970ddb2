/* The link tests that this gateway drives: one at a time, and the last few are kept. Any thread. */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

enum {
    MOST_PAIRS_IN_PAGE = 10000
};

/* For the main thread. */
bool linktest_start(const struct settings *settings, struct error *err);
void linktest_stop(void);

/* Each gives the test: once it has ended, or after `wait` seconds. The first takes `body`. */
void linktest_create(json_t *body, double wait, struct callback callback);
void linktest_get(const char *id, double wait, int64_t first, int64_t limit,
                  struct callback callback);
void linktest_cancel(const char *id, struct callback callback);
/* Gives an array of summaries, newest first. */
void linktest_list(struct callback callback);
