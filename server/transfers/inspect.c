/* Looking at one end of a transfer before it starts. The looking is done on the disk's threads. */
#include "base/fields.h"
#include "base/file.h"
#include "server/exports/exports.h"
#include "server/lanes/lanes.h"
#include "server/peers/peers.h"
#include "server/transfers/ends.h"
#include "storage/confine.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_MEASURED = 4096,
    DEEPEST_MEASURED = 16
};

static const struct settings *settings;
static struct pool *disk;

json_t *end_message(const json_t *order, const char *end, struct error *err)
{
    struct export_info export;
    const json_t *location = json_object_get(order, end);
    bool receives = !strcmp(end, "destination");
    if (!exports_find(text_at(location, "export"), receives, &export, err))
        return NULL;
    json_t *message = json_pack("{ss so ss}", "role", receives ? "receive" : "send", "folder",
                                json_bytes(export.folder), "path", text_at(location, "path"));
    if (!json_object_update_missing(message, json_object_get(order, "common")))
        return message;
    json_decref(message);
    fail_memory(err);
    return NULL;
}

/* Adds up a tree's sizes, for choosing a broadcast's shape. False once it is large or deep. */
static bool measure(int parent, const char *name, int depth, int64_t *entries, int64_t *bytes)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    bool small = depth < DEEPEST_MEASURED;
    if (!folder) {
        close_fd(&fd);
        return small;
    }
    struct stat info;
    for (const struct dirent *item; small && (item = readdir(folder));) {
        if (!strcmp(item->d_name, ".") || !strcmp(item->d_name, "..") ||
            fstatat(fd, item->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        *bytes += S_ISREG(info.st_mode) ? info.st_blocks * 512 : 0;
        small = ++*entries < MOST_MEASURED &&
                (!S_ISDIR(info.st_mode) || measure(fd, item->d_name, depth + 1, entries, bytes));
    }
    closedir(folder);
    return small;
}

static bool describe_source(const struct place *place, const json_t *args, json_t *facts,
                            struct error *err)
{
    struct stat info;
    if (fstatat(place->folder, place->name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_errno(err, "cannot find %s", text_at(args, "path"));
    bool folder = S_ISDIR(info.st_mode);
    if (!folder && !S_ISREG(info.st_mode))
        return fail(err, STATUS_WRONG_TYPE, "%s is neither a file nor a folder",
                    text_at(args, "path"));
    int64_t entries = 0, size = folder ? 0 : info.st_size;
    if (folder &&
        !(bool_at(args, "measure") && measure(place->folder, place->name, 0, &entries, &size)))
        size = INT64_MAX;
    return !json_object_update_new(facts, json_pack("{sb sI si sI}", "folder", folder, "size",
                                                    (json_int_t)size, "rails",
                                                    (int)lanes_stats().rails, "max_endpoints",
                                                    (json_int_t)settings->max_endpoints)) ||
           fail_memory(err);
}

static bool look(const struct root *root, const json_t *args, json_t *facts, struct error *err)
{
    char path[PATH_MAX] = "", real[PATH_MAX];
    struct place place = {.folder = -1};
    bool writing = bool_at(args, "writing");
    bytes_at(args, "path", path, sizeof path);
    if (!path_clean(path, err))
        return false;
    bool found = root_locate(root, path, FOLLOW_LAST, &place, err);
    bool ok = found ? writing || describe_source(&place, args, facts, err)
                    : writing && err->code == STATUS_NOT_FOUND;
    ok = ok && path_join(real, root->folder + 1, found ? place.path : path, err);
    if (ok)
        json_object_set_new(facts, "real", json_bytes(real));
    if (found)
        close_fd(&place.folder);
    return ok;
}

/* {export, path, writing, measure} -> {real}, and for a source {folder, size, rails, ...} */
static void inspect(json_t *args, struct callback callback)
{
    struct error err;
    struct export_info export;
    struct root root;
    json_t *facts = json_object();
    bool ok = exports_find(text_at(args, "export"), bool_at(args, "writing"), &export, &err) &&
              root_open(&root, export.folder, &err);
    if (ok) {
        ok = look(&root, args, facts, &err);
        root_close(&root);
    }
    if (ok) {
        callback_ok(callback, facts);
        return;
    }
    json_decref(facts);
    error_prefix(&err, "%s on %s", bool_at(args, "writing") ? "destination" : "source",
                 peers_self());
    callback_error(callback, &err);
}

static void serve_inspect(json_t *args, struct callback callback)
{
    pool_call(disk, inspect, json_deep_copy(args), callback);
}

void inspect_start(const struct settings *loaded, struct pool *threads)
{
    settings = loaded;
    disk = threads;
    peers_serve("transfers.inspect", NULL, serve_inspect);
}
