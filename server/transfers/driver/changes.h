/* The journal's list of what each transfer would change, has deleted or has found. Any thread. */
#pragma once

#include "server/transfers/driver/transfer.h"

/* At start, after the transfers' table. */
bool changes_open(struct error *err);
/* Stores as many as MOST_CHANGES leaves room for, and counts them in the transfer. */
void changes_store(struct transfer *transfer, struct result *result, const struct changes *changes);
/* Forgets a node's, which its next attempt finds anew. */
void changes_drop(struct transfer *transfer, struct result *result);
/* Gives {changes, next_cursor}: up to `limit` of those after the cursor. */
void changes_page(const char *id, int64_t cursor, int64_t limit, struct callback callback);
