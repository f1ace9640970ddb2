#include "server/files/files.h"

#include "base/clock.h"
#include "base/file.h"
#include "server/files/listing.h"
#include "server/files/store.h"
#include "server/peers/peers.h"
#include "storage/staged.h"
#include "storage/times.h"

#include <fcntl.h>
#include <string.h>

enum {
    LISTING_SECONDS = 30
};

static void serve_exports(json_t *args, struct callback callback)
{
    struct actor actor;
    struct error err;
    if (codec_decode(&actor_codec, args, &actor, &err))
        callback_ok(callback, json_pack("{ss so}", "node", peers_self(), "exports",
                                        exports_describe(&actor)));
    else
        callback_error(callback, &err);
}

bool files_start(const struct settings *settings, struct error *err)
{
    peers_serve("files.exports", NULL, serve_exports);
    peers_serve("files.list", NULL, listing_serve);
    return store_start(settings->state_dir, err);
}

void files_list_exports(const char *node, const struct actor *actor, struct callback callback)
{
    peers_call_for(actor, node, "files.exports", codec_encode(&actor_codec, actor), LISTING_SECONDS,
                   callback);
}

void files_list(const char *node, const struct file_address *address, const char *cursor,
                int64_t limit, struct callback callback)
{
    json_t *args =
        json_pack("{ss so so sI}", "export", address->export, "path", json_bytes(address->path),
                  "cursor", json_bytes(cursor), "limit", (json_int_t)limit);
    if (json_object_update_new(args, codec_encode(&actor_codec, &address->actor))) {
        json_decref(args);
        args = NULL;
    }
    peers_call_for(&address->actor, node, "files.list", args, LISTING_SECONDS, callback);
}

static bool check_not_staged(const char *path, struct error *err)
{
    const char *slash = strrchr(path, '/');
    return !is_staged_name(slash ? slash + 1 : path, NULL) ||
           fail(err, STATUS_INVALID, "names of this form are kept for unfinished copies");
}

bool file_address_set(struct file_address *address, const char *export, const char *path,
                      struct error *err)
{
    if (!name_valid(export) && strcmp(export, ABSOLUTE_PATH))
        return fail(err, STATUS_UNKNOWN_EXPORT,
                    "'%.64s' cannot be an export: its name has letters, digits, '.', '_' and '-'",
                    export);
    COPY_TEXT(address->export, export);
    return path_join(address->path, path, "", err) && path_clean(address->path, err) &&
           check_not_staged(address->path, err);
}

static bool check_type(const struct stat *status, const char *path, struct error *err)
{
    return S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) ||
           fail(err, STATUS_WRONG_TYPE, "%.300s is neither a regular file nor a folder", path);
}

int file_open(const struct root *root, const char *path, struct stat *status, struct error *err)
{
    struct place place;
    if (!root_locate(root, path, FOLLOW_LAST, &place, err))
        return -1;
    /* Opening a device can act on it, so look first; and look again, as the name can move. */
    const char *shown = *path ? path : ".";
    int fd = -1;
    bool ok = (!fstatat(place.folder, place.name, status, AT_SYMLINK_NOFOLLOW) ||
               fail_errno(err, "%.300s", shown)) &&
              check_type(status, shown, err);
    if (ok) {
        fd = openat(place.folder, place.name,
                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        ok = ((fd >= 0 && !fstat(fd, status)) || fail_errno(err, "%.300s", shown)) &&
             check_type(status, shown, err);
    }
    if (!ok)
        close_fd(&fd);
    close_fd(&place.folder);
    return fd;
}

/* The ETag holds the mtime, which a rename or a chmod leaves alone. */
static double seconds_until_tag_settles(struct stat status)
{
    status.st_ctim = status.st_mtim;
    return seconds_until_settled(&status);
}

bool file_settle(int fd, struct stat *status, bool *settled)
{
    if (!stat_fresh(fd, "", status))
        return false;
    struct timespec written = status->st_mtim;
    double pause = seconds_until_tag_settles(*status);
    *settled = true;
    if (pause == 0)
        return true;
    while (pause > 0) {
        clock_sleep(pause);
        pause = seconds_until_tag_settles(*status);
    }
    if (!stat_fresh(fd, "", status))
        return false;
    *settled = !memcmp(&written, &status->st_mtim, sizeof written);
    return true;
}

void file_tag(const struct stat *status, char tag[FILE_TAG_SIZE])
{
    snprintf(tag, FILE_TAG_SIZE, "\"%jx-%jx-%jx.%lx\"", (uintmax_t)status->st_ino,
             (uintmax_t)status->st_size, (uintmax_t)status->st_mtim.tv_sec,
             (unsigned long)status->st_mtim.tv_nsec);
}

bool file_tag_matches(const char *tag, const char *condition)
{
    return *condition == '*' || (*tag && strstr(condition, tag));
}

/* RFC 3339 has four digits for the year, and a file system takes any time that it is given. */
static json_t *describe_time(struct timespec time)
{
    char text[TIME_TEXT_SIZE];
    struct tm parts;
    if (!gmtime_r(&time.tv_sec, &parts) || parts.tm_year < 1000 - 1900 ||
        parts.tm_year > 9999 - 1900)
        return json_null();
    strftime(text, sizeof text, "%FT%T", &parts);
    return json_sprintf("%s.%03ldZ", text, time.tv_nsec / 1000000);
}

json_t *file_describe(const char *name, const struct stat *status, const char *target)
{
    if (!status)
        return json_pack("{so sn sn sn sn sn}", "name", json_bytes(name), "type", "size", "mode",
                         "mtime", "target");
    mode_t mode = status->st_mode;
    const char *type = S_ISREG(mode)   ? "file"
                       : S_ISDIR(mode) ? "folder"
                       : S_ISLNK(mode) ? "symlink"
                                       : "other";
    return json_pack("{so ss so so so so}", "name", json_bytes(name), "type", type, "size",
                     S_ISREG(mode) ? json_integer(status->st_size) : json_null(), "mode",
                     json_sprintf("%04o", mode & ALLPERMS), "mtime", describe_time(status->st_mtim),
                     "target", json_bytes(target));
}
