#include "server/journal/journal.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/pool.h"
#include "base/text.h"
#include "server/journal/damage.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <utlist.h>

#define SYNC_COMMITS "PRAGMA synchronous = FULL;"

static const double CHECK_SECONDS = 2, LONGEST_SILENCE = 30;

struct entry {
    struct entry *prev, *next;
    journal_fn *fn;
    json_t *args, *result;
    struct callback callback;
    bool syncs;
    struct error err;
};

struct statement {
    const char *sql;
    sqlite3_stmt *prepared;
    UT_hash_handle hh;
};

static sqlite3 *db;
static struct statement *statements;
static int folder_lock = -1;
static struct pool *thread;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *waiting; /* while there are any, `batch` is submitted */

static struct journal_files files = {.mark = -1};
static bool seems_corrupt;
static bool owes_sync; /* a commit has not been synced */
static struct loop *watcher;
static struct timer watch_timer;
/* Under `lock`. Each error is STATUS_OK while there is none. */
static struct error fault, set_aside;
static double check_asked_at; /* 0 unless a check waits or runs */

static bool note_fault(const struct error *err)
{
    pthread_mutex_lock(&lock);
    bool fresh = fault.code == STATUS_OK;
    fault = *err;
    pthread_mutex_unlock(&lock);
    if (fresh)
        log_warn("journal", "%s", err->detail);
    return false;
}

static bool fail_sqlite(struct error *err)
{
    int code = sqlite3_errcode(db), number = sqlite3_system_errno(db);
    bool of_disk = code == SQLITE_IOERR || code == SQLITE_CANTOPEN;
    bool full = code == SQLITE_FULL || (of_disk && (number == ENOSPC || number == EDQUOT));
    bool corrupt = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    error_set(err, full ? STATUS_NO_SPACE : STATUS_IO, "the journal in state_dir failed: %s%s",
              full ? "its disk is full; free some space" : sqlite3_errmsg(db),
              corrupt ? "; restart the gateway" : "");
    seems_corrupt |= corrupt;
    /* Any other failure is that of one statement. */
    if (full || corrupt || of_disk || code == SQLITE_READONLY || code == SQLITE_BUSY)
        note_fault(err);
    return false;
}

static sqlite3_stmt *prepare(const char *sql, struct error *err)
{
    struct statement *statement;
    HASH_FIND_PTR(statements, &sql, statement);
    if (statement)
        return statement->prepared;
    statement = calloc(1, sizeof *statement);
    if (!statement || sqlite3_prepare_v2(db, sql, -1, &statement->prepared, NULL) != SQLITE_OK) {
        fail_sqlite(err);
        free(statement);
        return NULL;
    }
    statement->sql = sql;
    HASH_ADD_PTR(statements, sql, statement);
    if (hash_added(statement->hh))
        return statement->prepared;
    fail_memory(err);
    sqlite3_finalize(statement->prepared);
    free(statement);
    return NULL;
}

static int bind(sqlite3_stmt *statement, int index, const json_t *value)
{
    if (json_is_null(value))
        return sqlite3_bind_null(statement, index);
    if (json_is_boolean(value))
        return sqlite3_bind_int(statement, index, json_is_true(value));
    if (json_is_integer(value))
        return sqlite3_bind_int64(statement, index, json_integer_value(value));
    if (json_is_real(value))
        return sqlite3_bind_double(statement, index, json_real_value(value));
    if (json_is_string(value))
        return sqlite3_bind_text(statement, index, json_string_value(value), -1, SQLITE_STATIC);
    char *text = json_dumps(value, JSON_COMPACT);
    return text ? sqlite3_bind_text(statement, index, text, -1, free) : SQLITE_NOMEM;
}

static void add_column(json_t *row, sqlite3_stmt *statement, int column)
{
    const char *name = sqlite3_column_name(statement, column);
    size_t length = strlen(name);
    bool nested = length > 5 && !strcmp(name + length - 5, "_json");
    int type = sqlite3_column_type(statement, column);
    json_t *value = json_null();
    if (type == SQLITE_INTEGER) {
        value = json_integer(sqlite3_column_int64(statement, column));
    } else if (type == SQLITE_FLOAT) {
        value = json_real(sqlite3_column_double(statement, column));
    } else if (type != SQLITE_NULL) {
        const char *text = (const char *)sqlite3_column_text(statement, column);
        value = nested ? json_loads(text, 0, NULL) : json_string(text);
    }
    json_object_setn_new(row, name, nested ? length - 5 : length, value);
}

