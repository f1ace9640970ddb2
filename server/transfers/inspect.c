#include "server/transfers/inspect.h"

#include "base/file.h"
#include "server/exports/exports.h"
#include "server/lanes/lanes.h"
#include "server/peers/peers.h"
#include "server/transfers/calls/calls.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_MEASURED = 4096,
    DEEPEST_MEASURED = 16
};

struct inspection {
    struct export_job job;
    struct inspect_call call;
    struct callback callback;
    struct facts facts;
    struct error err;
};

/* Adds up a tree's sizes, for choosing a broadcast's topology. False once it is large or deep. */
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
        ++*entries;
        small = *entries < MOST_MEASURED &&
                (!S_ISDIR(info.st_mode) || measure(fd, item->d_name, depth + 1, entries, bytes));
    }
    closedir(folder);
    return small;
}

static bool describe_source(const struct place *place, const struct inspect_call *call,
                            struct facts *facts, struct error *err)
{
    struct stat info;
    int64_t entries = 0;
    if (fstatat(place->folder, place->name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_errno(err, "cannot find %s", call->at.path);
    facts->folder = S_ISDIR(info.st_mode);
    if (!facts->folder && !S_ISREG(info.st_mode) && !S_ISLNK(info.st_mode))
        return fail(err, STATUS_WRONG_TYPE, "%s is neither a file nor a folder", call->at.path);
    if (!facts->folder)
        facts->size = info.st_size;
    else if (!call->measure || !measure(place->folder, place->name, 0, &entries, &facts->size))
        facts->size = INT64_MAX;
    return true;
}

static void describe_link(const struct root *root, const char *path, const struct place *target,
                          struct facts *facts)
{
    struct place link;
    struct error ignored;
    if (root_locate(root, path, 0, &link, &ignored) && strcmp(link.path, target->path)) {
        size_t folder = strlen(link.path) - strlen(link.name);
        bool beside = !strncmp(link.path, target->path, folder);
        string_set(&facts->link, *target->path ? target->path + (beside ? folder : 0) : ".");
    }
    close_fd(&link.folder);
}

static bool may_read(const struct place *place, struct error *err)
{
    int fd = openat(place->folder, place->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool denied = fd < 0 && errno == EACCES;
    close_fd(&fd);
    return !denied || fail(err, STATUS_PERMISSION, "cannot read %s: %s",
                           *place->path ? place->path : ".", strerror(EACCES));
}

/* Judges by the nearest folder that exists. A copy opens up a folder that is the user's own. */
static bool may_write(const struct root *root, const char *path, struct error *err)
{
    char nearest[PATH_MAX];
    struct stat info;
    int fd;
    COPY_TEXT(nearest, path);
    while ((fd = root_open_path(root, nearest, O_PATH | O_DIRECTORY, err)) < 0 && *nearest) {
        char *slash = strrchr(nearest, '/');
        *(slash ? slash : nearest) = '\0';
    }
    bool denied = fd >= 0 && !user_may_write(fd) && errno == EACCES &&
                  (strcmp(nearest, path) || fstat(fd, &info) || info.st_uid != user_present_uid());
    close_fd(&fd);
    return !denied || fail(err, STATUS_PERMISSION, "cannot write %s: %s", *path ? path : ".",
                           strerror(EACCES));
}

static bool may_remove(const struct root *root, const struct inspect_call *call, struct error *err)
{
    struct strings barred = {0};
    struct place place = {.folder = -1};
    struct stat info;
    bool ok =
        exports_list_folders(&barred, err) &&
        removal_check(root, call->at.path, &(struct copy_options){.recursive = call->recursive},
                      &barred, &place, &info, err);
    close_fd(&place.folder);
    strings_free(&barred);
    return ok || (call->force && err->code == STATUS_NOT_FOUND);
}

static void look(struct job *job)
{
    struct inspection *inspection = (struct inspection *)job;
    const struct inspect_call *call = &inspection->call;
    const struct root *root = &inspection->job.root;
    const char *path = call->at.path;
    struct facts *facts = &inspection->facts;
    struct error *err = &inspection->err;
    struct place place;
    int flags = call->dereference ? FOLLOW_LAST : 0;
    bool found = root_locate(root, path, flags, &place, err);
    bool ok = found ? call->writing || describe_source(&place, call, facts, err)
                    : call->writing && err->code == STATUS_NOT_FOUND;
    if (ok && call->refuses_removal)
        ok = may_remove(root, call, err);
    if (ok && inspection->job.as_user && (!call->writing || call->kind == KIND_COPY))
        ok = call->writing ? may_write(root, path, err) : may_read(&place, err);
    if (found && call->dereference)
        describe_link(root, path, &place, facts);
    close_fd(&place.folder);
    if (ok && path_join(facts->real, root->folder + 1, found ? place.path : path, err) &&
        position_find(root, path, flags, &facts->position, err) &&
        options_list(NULL, &facts->options, err) &&
        strings_add(&facts->options, "files", strlen("files"), err))
        err->code = STATUS_OK;
}

static void answer(struct export_job *job, const struct error *refusal)
{
    const struct inspection *inspection = (struct inspection *)job;
    struct error err = refusal ? *refusal : inspection->err;
    if (!refusal && err.code == STATUS_PERMISSION && job->as_user)
        error_prefix(&err, "%.200s/%.200s, as %s", job->info.folder, inspection->call.at.path,
                     job->actor.user);
    if (err.code) {
        error_prefix(&err, "%s on %s", inspection->call.writing ? "destination" : "source",
                     peers_self());
        callback_error(inspection->callback, &err);
    } else {
        callback_ok(inspection->callback, codec_encode(&facts_codec, &inspection->facts));
    }
}

static void discard(struct job *job)
{
    codec_clear(&facts_codec, &((struct inspection *)job)->facts);
    free(job);
}

static void serve_inspect(void *context, json_t *args, struct callback callback)
{
    const struct settings *settings = context;
    struct inspection *inspection = calloc(1, sizeof *inspection);
    if (!inspection) {
        callback_ok(callback, NULL);
    } else if (!call_decode(&inspect_call_codec, args, &inspection->call, callback)) {
        free(inspection);
    } else {
        struct inspect_call *call = &inspection->call;
        inspection->callback = callback;
        inspection->facts.rails = lanes_stats().rails;
        inspection->facts.encrypts_ip =
            settings->encrypt_lanes == WISH_AUTO && *settings->tls_cert_file;
        inspection->facts.max_endpoints = settings->max_endpoints;
        inspection->job = (struct export_job){.job = {.run = look, .done = discard},
                                              .answer = answer,
                                              .actor = call->actor,
                                              .writes = call->writing && call->kind != KIND_VERIFY};
        if (exports_locate(call->at.export, call->at.path, inspection->job.writes, &call->actor,
                           &inspection->err)) {
            COPY_TEXT(inspection->facts.export, call->at.export);
            exports_submit(call->at.export, &inspection->job);
        } else {
            answer(&inspection->job, NULL);
            free(inspection);
        }
    }
}

void inspect_start(const struct settings *settings)
{
    peers_serve_with(CALL_INSPECT, NULL, serve_inspect, (void *)settings);
}
