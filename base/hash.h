/*
 * uthash, set so that an insert that finds no memory fails instead of ending the process. Include
 * this and never <uthash.h>, and check hash_added after every HASH_ADD.
 */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* Whether the last HASH_ADD with this handle, such as `item->hh`, put the item in the table. */
#define hash_added(handle) ((handle).tbl != NULL)
