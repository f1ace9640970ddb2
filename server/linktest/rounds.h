/* Who meets whom in each round of a link test. No node has two partners at once. Pure functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct match {
    unsigned one, other;
};

/* With `all_pairs`, in these every two of `count` nodes meet once; else each meets three others. */
unsigned rounds_needed(size_t count, bool all_pairs);
/* Fills `matches`, which has room for `count` / 2, and returns how many there are. */
size_t round_matches(size_t count, bool all_pairs, unsigned round, struct match *matches);