json_t *journal_query(const char *sql, json_t *params, struct error *err)
{
    sqlite3_stmt *statement = prepare(sql, err);
    if (!statement) {
        json_decref(params);
        return NULL;
    }
    json_t *rows = json_array();
    size_t count = json_array_size(params);
    int code =
        rows && (int)count == sqlite3_bind_parameter_count(statement) ? SQLITE_OK : SQLITE_NOMEM;
    for (size_t i = 0; code == SQLITE_OK && i < count; i++)
        code = bind(statement, (int)i + 1, json_array_get(params, i));
    while ((code == SQLITE_OK || code == SQLITE_ROW) &&
           (code = sqlite3_step(statement)) == SQLITE_ROW) {
        json_t *row = json_object();
        for (int column = 0; column < sqlite3_column_count(statement); column++)
            add_column(row, statement, column);
        json_array_append_new(rows, row);
    }
    if (code != SQLITE_DONE) {
        (void)(code == SQLITE_NOMEM ? fail_memory(err) : fail_sqlite(err));
        json_decref(rows);
        rows = NULL;
    }
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    json_decref(params);
    return rows;
}

bool journal_execute(const char *sql, json_t *params, struct error *err)
{
    json_t *rows = journal_query(sql, params, err);
    bool ok = rows;
    json_decref(rows);
    return ok;
}

static void run_entry(struct entry *entry)
{
    struct error ignored;
    fail_memory(&entry->err);
    if (!journal_execute("SAVEPOINT job", NULL, &entry->err))
        return;
    entry->result = entry->fn(entry->args, &entry->err);
    if (!entry->result)
        journal_execute("ROLLBACK TO job", NULL, &ignored);
    journal_execute("RELEASE job", NULL, &ignored);
}

/*
 * SQLite would not notice: it goes on writing files that have left the folder, and reading from its
 * cache. Outside a transaction.
 */
static bool files_are_sound(struct error *err)
{
    enum files_state state = journal_files_compare(&files);
    if (state == FILES_GONE) {
        error_set(err, STATUS_IO,
                  "the journal in state_dir failed: its files were removed, emptied or replaced; "
                  "restart the gateway");
        return note_fault(err);
    }
    if (state == FILES_UNTOUCHED && !seems_corrupt)
        return true;
    struct error found;
    sqlite3_db_release_memory(db); /* so that the pages are read from the files */
    seems_corrupt = !database_is_sound(db, &found);
    journal_files_remember(&files);
    if (!seems_corrupt)
        return true;
    error_set(err, STATUS_IO, "the journal in state_dir failed: %s; restart the gateway",
              found.detail);
    return note_fault(err);
}

static bool commit_changes(struct error *err)
{
    json_t *rows = journal_query(READ_COMMITS, NULL, err);
    json_int_t commits = int_at(json_array_get(rows, 0), "version") + 1;
    bool ok = rows &&
              journal_execute("REPLACE INTO versions VALUES ('commits', ?)",
                              json_pack("[I]", commits), err) &&
              journal_execute("COMMIT", NULL, err);
    json_decref(rows);
    if (ok)
        journal_files_mark(&files, commits);
    return ok;
}

/* With `damage`, only reading is allowed: a change would be lost at the next start. */
static bool commit(bool changed, bool syncs, const struct error *damage, struct error *err)
{
    if (changed && damage) {
        *err = *damage;
        return false;
    }
    bool unsynced = changed || (owes_sync && !damage);
    owes_sync = unsynced && !syncs; /* a sync that fails is not tried again, so reads still work */
    return unsynced && syncs ? commit_changes(err) : journal_execute("COMMIT", NULL, err);
}

static bool run_script(const char *sql, struct error *err)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK || fail_sqlite(err);
}

static bool run_together(struct entry *first, const struct entry *end, const struct error *damage,
                         struct error *err)
{
    struct error ignored;
    int changes = sqlite3_total_changes(db);
    bool syncs = false;
    for (const struct entry *entry = first; entry != end; entry = entry->next)
        syncs |= entry->syncs;
    bool ok = run_script(syncs ? SYNC_COMMITS "BEGIN" : "PRAGMA synchronous = NORMAL; BEGIN", err);
    for (struct entry *entry = first; ok && entry != end; entry = entry->next) {
        run_entry(entry);
        /* After some faults, such as a full disk, SQLite undoes the whole transaction itself. */
        ok = !sqlite3_get_autocommit(db);
        *err = entry->err;
    }
    if (ok && commit(sqlite3_total_changes(db) != changes, syncs, damage, err))
        return true;
    journal_execute("ROLLBACK", NULL, &ignored);
    for (struct entry *entry = first; entry != end; entry = entry->next) {
        json_decref(entry->result);
        entry->result = NULL;
    }
    return false;
}

