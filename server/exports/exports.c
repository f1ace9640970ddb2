/* The table of exports, and the watch over them. */
#include "server/exports/export.h"

#include "base/clock.h"
#include "base/log.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <utlist.h>

enum {
    MOST_EXPORTS = 256,
    PROBES_PER_TIMEOUT = 4
};
/* How long each of these waits for an export that does not answer. */
static const double STAGE_SECONDS = 3, REFRESH_SECONDS = 1, STOP_SECONDS = 1.5;

static struct shared shared = {.lock = PTHREAD_MUTEX_INITIALIZER};
static struct table {
    struct export *items[MOST_EXPORTS];
    bool read_only[MOST_EXPORTS], as_user[MOST_EXPORTS];
    size_t count;
} offered, staged;
static struct pool *watchers; /* one thread for `watch`, and one for `refresh` */
static bool left_threads;

/* With the lock held. False once clock_now has passed `deadline`. */
static bool await_change(double deadline)
{
    struct timespec until = clock_timespec(deadline);
    pthread_cond_timedwait(&shared.changed, &shared.lock, &until);
    return clock_now() < deadline;
}

static struct export *find(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (!strcmp(table->items[i]->info.name, name))
            return table->items[i];
    return NULL;
}

/* ---- Settings ---- */

/* An export that a reload leaves as it was keeps its threads, and what is known about it. */
static struct export *find_or_make(const char *name, const char *folder, struct error *err)
{
    struct export *export;
    LL_FOREACH(shared.all, export) {
        if (!strcmp(export->info.name, name) && !strcmp(export->given, folder))
            return export;
    }
    export = calloc(1, sizeof *export);
    if (!export) {
        fail_memory(err);
        return NULL;
    }
    export->shared = &shared;
    COPY_TEXT(export->info.name, name);
    COPY_TEXT(export->given, folder);
    export->prober = pool_start("export-probe", 1, err);
    if (!export->prober) {
        free(export);
        return NULL;
    }
    LL_PREPEND(shared.all, export);
    return export;
}

static bool stage_one(const char *item, struct error *err)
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

    char *colon = strrchr(text_trim(folder), ':');
    const char *flag = colon ? colon + 1 + strspn(colon + 1, " ") : "";
    bool read_only = !strcasecmp(flag, "ro");
    if (colon && (read_only || !strcasecmp(flag, "rw")))
        *colon = '\0';
    struct export *export = find_or_make(name, text_trim(folder), err);
    if (!export)
        return false;
    export->resolve_again = true;
    staged.read_only[staged.count] = read_only;
    staged.as_user[staged.count] = false;
    staged.items[staged.count++] = export;
    return true;
}

static bool is_awaited(const struct export *export, double seconds)
{
    return export->probing_since != 0 && !export->silent &&
           clock_now() < export->probing_since + seconds;
}

static void probe_and_wait(const struct table *table, double seconds)
{
    for (size_t i = 0; i < table->count; i++)
        export_probe(table->items[i]);
    for (size_t i = 0; i < table->count; i++)
        while (i < table->count && is_awaited(table->items[i], seconds))
            await_change(table->items[i]->probing_since + seconds);
}

static bool stage_user_exports(const char *list, struct error *err)
{
    char copy[PATH_MAX], *rest = copy;
    COPY_TEXT(copy, list);
    if (*list && !*shared.settings->user_exports)
        return fail(err, STATUS_INVALID, "the first one takes a restart");
    for (char *name; (name = strsep(&rest, ","));) {
        size_t i = 0;
        name = text_trim(name);
        while (i < staged.count && strcmp(staged.items[i]->info.name, name))
            i++;
        if (*name && i == staged.count)
            return fail(err, STATUS_INVALID, "there is no export named '%.64s'", name);
        if (*name)
            staged.as_user[i] = staged.items[i]->for_users = true;
    }
    return !*list || user_can_be_entered(err);
}

