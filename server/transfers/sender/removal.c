#include "server/transfers/sender/removal.h"

#include "base/audit.h"
#include "base/clock.h"
#include "base/file.h"
#include "storage/excludes.h"
#include "storage/prune.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* A part then goes to the back of the export's queue, so that it holds no thread for long. */
#define SLICE_SECONDS 0.1
enum {
    PARTS = 4 /* each takes its share of the names in the top folder */
};

struct part {
    struct export_job job;
    struct removal *removal;
    struct prune *prune;
    bool finished;
};

struct removal {
    atomic_int references; /* the control loop's, and one for each submission */
    struct export_path at;
    struct attempt_plan plan;
    struct excludes excludes;
    struct strings barred;
    struct callback ended;
    atomic_bool stopped, holds_some;
    bool begun, is_folder; /* the first part's first run sets these, alone */
    atomic_int unfinished, unanswered;
    struct part parts[PARTS];

    pthread_mutex_t lock; /* guards what follows */
    struct attempt_status news;
    struct error err;
};

static void let_go(struct removal *removal)
{
    if (--removal->references > 0)
        return;
    for (size_t i = 0; i < PARTS; i++)
        prune_free(removal->parts[i].prune);
    excludes_free(&removal->excludes);
    strings_free(&removal->barred);
    codec_clear(&attempt_status_codec, &removal->news);
    free(removal);
}

static void give_up(struct removal *removal, const struct error *err)
{
    pthread_mutex_lock(&removal->lock);
    removal->err = removal->err.code ? removal->err : *err;
    pthread_mutex_unlock(&removal->lock);
    removal->stopped = true;
}

static void count(struct removal *removal, const struct pruned *pruned)
{
    struct attempt_status *news = &removal->news;
    pthread_mutex_lock(&removal->lock);
    if (!pruned->err.code) {
        news->progress.done.files += !pruned->is_folder;
        if (news->progress.deleted++ <= MOST_CHANGES && removal->plan.options.dry_run)
            changes_add(&news->changes, pruned->path, CHANGE_DELETE);
    } else if (news->progress.done.failed++ < MOST_NOTES) {
        struct file_note *note = LIST_APPEND(news->notes);
        if (note) {
            note->about.error = pruned->err;
            string_set(&note->about.path, *pruned->path ? pruned->path : ".");
        }
    }
    pthread_mutex_unlock(&removal->lock);
    if (pruned->err.code)
        removal->holds_some = true;
}

static enum prune_verdict judge(void *arg, const char *path, bool is_folder)
{
    const struct part *part = arg;
    struct removal *removal = part->removal;
    if (!strchr(path, '/') && &removal->parts[XXH3_64bits(path, strlen(path)) % PARTS] != part)
        return PRUNE_IGNORE;
    if (!excludes_match(&removal->excludes, path, is_folder))
        return PRUNE_REMOVE;
    removal->holds_some = true;
    return PRUNE_IGNORE;
}

static void remove_top(struct removal *removal, const struct place *place)
{
    struct pruned top = {"", removal->is_folder, {STATUS_OK, ""}};
    if (!removal->plan.options.dry_run &&
        (unlinkat(place->folder, place->name, top.is_folder ? AT_REMOVEDIR : 0) ||
         !sync_folder(place->folder)) &&
        errno != ENOENT)
        error_set_errno(&top.err, "cannot remove it");
    count(removal, &top);
}

