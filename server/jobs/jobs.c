#include "server/jobs/jobs.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "server/control/control.h"
#include "server/events/events.h"
#include "server/journal/journal.h"
#include "server/peers/peers.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define READ_SECONDS 1.0
#define REMEMBERED_SECONDS 3600.0

struct mark {
    char job[NAME_SIZE], user[NAME_SIZE];
    double since;
    double ended_at; /* by clock_now; 0 while the mark is there */
    bool seen;
};
static CODEC(mark, FIELD(mark, job), FIELD(mark, user, .presence = NULL_IF_UNSET),
             FIELD_AS(TIME, mark, since));

static struct {
    const struct settings *settings;
    struct jobs_listener *listeners;
    struct timer timer;
    pthread_mutex_t lock; /* is held to change the list, and by other threads to read it */
    LIST_OF(mark) marks;
} jobs = {.lock = PTHREAD_MUTEX_INITIALIZER};

#define FOR_EACH_MARK()                                                                            \
    for (struct mark *mark = jobs.marks.items; mark && mark < jobs.marks.items + jobs.marks.count; \
         mark++)

static struct mark *find(const char *job)
{
    FOR_EACH_MARK()
        if (!strcmp(mark->job, job))
            return mark;
    return NULL;
}

/* Returns whether the job is new. A job that was requeued has its old id. */
static bool note_mark(const char *job)
{
    char path[PATH_MAX], user[NAME_SIZE + 2];
    struct error ignored;
    struct mark *mark = find(job);
    bool begun = !mark || mark->ended_at != 0;
    if (!mark)
        mark = LIST_APPEND(jobs.marks);
    if (!mark)
        return false;
    if (begun)
        *mark = (struct mark){.since = clock_wall()};
    COPY_TEXT(mark->job, job);
    mark->seen = true;
    snprintf(path, sizeof path, "%s/%s", jobs.settings->job_dir, job);
    if (file_read_text(path, user, sizeof user, &ignored))
        COPY_TEXT(mark->user, text_trim(user));
    return begun;
}

/* Returns whether one has just ended. */
static bool end_unseen(void)
{
    size_t kept = 0;
    bool ended = false;
    FOR_EACH_MARK() {
        if (!mark->seen && mark->ended_at == 0) {
            mark->ended_at = clock_now();
            ended = true;
        }
        if (mark->seen || clock_now() - mark->ended_at < REMEMBERED_SECONDS)
            jobs.marks.items[kept++] = *mark;
    }
    jobs.marks.count = kept;
    for (size_t i = 0; i < kept; i++)
        jobs.marks.items[i].seen = false;
    return ended;
}

json_t *jobs_describe(void)
{
    json_t *list = json_array();
    pthread_mutex_lock(&jobs.lock);
    FOR_EACH_MARK() {
        json_t *hold = mark->ended_at == 0 ? codec_encode(&mark_codec, mark) : NULL;
        json_object_set_new(hold, "owner", json_string("job"));
        json_array_append_new(list, hold);
    }
    pthread_mutex_unlock(&jobs.lock);
    return list;
}

/* The journal has the marks as they were, so that a restart can tell which jobs have ended. */
static json_t *store(json_t *params, struct error *err)
{
    return journal_query("UPDATE jobs SET marks_json = ?", json_incref(params), err);
}

void jobs_refresh(void)
{
    DIR *folder = opendir(jobs.settings->job_dir);
    bool begun = false;
    if (!folder && errno != ENOENT) {
        log_warn("lanes", "cannot read job_dir, %s: %m", jobs.settings->job_dir);
        return;
    }
    pthread_mutex_lock(&jobs.lock);
    for (const struct dirent *item; folder && (item = readdir(folder));)
        if (name_valid(item->d_name))
            begun |= note_mark(item->d_name);
    bool ended = end_unseen();
    pthread_mutex_unlock(&jobs.lock);
    if (folder)
        closedir(folder);
    if (!begun && !ended)
        return;
    json_t *params = json_pack("[o]", jobs_describe());
    if (params)
        journal_call(store, params, NO_CALLBACK);
    events_publish("jobs", json_pack("{so}", "holds", jobs_describe()));
    for (struct jobs_listener *listener = jobs.listeners; listener; listener = listener->next)
        listener->changed(listener->arg, begun);
}

void jobs_listen(struct jobs_listener *listener)
{
    LL_APPEND(jobs.listeners, listener);
}

static const struct mark *first_holder(void)
{
    FOR_EACH_MARK()
        if (mark->ended_at == 0)
            return mark;
    return NULL;
}

bool jobs_hold_node(void)
{
    return first_holder();
}

bool job_goes_on(const struct actor *actor, struct error *err)
{
    const struct mark *mark = find(actor->job);
    return !mark || mark->ended_at == 0 ||
           fail(err, STATUS_CANCELLED, "the job %s has ended on %s", mark->job, peers_self());
}

bool jobs_admit(const struct actor *actor, struct error *err)
{
    const struct mark *own = actor ? find(actor->job) : NULL, *holder = first_holder();
    if (actor && !job_goes_on(actor, err))
        return false;
    if (!holder || (own && (actor->rights != RIGHTS_USER || !strcmp(own->user, actor->user))))
        return true;
    return fail(err, STATUS_DRAINING, "the job %s holds %s: only its own transfers run there",
                holder->job, peers_self());
}

static void tick(void *arg)
{
    jobs_refresh();
    timer_set(control_loop(), &jobs.timer, READ_SECONDS, tick, arg);
}

static void begin(void)
{
    tick(NULL);
}

static json_t *load(json_t *args, struct error *err)
{
    (void)args;
    return journal_query("SELECT marks_json FROM jobs", NULL, err);
}

bool jobs_start(const struct settings *settings, struct error *err)
{
    static const char *const steps[] = {
        "CREATE TABLE jobs (marks_json TEXT NOT NULL); INSERT INTO jobs VALUES ('[]')"};
    jobs.settings = settings;
    json_t *rows =
        journal_migrate("jobs", steps, COUNT_OF(steps), err) ? journal_run(load, NULL, err) : NULL;
    const json_t *stored = json_object_get(json_array_get(rows, 0), "marks");
    bool ok = rows;
    for (size_t i = 0; ok && i < json_array_size(stored); i++) {
        struct mark *mark = LIST_APPEND(jobs.marks);
        ok = mark ? codec_decode(&mark_codec, json_array_get(stored, i), mark, err)
                  : fail_memory(err);
    }
    json_decref(rows);
    if (ok)
        loop_run(control_loop(), begin);
    return ok;
}

static void end(void)
{
    timer_cancel(control_loop(), &jobs.timer);
    jobs.listeners = NULL;
    pthread_mutex_lock(&jobs.lock);
    free(jobs.marks.items);
    jobs.marks.items = NULL;
    jobs.marks.count = 0;
    pthread_mutex_unlock(&jobs.lock);
}

void jobs_stop(void)
{
    loop_run(control_loop(), end);
}
