#include "base/settings_table.h"

#include "base/cpuset.h"
#include "base/fields.h"
#include "base/log.h"
#include "base/net.h"
#include "base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stddef.h>
#include <string.h>
#include <uuid/uuid.h>

static bool check_name(const char *text, struct error *err)
{
    return name_valid(text) ||
           fail(err, STATUS_INVALID, "use 1 to 63 letters, digits, '.', '_' and '-'");
}

static bool check_uuid(const char *text, struct error *err)
{
    uuid_t uuid;
    return !uuid_parse(text, uuid) ||
           fail(err, STATUS_INVALID, "write a UUID as 00FF00FF-0000-0000-0000-00FF00FF00FF");
}

static bool check_lane_address(const char *text, struct error *err)
{
    struct subnet subnet;
    return !strchr(text, '/') || subnet_parse(text, &subnet, err);
}

static bool check_cores(const char *text, struct error *err)
{
    cpu_set_t cpus;
    return cpuset_usable(text, &cpus, err);
}

static bool check_words(const char *text, const char *choices, const char *what, struct error *err)
{
    for (char word[NAME_SIZE]; *(text += strspn(text, "^, "));) {
        size_t length = strcspn(text, ", ");
        snprintf(word, sizeof word, "%.*s", (int)length, text);
        if (choice_index(choices, word) < 0)
            return choice_known(choices, word, what, err);
        text += length;
    }
    return true;
}

static bool check_subsystems(const char *text, struct error *err)
{
    return check_words(text, LOG_SUBSYSTEMS, "subsystem", err);
}

static bool check_hooks(const char *text, struct error *err)
{
    return check_words(text, "noop|perf|fault", "hook", err);
}

const struct setting setting_rows[] = {
#define GROUP(title) {.group = (title)},
#define SETTING(name, type, initial_text, ...)                                                     \
    {.key = #name,                                                                                 \
     .id = SETTING_##name,                                                                         \
     .kind = KIND_##type,                                                                          \
     .offset = offsetof(struct settings, name),                                                    \
     .initial = (initial_text),                                                                    \
     __VA_ARGS__},
#include "base/settings/all.def"
    {0},
};

const struct setting *setting_find(const char *key, struct error *err)
{
    char wanted[NAME_SIZE];
    COPY_TEXT(wanted, key);
    for (char *at = wanted; *at; at++)
        *at = *at == '-' ? '_' : (char)tolower((unsigned char)*at);

    FOR_EACH_SETTING(row) {
        if (!strcmp(row->key, wanted) || (row->singular && !strcmp(row->singular, wanted)))
            return row;
    }
    const char *nearest = NULL;
    unsigned least = UINT_MAX;
    FOR_EACH_SETTING(row) {
        unsigned distance = text_distance(wanted, row->key);
        if (distance < least) {
            least = distance;
            nearest = row->key;
        }
    }
    fail(err, STATUS_INVALID, "unknown setting '%.64s': did you mean '%s'?", key, nearest);
    return NULL;
}
