/* Looking at an export's folder: whether it answers, is mounted, and can be written. */
#include "server/exports/export.h"

#include "base/clock.h"
#include "storage/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct look {
    struct export_info info;
    enum export_state state;
    struct error fault;
    bool misnamed;
};

/* A folder that is absent may be so because the file system that holds it is. */
static bool explain_errno(struct look *look, const char *folder)
{
    int number = errno;
    if (number == ENOTDIR)
        error_set(&look->fault, STATUS_INVALID, "%s is not a folder", folder);
    else
        error_set_errno(&look->fault, "cannot use %s", folder);
    look->state = EXPORT_BROKEN;
    look->misnamed = number == ENOENT || number == ENOTDIR || number == EACCES || number == ELOOP ||
                     number == ENAMETOOLONG;
    known_mounts_find(folder, look->info.mount);
    if (number != ENOENT || !*look->info.mount)
        return false;
    struct root root;
    struct error ignored;
    if (root_open(&root, look->info.mount, &ignored)) {
        bool mounted = root_check_mount(&root, look->info.mount, &ignored);
        root_close(&root);
        if (mounted)
            return false;
    }
    look->state = EXPORT_UNMOUNTED;
    look->misnamed = false;
    return fail_unmounted(&look->fault, look->info.mount);
}

static bool open_mounted(struct look *look, struct root *root)
{
    struct export_info *info = &look->info;
    char now[PATH_MAX];
    if (!root_open(root, info->folder, &look->fault))
        return explain_errno(look, info->folder);
    uint64_t identity = root_identity(root);
    if (identity && identity == info->identity)
        return true;
    root_find_mount(root, now);
    const struct user *paused = user_pause();
    known_mounts_add(now);
    user_resume(paused);
    known_mounts_find(info->folder, info->mount);
    if (path_within(now, info->mount)) {
        info->identity = identity;
        return true;
    }
    root_close(root);
    look->state = EXPORT_UNMOUNTED;
    return fail_unmounted(&look->fault, info->mount);
}

static bool resolve(struct look *look, const char *given)
{
    char folder[PATH_MAX];
    if (!realpath(given, folder))
        return explain_errno(look, given);
    COPY_TEXT(look->info.folder, folder);
    return true;
}

static void explain_fault(const struct export *export, struct error *why)
{
    *why = export->fault;
    error_prefix(why, "the export '%s' on %s", export->info.name, export->shared->node);
}

bool export_open(struct export *export, struct export_info *info, struct root *root,
                 struct error *err)
{
    pthread_mutex_lock(&export->shared->lock);
    struct look look = {.info = export->info};
    bool resolves = !export->resolved || export->resolve_again, for_users = export->for_users;
    export->resolve_again = false;
    pthread_mutex_unlock(&export->shared->lock);

    bool found = !resolves || resolve(&look, export->given);
    bool ok = found && open_mounted(&look, root);

    /* The gateway's user, or any one user, may have no access. That says nothing of the others. */
    if (!ok && for_users && look.fault.code == STATUS_PERMISSION) {
        *err = look.fault;
        return false;
    }

    pthread_mutex_lock(&export->shared->lock);
    if (resolves && found) {
        COPY_TEXT(export->info.folder, look.info.folder);
        export->resolved = true;
    }
    COPY_TEXT(export->info.mount, look.info.mount);
    export->info.identity = ok ? look.info.identity : 0;
    export->seen = look.state;
    export->fault = look.fault;
    export->misnamed = look.misnamed;
    if (!ok)
        explain_fault(export, err);
    pthread_mutex_unlock(&export->shared->lock);
    *info = look.info;
    return ok;
}

/* A network file system answers a plain stat from its cache, long after its server has gone. */
static void probe(struct job *job)
{
    struct export *export = (struct export *)job;
    struct export_info info;
    struct root root;
    struct error ignored;
    struct statx facts;
    struct statvfs space = {0};
    int write_errno = 0;
    pthread_mutex_lock(&export->shared->lock);
    export->info.identity = 0; /* a probe always reads the table of mounts */
    pthread_mutex_unlock(&export->shared->lock);
    if (export_open(export, &info, &root, &ignored)) {
        statx(root.fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MODE, &facts);
        if (faccessat(root.fd, ".", W_OK, AT_EACCESS) != 0)
            write_errno = errno;
        fstatvfs(root.fd, &space);
        root_close(&root);
    }
    pthread_mutex_lock(&export->shared->lock);
    export->space = space;
    export->write_errno = export->for_users && write_errno != EROFS ? 0 : write_errno;
    export->probing_since = 0;
    export->silent = false;
    if (export->resolve_again) /* a reload came in mid-probe */
        export_probe(export);
    pthread_cond_broadcast(&export->shared->changed);
    pthread_mutex_unlock(&export->shared->lock);
}

void export_probe(struct export *export)
{
    if (export->probing_since != 0)
        return;
    export->probing_since = clock_now();
    export->rounds_waited = 0;
    export->probe.run = probe;
    pool_submit(export->prober, &export->probe);
}

enum export_state export_state(const struct export *export, struct error *why)
{
    const char *name = export->info.name, *node = export->shared->node;
    if (export->silent || export->stuck >= EXPORT_THREADS) {
        error_set(why, STATUS_UNAVAILABLE,
                  "the export '%s' on %s hangs: its file system does not answer", name, node);
        return EXPORT_HUNG;
    }
    if (export->seen != EXPORT_WELL) {
        explain_fault(export, why);
        return export->seen;
    }
    if (!export->stuck && export->stalled_until < clock_now())
        return EXPORT_WELL;
    error_set(why, STATUS_UNAVAILABLE, "the export '%s' on %s hangs for some of its files", name,
              node);
    return EXPORT_STALLED;
}
