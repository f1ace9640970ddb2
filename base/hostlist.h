/* Lists of texts, and Slurm's hostlist syntax: "n[01-04,9],login1". Any thread. */
#pragma once

#include "base/status.h"

enum {
    HOSTLIST_MOST = 4096
};

struct strings {
    char **items;
    size_t count;
};

/* As reallocarray, but it leaves room to spare, so that adding one at a time stays cheap. */
void *array_grow(void *items, size_t count, size_t item_size);
bool strings_add(struct strings *list, const char *text, size_t length, struct error *err);
void strings_free(struct strings *list);

/* Expands into an empty list, keeping order and zero padding and dropping repeats. */
bool hostlist_expand(const char *text, struct strings *names, struct error *err);
/*
 * Copies `pattern` with `name` for each "{node}", and the number that ends the name for each
 * "{number}". False if the result does not fit.
 */
bool hostlist_fill(const char *pattern, const char *name, char *text, size_t size);
/* The names as one hostlist, with runs of numbers folded. The caller frees it; NULL without memory.
 */
char *hostlist_fold(const struct strings *names);