/* It is larger than most writes, so that it does not pass where they still fail. */
static bool try_writing(void)
{
    struct error err;
    bool ok =
        run_script(SYNC_COMMITS, &err) &&
        journal_execute("REPLACE INTO versions VALUES ('trial', zeroblob(65536))", NULL, &err) &&
        journal_execute("DELETE FROM versions WHERE subject = 'trial'", NULL, &err);
    journal_files_remember(&files);
    return ok;
}

static void try_recovering(void)
{
    pthread_mutex_lock(&lock);
    bool faulty = fault.code != STATUS_OK;
    pthread_mutex_unlock(&lock);
    if (!faulty || !try_writing())
        return;
    pthread_mutex_lock(&lock);
    fault.code = STATUS_OK;
    pthread_mutex_unlock(&lock);
    log_trace("journal", "the journal takes writes again");
}

static void run_batch(struct job *job)
{
    (void)job;
    pthread_mutex_lock(&lock);
    struct entry *entries = waiting, *entry, *after;
    waiting = NULL;
    pthread_mutex_unlock(&lock);

    /* If the batch fails, each job gets a try alone: reads still work on a full disk. */
    struct error err, found;
    const struct error *damage = files_are_sound(&found) ? NULL : &found;
    int changes = sqlite3_total_changes(db);
    bool together = run_together(entries, NULL, damage, &err);
    if (together && sqlite3_total_changes(db) != changes)
        try_recovering();
    DL_FOREACH(entries, entry) {
        if (!together && !run_together(entry, entry->next, damage, &err)) {
            log_warn("journal", "%s", err.detail);
            entry->err = err;
        }
    }
    if (sqlite3_total_changes(db) != changes)
        journal_files_remember(&files);
    DL_FOREACH_SAFE(entries, entry, after) {
        json_decref(entry->args);
        if (entry->result)
            callback_ok(entry->callback, entry->result);
        else
            callback_error(entry->callback, &entry->err);
        free(entry);
    }
}

static void submit(journal_fn *fn, json_t *args, bool syncs, struct callback callback)
{
    static struct job batch = {.run = run_batch};
    struct entry *entry = malloc(sizeof *entry);
    if (!entry) {
        json_decref(args);
        callback_ok(callback, NULL);
        return;
    }
    *entry = (struct entry){.fn = fn, .args = args, .callback = callback, .syncs = syncs};
    pthread_mutex_lock(&lock);
    bool first = !waiting;
    DL_APPEND(waiting, entry);
    pthread_mutex_unlock(&lock);
    if (first)
        pool_submit(thread, &batch);
}

void journal_call(journal_fn *fn, json_t *args, struct callback callback)
{
    submit(fn, args, true, callback);
}

void journal_call_unsynced(journal_fn *fn, json_t *args, struct callback callback)
{
    submit(fn, args, false, callback);
}

struct outcome {
    sem_t given;
    json_t *result;
    struct error *err;
};

static void give_outcome(void *arg, json_t *result, const struct error *err)
{
    struct outcome *outcome = arg;
    outcome->result = result;
    if (err)
        *outcome->err = *err;
    sem_post(&outcome->given);
}

json_t *journal_run(journal_fn *fn, json_t *args, struct error *err)
{
    struct outcome outcome = {.err = err};
    sem_init(&outcome.given, 0, 0);
    journal_call(fn, args, (struct callback){give_outcome, &outcome});
    TEMP_FAILURE_RETRY(sem_wait(&outcome.given));
    sem_destroy(&outcome.given);
    return outcome.result;
}

static json_t *migrate(json_t *args, struct error *err)
{
    const char *subject = text_at(args, "subject");
    const json_t *steps = json_object_get(args, "steps");
    json_t *rows = journal_query("SELECT version FROM versions WHERE subject = ?",
                                 json_pack("[s]", subject), err);
    size_t found = (size_t)int_at(json_array_get(rows, 0), "version");
    size_t wanted = json_array_size(steps);
    bool ok = rows && (found <= wanted ||
                       fail(err, STATUS_UNSUPPORTED,
                            "the journal's %s are in format %zu, and this psmgate knows up to %zu: "
                            "run the later release, or use another state_dir",
                            subject, found, wanted));
    json_decref(rows);
    for (size_t step = found; ok && step < wanted; step++)
        ok = run_script(json_string_value(json_array_get(steps, step)), err) &&
             journal_execute("REPLACE INTO versions VALUES (?, ?)",
                             json_pack("[si]", subject, (int)step + 1), err);
    return ok ? json_null() : NULL;
}

bool journal_migrate(const char *subject, const char *const steps[], size_t count,
                     struct error *err)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_string(steps[i]));
    return journal_run(migrate, json_pack("{ss so}", "subject", subject, "steps", list), err);
}

