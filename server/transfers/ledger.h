/* The transfers' table in the journal. All but ledger_start are jobs for journal_call. */
#pragma once

#include "base/settings.h"

bool ledger_start(const struct settings *settings, struct error *err);

/* {key, request} -> {record} if that key has been used, else {}. KEY_REUSED for another request. */
json_t *ledger_find_key(json_t *args, struct error *err);
/* {record, key, request} -> {}; or as ledger_find_key, if the key has just been used. */
json_t *ledger_add(json_t *args, struct error *err);
/* record -> {}. One that has ended makes room in the history. */
json_t *ledger_save(json_t *record, struct error *err);
/* {id} -> record */
json_t *ledger_get(json_t *args, struct error *err);
/* {id} -> the record, queued again. CONFLICT unless it has failed or was cancelled. */
json_t *ledger_reopen(json_t *args, struct error *err);
/* {after} -> [{number, record}]: a batch of those that have not ended, oldest first. */
json_t *ledger_unfinished(json_t *args, struct error *err);
/* A filter, with the ids of those `running` -> {transfers, next_cursor} */
json_t *ledger_list(json_t *args, struct error *err);
