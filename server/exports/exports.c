#include "server/exports/exports.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    MOST_EXPORTS = 256
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table {
    struct export_info *items;
    size_t count;
} exports, staged;
static char node[NAME_SIZE];

static const struct export_info *find(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (!strcmp(table->items[i].name, name))
            return &table->items[i];
    return NULL;
}

static bool parse_export(const char *item, struct export_info *info, struct error *err)
{
    char copy[PATH_MAX + NAME_SIZE], *folder = copy;
    COPY_TEXT(copy, item);
    const char *name = text_trim(strsep(&folder, "="));
    if (!folder || !name_valid(name))
        return fail(err, STATUS_INVALID,
                    "write an export as NAME=DIR or NAME=DIR:ro, with a name of letters, digits, "
                    "'.', '_' and '-'");
    if (find(&staged, name))
        return fail(err, STATUS_INVALID, "the name is used twice");
    COPY_TEXT(info->name, name);

    char *colon = strrchr(text_trim(folder), ':');
    const char *flag = colon ? colon + 1 + strspn(colon + 1, " ") : "";
    info->read_only = !strcasecmp(flag, "ro");
    if (colon && (info->read_only || !strcasecmp(flag, "rw")))
        *colon = '\0';
    folder = text_trim(folder);
    struct stat found;
    if (!realpath(folder, info->folder) || stat(info->folder, &found) != 0)
        return fail_errno(err, "cannot use %s", folder);
    return S_ISDIR(found.st_mode) || fail(err, STATUS_INVALID, "%s is not a folder", folder);
}

bool exports_stage(const struct settings *settings, struct error *err)
{
    const struct strings *items = &settings->exports;
    if (items->count > MOST_EXPORTS)
        return fail(err, STATUS_INVALID, "exports: more than the limit of %d", MOST_EXPORTS);
    staged.items = calloc(items->count + 1, sizeof *staged.items);
    if (!staged.items)
        return fail_memory(err);
    for (; staged.count < items->count; staged.count++)
        if (!parse_export(items->items[staged.count], &staged.items[staged.count], err))
            return fail_within(err, "exports: '%.100s'", items->items[staged.count]);
    return true;
}

void exports_settle(bool keep)
{
    pthread_mutex_lock(&lock);
    free(keep ? exports.items : staged.items);
    if (keep)
        exports = staged;
    staged = (struct table){0};
    pthread_mutex_unlock(&lock);
}

bool exports_start(const struct settings *settings, struct error *err)
{
    COPY_TEXT(node, settings->node_name);
    bool ok = exports_stage(settings, err);
    exports_settle(ok);
    return ok;
}

void exports_stop(void)
{
    exports_settle(true); /* nothing is staged */
}

bool exports_find(const char *name, bool for_writing, struct export_info *info, struct error *err)
{
    pthread_mutex_lock(&lock);
    const struct export_info *found = find(&exports, name);
    if (found)
        *info = *found;
    pthread_mutex_unlock(&lock);
    if (!found)
        return fail(err, STATUS_UNKNOWN_EXPORT,
                    "%s has no export named '%.64s': add it there with --export NAME=DIR", node,
                    name);
    return !for_writing || !info->read_only ||
           fail(err, STATUS_READ_ONLY, "the export '%s' on %s is read-only", name, node);
}

json_t *exports_describe(void)
{
    json_t *list = json_array();
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < exports.count; i++)
        json_array_append_new(list, json_pack("{ss sb}", "name", exports.items[i].name, "read_only",
                                              exports.items[i].read_only));
    pthread_mutex_unlock(&lock);
    return list;
}
