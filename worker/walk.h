/* Walking a source, one entry at a time, in bounded memory. For one I/O thread at a time. */
#pragma once

#include "storage/excludes.h"
#include "worker/entry.h"
#include "worker/tree.h"

struct walk;

/* NULL if memory is short. */
struct walk *walk_new(const struct tree *tree, const struct excludes *excludes);
void walk_free(struct walk *walk);
/*
 * Gives the next entry, without attributes, good until the next call; false at the end. A folder
 * comes before what it holds. The second and later names of a file come last, as hard links.
 * What cannot be read comes as an ENTRY_ERROR.
 */
bool walk_next(struct walk *walk, struct entry *entry);