/* A folder that hangs or is not mounted is no fault of the settings, so it is accepted. */
static bool stage_all(const struct settings *settings, struct error *err)
{
    const struct strings *items = &settings->exports;
    for (size_t i = 0; i < items->count; i++)
        if (!stage_one(items->items[i], err))
            return fail_within(err, "exports: '%.100s'", items->items[i]);
    if (!stage_user_exports(settings->user_exports, err))
        return fail_within(err, "user_exports");
    probe_and_wait(&staged, STAGE_SECONDS);
    for (size_t i = 0; i < staged.count; i++) {
        struct export *export = staged.items[i];
        bool answered = export->probing_since == 0;
        export->silent |= !answered && !export->resolved;
        if (answered && export->misnamed) {
            *err = export->fault;
            return fail_within(err, "exports: '%.100s'", items->items[i]);
        }
    }
    return true;
}

bool exports_stage(const struct settings *settings, struct error *err)
{
    if (settings->exports.count > MOST_EXPORTS)
        return fail(err, STATUS_INVALID, "exports: more than the limit of %d", MOST_EXPORTS);
    if (!known_mounts_load(err))
        return false;
    pthread_mutex_lock(&shared.lock);
    bool ok = stage_all(settings, err);
    pthread_mutex_unlock(&shared.lock);
    return ok;
}

void exports_settle(bool keep)
{
    pthread_mutex_lock(&shared.lock);
    if (keep)
        offered = staged;
    for (size_t i = 0; i < offered.count; i++) {
        offered.items[i]->info.read_only = offered.read_only[i];
        offered.items[i]->for_users = offered.items[i]->info.as_user = offered.as_user[i];
    }
    staged.count = 0;
    pthread_mutex_unlock(&shared.lock);
}

/* ---- The watch ---- */

static void log_change(struct export *export)
{
    struct error why;
    enum export_state state = export_state(export, &why);
    if (state != export->logged && state == EXPORT_WELL)
        log_trace("core", "the export '%s' is back", export->info.name);
    else if (state != export->logged)
        log_warn("core", "%s", why.detail);
    export->logged = state;
}

/* Counts its own rounds, so that a gateway that was itself frozen does not blame its exports. */
static void watch(struct job *job)
{
    (void)job;
    pthread_mutex_lock(&shared.lock);
    while (!shared.hung_up) {
        for (struct export *export = shared.all; export; export = export->next) {
            export->silent |=
                export->probing_since != 0 && ++export->rounds_waited >= PROBES_PER_TIMEOUT;
            jobs_give_up(export);
        }
        for (size_t i = 0; i < offered.count; i++) {
            log_change(offered.items[i]);
            export_probe(offered.items[i]);
        }
        double next = clock_now() + shared.timeout / PROBES_PER_TIMEOUT;
        while (!shared.hung_up && await_change(next))
            continue;
    }
    pthread_mutex_unlock(&shared.lock);
}

static void refresh(json_t *args, struct callback callback)
{
    (void)args;
    pthread_mutex_lock(&shared.lock);
    if (!shared.hung_up)
        probe_and_wait(&offered, REFRESH_SECONDS);
    pthread_mutex_unlock(&shared.lock);
    callback_ok(callback, json_null());
}

void exports_refresh(struct callback callback)
{
    pthread_mutex_lock(&shared.lock);
    bool stopping = shared.hung_up;
    if (!stopping)
        pool_call(watchers, refresh, NULL, callback);
    pthread_mutex_unlock(&shared.lock);
    if (stopping)
        callback_ok(callback, json_null());
}

bool exports_health(size_t index, struct export_health *health)
{
    pthread_mutex_lock(&shared.lock);
    const struct export *export = index < offered.count ? offered.items[index] : NULL;
    if (export) {
        COPY_TEXT(health->name, export->info.name);
        health->state = export_state(export, &health->why);
        health->is_slow = export->probing_since != 0 && !is_awaited(export, REFRESH_SECONDS);
        health->read_only = export->info.read_only;
        health->write_errno = export->write_errno;
    }
    pthread_mutex_unlock(&shared.lock);
    return export;
}

void exports_note_stall(const char *name, double seconds)
{
    pthread_mutex_lock(&shared.lock);
    struct export *export = find(&offered, name);
    if (export)
        export->stalled_until = fmax(export->stalled_until, clock_now() + seconds);
    pthread_mutex_unlock(&shared.lock);
}

/* ---- Start and stop ---- */

bool exports_start(const struct settings *settings, struct error *err)
{
    static struct job watching = {.run = watch};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&shared.changed, &attributes);
    pthread_condattr_destroy(&attributes);
    shared.settings = settings;
    COPY_TEXT(shared.node, settings->node_name);
    shared.timeout = settings->export_timeout;
    known_mounts_start(settings->state_dir);

    bool ok = exports_stage(settings, err);
    exports_settle(ok);
    watchers = ok ? pool_start("export-watch", 2, err) : NULL;
    if (watchers)
        pool_submit(watchers, &watching);
    return watchers;
}