/* ---- Health ---- */

static bool disk_is_full(void)
{
    struct statvfs disk;
    return !statvfs(files.folder, &disk) && disk.f_blocks &&
           !(geteuid() ? disk.f_bavail : disk.f_bfree);
}

/* Finds a fault before a client's write does, and finds its end. */
static void check(struct job *job)
{
    (void)job;
    struct error err;
    bool sound = files_are_sound(&err);
    if (sound && journal_is_well(&err) && disk_is_full())
        try_writing();
    else if (sound)
        try_recovering();
    bool kept = journal_was_set_aside(&err) && journal_files_find_set_aside(&files, &err);
    pthread_mutex_lock(&lock);
    set_aside = kept ? err : (struct error){0};
    check_asked_at = 0;
    pthread_mutex_unlock(&lock);
}

static void ask_for_check(void *arg)
{
    static struct job job = {.run = check};
    pthread_mutex_lock(&lock);
    bool idle = check_asked_at == 0;
    if (idle)
        check_asked_at = clock_now();
    pthread_mutex_unlock(&lock);
    if (idle)
        pool_submit(thread, &job);
    timer_set(watcher, &watch_timer, CHECK_SECONDS, ask_for_check, arg);
}

static void begin_watching(void)
{
    timer_set(watcher, &watch_timer, CHECK_SECONDS, ask_for_check, NULL);
}

bool journal_is_well(struct error *err)
{
    pthread_mutex_lock(&lock);
    *err = fault;
    bool silent = check_asked_at != 0 && clock_now() > check_asked_at + LONGEST_SILENCE;
    pthread_mutex_unlock(&lock);
    if (silent)
        return fail(err, STATUS_IO, "the journal in state_dir failed: its disk does not answer");
    return err->code == STATUS_OK;
}

bool journal_was_set_aside(struct error *why)
{
    pthread_mutex_lock(&lock);
    *why = set_aside;
    pthread_mutex_unlock(&lock);
    return why->code != STATUS_OK;
}

/* ---- Start and stop ---- */

static bool lock_folder(const char *folder, struct error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/lock", folder);
    if (!make_folders(folder, 0700, err))
        return fail_within(err, "state_dir");
    folder_lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (folder_lock >= 0 && !flock(folder_lock, LOCK_EX | LOCK_NB))
        return true;
    if (errno == ENOSYS || errno == ENOLCK)
        return fail(err, STATUS_UNSUPPORTED,
                    "the file system of %s has no locks, which the journal needs: set state_dir to "
                    "a folder on a local disk",
                    folder);
    if (errno != EWOULDBLOCK)
        return fail_errno(err, "state_dir: cannot lock %s", path);
    return fail(err, STATUS_CONFLICT,
                "another psmgate is using the state folder %s: stop it, or set another state_dir",
                folder);
}

static bool open_database(const char *path, struct error *err)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600); /* SQLite would make it 0644 */
    if (fd < 0)
        return fail_errno(err, "cannot open %s", path);
    close(fd);
    return ((sqlite3_open(path, &db) == SQLITE_OK || fail_sqlite(err)) &&
            run_script("PRAGMA busy_timeout = 2000; PRAGMA journal_mode = WAL;" SYNC_COMMITS
                       "PRAGMA foreign_keys = ON;"
                       "PRAGMA temp_store = MEMORY;"
                       "CREATE TABLE IF NOT EXISTS versions"
                       " (subject TEXT PRIMARY KEY, version INTEGER NOT NULL)",
                       err)) ||
           fail_within(err, "%s", path);
}

bool journal_start(const struct settings *settings, struct error *err)
{
    if (!lock_folder(settings->state_dir, err) ||
        !journal_files_prepare(&files, settings->state_dir, err) ||
        !open_database(files.database, err))
        return false;
    journal_files_remember(&files);
    journal_files_find_set_aside(&files, &set_aside);
    thread = pool_start("journal", 1, err);
    watcher = thread ? loop_start("journal-watch", err) : NULL;
    if (watcher)
        loop_run(watcher, begin_watching);
    return watcher;
}

void journal_stop(void)
{
    if (watcher)
        loop_stop(watcher);
    loop_free(watcher);
    pool_stop(thread);
    struct statement *statement = statements, *after;
    HASH_CLEAR(hh, statements);
    for (; statement; statement = after) {
        after = statement->hh.next;
        sqlite3_finalize(statement->prepared);
        free(statement);
    }
    if (db && (seems_corrupt || journal_files_compare(&files) == FILES_GONE))
        sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1,
                          NULL); /* keeps them as they are */
    sqlite3_close(db);
    close_fd(&files.mark);
    close_fd(&folder_lock);
}
