/*
 * The settings. One table, in base/settings/, drives the structure below, the flags, the
 * environment, the INI file, --help, GET /v1/config and the reference page.
 * Loaded settings never change, so any thread may read them.
 */
#pragma once

#include "base/hostlist.h"

#include <stdint.h>
#include <stdio.h>

/* The C type of each kind of setting. */
typedef bool setting_BOOL;
typedef int64_t setting_INT;  /* within .min and .max */
typedef uint64_t setting_HEX; /* shown in hex; at most .max, if that is given */
typedef int64_t setting_SIZE; /* bytes, with units */
typedef int64_t setting_RATE; /* bytes a second, with units */
typedef double setting_SECONDS;
typedef double setting_NUMBER;
typedef int setting_CHOICE;          /* an index into .choices */
typedef char *setting_TEXT;          /* never NULL; "" when unset */
typedef struct strings setting_LIST; /* repeatable */

enum setting_id {
#define GROUP(title)
#define SETTING(name, kind, initial, ...) SETTING_##name,
#include "base/settings/all.def"
    SETTING_COUNT
};

/* In rising order of precedence. */
enum setting_origin {
    ORIGIN_DEFAULT,
    ORIGIN_FOREIGN, /* libfabric's or libpsm2's own variable */
    ORIGIN_FILE,
    ORIGIN_ENVIRONMENT,
    ORIGIN_FLAG,
};

struct settings {
#define GROUP(title)
#define SETTING(name, kind, initial, ...) setting_##kind name;
#include "base/settings/all.def"
    enum setting_origin origins[SETTING_COUNT];
};

enum {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON
};
/* Of a setting that is auto, yes or no. */
enum {
    WISH_AUTO,
    WISH_YES,
    WISH_NO
};
#define WISH_CHOICES "auto|yes|no"
enum {
    TAG_LAYOUT_AUTO,
    TAG_LAYOUT_60,
    TAG_LAYOUT_64
};
enum {
    COPY_MODE_AUTO,
    COPY_MODE_CMA_PUT,
    COPY_MODE_CMA_GET,
    COPY_MODE_NONE
};
enum {
    PATH_REC_NONE,
    PATH_REC_OPP,
    PATH_REC_UMAD
};

/* Reads flags (without the program and command), environment and file. NULL on failure. */
struct settings *settings_load(int argc, char *const argv[], struct error *err);
/*
 * Loads again, but each setting that does not reload keeps its value from `running`. *outcome
 * becomes {changed, needs_restart}, the names of those of either kind that differ.
 */
struct settings *settings_reload(int argc, char *const argv[], const struct settings *running,
                                 json_t **outcome, struct error *err);
struct settings *settings_defaults(struct error *err);
void settings_free(struct settings *settings);

/* Parses and stores one value, unless one of a higher origin is there. A list adds to its own. */
bool settings_set(struct settings *settings, const char *key, const char *text,
                  enum setting_origin origin, struct error *err);
/* The chosen word of a CHOICE, or the text of any other value; the caller frees it. */
char *settings_text(const struct settings *settings, enum setting_id id);

/* [{name, value, origin}]. Secrets stay in files, so no setting holds one. */
json_t *settings_describe(const struct settings *settings);
void settings_print_help(FILE *out);
void settings_print_reference(FILE *out);

/* What a worker needs to have the same settings, and back. */
json_t *settings_pack(const struct settings *settings);
struct settings *settings_unpack(const json_t *packed, struct error *err);
/* Sets the foreign variable of each `.exported` setting that is not at its default. */
void settings_export(const struct settings *settings);