static bool is_busy(const struct export *export)
{
    return export->jobs || export->probing_since != 0;
}

static void await_idle(void)
{
    struct error why;
    double deadline = clock_now() + STOP_SECONDS;
    for (const struct export *export = shared.all; export; export = export->next)
        while (is_busy(export) && export_state(export, &why) != EXPORT_HUNG &&
               await_change(deadline))
            continue;
}

void exports_hang_up(void)
{
    pthread_mutex_lock(&shared.lock);
    shared.hung_up = true;
    if (watchers)
        pthread_cond_broadcast(&shared.changed);
    pthread_mutex_unlock(&shared.lock);
    pool_stop(watchers);

    pthread_mutex_lock(&shared.lock);
    await_idle();
    for (struct export *export = shared.all; export; export = export->next)
        jobs_give_up(export);
    while (shared.answering)
        await_change(clock_now() + STOP_SECONDS);
    pthread_mutex_unlock(&shared.lock);
}

/* Nothing is freed while a thread is stuck, as it may yet wake. */
void exports_stop(void)
{
    struct export *export, *after;
    pthread_mutex_lock(&shared.lock);
    await_idle();
    LL_FOREACH(shared.all, export) {
        if (is_busy(export))
            log_warn("core", "stopping without waiting for the export '%s', which hangs",
                     export->info.name);
        left_threads |= is_busy(export);
    }
    offered.count = 0;
    pthread_mutex_unlock(&shared.lock);
    if (left_threads)
        return;
    LL_FOREACH_SAFE(shared.all, export, after) {
        pool_stop(export->prober);
        pool_stop(export->threads);
        free(export);
    }
    shared.all = NULL;
    known_mounts_stop();
}

bool exports_left_threads(void)
{
    return left_threads;
}

/* ---- Finding and using one ---- */

static bool is_for(const struct export *export, const struct actor *actor)
{
    return export->info.as_user ? *actor->user : actor->rights != RIGHTS_USER;
}

static struct export *find_for(const char *name, bool writing, const struct actor *actor,
                               struct error *err)
{
    struct export *export = find(&offered, name);
    if (!export)
        error_set(err, STATUS_UNKNOWN_EXPORT,
                  "%s has no export named '%.64s': add it there with --export NAME=DIR",
                  shared.node, name);
    else if (!is_for(export, actor))
        error_set(err, STATUS_FORBIDDEN, "the export '%s' on %s %s", name, shared.node,
                  export->info.as_user ? "is reached only as a user: name a 'user' to act for"
                                       : "is not open to users: it is not one of user_exports");
    else if (writing && export->info.read_only)
        error_set(err, STATUS_READ_ONLY, "the export '%s' on %s is read-only", name, shared.node);
    else
        return export;
    return NULL;
}

static bool is_usable(const struct export *export, struct error *err)
{
    enum export_state state = export_state(export, err);
    return export->resolved && state != EXPORT_HUNG && state != EXPORT_UNMOUNTED;
}

bool exports_find(const char *name, bool for_writing, const struct actor *actor,
                  struct export_info *info, struct error *err)
{
    pthread_mutex_lock(&shared.lock);
    const struct export *export = find_for(name, for_writing, actor, err);
    bool ok = export && is_usable(export, err);
    if (ok)
        *info = export->info;
    pthread_mutex_unlock(&shared.lock);
    return ok;
}

bool exports_find_folder(const char *folder, bool as_user, char name[NAME_SIZE], struct error *err)
{
    const struct export *found = NULL;
    pthread_mutex_lock(&shared.lock);
    for (size_t i = 0; i < offered.count; i++) {
        const struct export *export = offered.items[i];
        if (!strcmp(export->resolved ? export->info.folder : export->given, folder) &&
            export->info.as_user == as_user && (!found || found->info.read_only))
            found = export;
    }
    if (found)
        snprintf(name, NAME_SIZE, "%s", found->info.name);
    pthread_mutex_unlock(&shared.lock);
    return found ||
           fail(err, STATUS_UNKNOWN_EXPORT, "%s does not export %.300s", shared.node, folder);
}