static bool start_parts(struct removal *removal, const struct root *root, const struct place *place,
                        const struct stat *info, struct error *err)
{
    bool removes = !removal->plan.options.dry_run;
    char opened[32];
    int fd = openat(place->folder, place->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    snprintf(opened, sizeof opened, "/proc/self/fd/%d", fd);
    if (removes && (info->st_mode & S_IRWXU) != S_IRWXU && info->st_uid == user_present_uid())
        chmod(opened, (info->st_mode & ALLPERMS) | S_IRWXU);
    close_fd(&fd);
    for (struct part *part = removal->parts; part < removal->parts + PARTS; part++)
        if (!(part->prune = prune_new(
                  root, place, (struct prune_rules){judge, part, removes, &removal->barred}, err)))
            return false;
    return true;
}

/* A path that is gone after an interruption was removed before it. */
static void begin(struct removal *removal, const struct root *root)
{
    struct place place;
    struct stat info;
    struct error err;
    bool ok = removal_check(root, removal->at.path, &removal->plan.options, &removal->barred,
                            &place, &info, &err);
    removal->is_folder = ok && S_ISDIR(info.st_mode);
    if (removal->is_folder)
        ok = start_parts(removal, root, &place, &info, &err);
    else if (ok)
        remove_top(removal, &place);
    close_fd(&place.folder);
    if (!ok &&
        (err.code != STATUS_NOT_FOUND || !(removal->plan.options.force || removal->plan.resume)))
        give_up(removal, &err);
    removal->parts->finished = !ok || !removal->is_folder;
}

static void finish(struct removal *removal, const struct root *root)
{
    struct place place;
    struct error err;
    if (root_locate(root, removal->at.path, 0, &place, &err))
        remove_top(removal, &place);
    else if (err.code != STATUS_NOT_FOUND)
        give_up(removal, &err);
    close_fd(&place.folder);
}

static void run_slice(struct job *job)
{
    struct part *part = (struct part *)job;
    struct removal *removal = part->removal;
    struct pruned pruned;
    if (!removal->begun) {
        begin(removal, &part->job.root);
        return;
    }
    for (double end = clock_now() + SLICE_SECONDS; !removal->stopped && clock_now() < end;) {
        part->finished = !prune_step(part->prune, &pruned);
        if (part->finished)
            break;
        if (pruned.path)
            count(removal, &pruned);
    }
    if (part->finished && !--removal->unfinished && !removal->holds_some)
        finish(removal, &part->job.root);
}

static void submit(struct part *part)
{
    part->removal->references++;
    exports_submit(part->removal->at.export, &part->job);
}

static void slice_ended(struct export_job *job, const struct error *err)
{
    struct part *part = (struct part *)job;
    struct removal *removal = part->removal;
    if (err)
        give_up(removal, err);
    bool goes_on = !err && !part->finished && !removal->stopped;
    if (goes_on && !removal->begun) {
        removal->begun = true;
        removal->unfinished = removal->unanswered = PARTS;
        for (size_t i = 0; i < PARTS; i++)
            submit(&removal->parts[i]);
    } else if (goes_on) {
        submit(part);
    } else if (!--removal->unanswered) {
        pthread_mutex_lock(&removal->lock);
        struct error why = removal->err;
        pthread_mutex_unlock(&removal->lock);
        if (why.code)
            callback_error(removal->ended, &why);
        else
            callback_ok(removal->ended, json_null());
    }
}

static void slice_done(struct job *job)
{
    let_go(((struct part *)job)->removal);
}

static void audit_removal(const struct attempt_spec *spec, const char *driver)
{
    const char *user = spec->plan.actor.user;
    char target[NAME_SIZE + PATH_MAX];
    if (spec->plan.options.dry_run)
        return;
    snprintf(target, sizeof target, "%s/%s", spec->destination.export, spec->destination.path);
    audit_record("peer", json_pack("{ss ss so so so*}", "client", driver, "method", "REMOVE",
                                   "target", json_bytes(target), "transfer",
                                   json_sprintf("%016" PRIx64, spec->plan.transfer), "user",
                                   *user ? json_bytes(user) : NULL));
}

struct removal *removal_start(const struct attempt_spec *spec, const char *driver,
                              struct callback ended)
{
    struct error err;
    struct removal *removal = calloc(1, sizeof *removal);
    if (!removal) {
        callback_ok(ended, NULL);
        return NULL;
    }
    removal->references = removal->unanswered = 1;
    removal->at = spec->destination;
    removal->plan = spec->plan;
    removal->ended = ended;
    pthread_mutex_init(&removal->lock, NULL);
    codec_init(&attempt_status_codec, &removal->news);
    for (struct part *part = removal->parts; part < removal->parts + PARTS; part++) {
        part->removal = removal;
        part->job.job = (struct job){.run = run_slice, .done = slice_done};
        part->job.answer = slice_ended;
        part->job.actor = spec->plan.actor;
        part->job.writes = true;
    }
    bool ok = exports_locate(removal->at.export, removal->at.path, true, &spec->plan.actor, &err) &&
              exports_list_folders(&removal->barred, &err);
    for (size_t i = 0; ok && i < spec->send.exclude.count; i++)
        ok = excludes_add(&removal->excludes, spec->send.exclude.items[i], &err);
    if (ok) {
        audit_removal(spec, driver);
        submit(removal->parts);
    } else {
        callback_error(ended, &err);
    }
    return removal;
}

void removal_report(struct removal *removal, struct attempt_status *status)
{
    struct attempt_status *news = &removal->news;
    pthread_mutex_lock(&removal->lock);
    status->progress = news->progress;
    LIST_MOVE(status->notes, news->notes);
    LIST_MOVE(status->changes.list, news->changes.list);
    pthread_mutex_unlock(&removal->lock);
}

void removal_stop(struct removal *removal)
{
    if (!removal)
        return;
    removal->stopped = true;
    let_go(removal);
}
