/* The rows of the settings table, for the files that implement base/settings.h. */
#pragma once

#include "base/settings.h"

enum setting_kind {
    KIND_BOOL,
    KIND_INT,
    KIND_HEX,
    KIND_SIZE,
    KIND_RATE,
    KIND_SECONDS,
    KIND_NUMBER,
    KIND_CHOICE,
    KIND_TEXT,
    KIND_LIST,
};

struct setting {
    const char *group; /* set only in the rows that are headings */
    const char *key;
    enum setting_id id;
    enum setting_kind kind;
    size_t offset;
    const char *initial;
    const char *help;
    const char *shown_default; /* where the real default is worked out at start */
    double min, max;
    const char *choices;  /* "a|b|c" */
    const char *singular; /* a list's other name: --peer for peers */
    const char *foreign;  /* libfabric's or libpsm2's variable, read below our own */
    bool exported;        /* workers get the value in that variable */
    bool reloads;         /* a reload puts a new value in force */
    bool (*check)(const char *text, struct error *err); /* of a text that is not empty */
};

/* Ends with a row that has neither group nor key. */
extern const struct setting setting_rows[];

#define FOR_EACH_SETTING(row)                                                                      \
    for (const struct setting *(row) = setting_rows; (row)->group || (row)->key; (row)++)          \
        if ((row)->key)

static inline void *setting_field(const struct settings *settings, const struct setting *row)
{
    return (char *)settings + row->offset;
}

/* Finds a row by any spelling: letter case, '-' for '_', the singular. */
const struct setting *setting_find(const char *key, struct error *err);