/* How much of `path` is the export's folder, as that was written or with its links resolved. */
static int held_length(const struct export *export, const char *path)
{
    char given[PATH_MAX];
    COPY_TEXT(given, export->given);
    if (export->resolved && path_within(path, export->info.folder + 1))
        return (int)strlen(export->info.folder + 1);
    return *given == '/' && path_clean(given, &(struct error){0}) && path_within(path, given)
               ? (int)strlen(given)
               : -1;
}

static bool fail_outside(const char *path, const struct actor *actor, struct error *err)
{
    char list[sizeof err->detail] = "";
    for (size_t i = 0; i < offered.count; i++)
        if (is_for(offered.items[i], actor))
            snprintf(strchr(list, '\0'), sizeof list - strlen(list), "%s%s (%s)", *list ? ", " : "",
                     offered.items[i]->given, offered.items[i]->info.name);
    return fail(err, STATUS_UNKNOWN_EXPORT, "/%.150s is in no export of %s that is open to you%s%s",
                path, shared.node, *list ? "; those are " : ", which has none", list);
}

/* The deepest export wins. Of equals, one that can be written, and then the caller's kind. */
bool exports_locate(char name[NAME_SIZE], char path[PATH_MAX], bool for_writing,
                    const struct actor *actor, struct error *err)
{
    int best = -1, length = 0;
    if (strcmp(name, ABSOLUTE_PATH))
        return true;
    pthread_mutex_lock(&shared.lock);
    for (size_t i = 0; i < offered.count; i++) {
        const struct export *export = offered.items[i];
        int held = held_length(export, path);
        int rank = 4 * held + 2 * !(for_writing && export->info.read_only) +
                   (export->info.as_user == (actor->rights != RIGHTS_ADMINISTRATOR));
        if (held >= 0 && rank > best && is_for(export, actor)) {
            best = rank;
            length = held + (path[held] == '/');
            snprintf(name, NAME_SIZE, "%s", export->info.name);
        }
    }
    bool found = best >= 0 || fail_outside(path, actor, err);
    pthread_mutex_unlock(&shared.lock);
    memmove(path, path + length, strlen(path + length) + 1);
    return found;
}

bool exports_list_folders(struct strings *folders, struct error *err)
{
    bool ok = true;
    pthread_mutex_lock(&shared.lock);
    for (size_t i = 0; ok && i < offered.count; i++) {
        const struct export *export = offered.items[i];
        const char *folder = export->resolved ? export->info.folder : export->given;
        ok = strings_add(folders, folder, strlen(folder), err);
    }
    pthread_mutex_unlock(&shared.lock);
    return ok;
}

static json_t *describe_blocks(const struct statvfs *space, fsblkcnt_t count)
{
    uint64_t bytes = (uint64_t)count * space->f_frsize;
    return space->f_blocks ? json_integer((json_int_t)bytes) : json_null();
}

json_t *exports_describe(const struct actor *actor)
{
    json_t *list = json_array();
    pthread_mutex_lock(&shared.lock);
    for (size_t i = 0; i < offered.count; i++) {
        const struct export_info *info = &offered.items[i]->info;
        const struct statvfs *space = &offered.items[i]->space;
        if (actor && actor->rights == RIGHTS_USER && !info->as_user)
            continue;
        json_array_append_new(
            list, json_pack("{ss sb sb so* so*}", "name", info->name, "read_only", info->read_only,
                            "as_user", info->as_user, "bytes_free",
                            actor ? describe_blocks(space, space->f_bavail) : NULL, "bytes_total",
                            actor ? describe_blocks(space, space->f_blocks) : NULL));
    }
    pthread_mutex_unlock(&shared.lock);
    return list;
}

void exports_submit(const char *name, struct export_job *job)
{
    struct error err;
    pthread_mutex_lock(&shared.lock);
    job->export = find_for(name, job->writes, &job->actor, &err);
    job->as_user = job->export && job->export->info.as_user;
    jobs_add(&shared, job, true, job->export ? NULL : &err);
    pthread_mutex_unlock(&shared.lock);
}

void exports_continue(struct export_job *job)
{
    pthread_mutex_lock(&shared.lock);
    jobs_add(&shared, job, false, NULL);
    pthread_mutex_unlock(&shared.lock);
}
