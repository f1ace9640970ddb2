#include "server/journal/damage.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

#define SET_ASIDE "journal-damaged-"
#define fail_damaged(err, ...) fail(err, STATUS_CONFLICT, __VA_ARGS__)

static const char *in_folder(const char *folder, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%.3900s/%.190s", folder, name);
    return path;
}

/* ---- Examining ---- */

static bool fail_query(sqlite3 *db, struct error *err)
{
    int code = sqlite3_errcode(db);
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return fail_damaged(err, "it is corrupt (%s)", sqlite3_errmsg(db));
    return fail(err, STATUS_IO, "%s", sqlite3_errmsg(db));
}

/* The first column of the first row; "" if there is none. */
static bool ask(sqlite3 *db, const char *sql, char *text, size_t size, struct error *err)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK)
        return fail_query(db, err);
    int code = sqlite3_step(statement);
    const unsigned char *value = code == SQLITE_ROW ? sqlite3_column_text(statement, 0) : NULL;
    snprintf(text, size, "%s", value ? (const char *)value : "");
    bool ok = code == SQLITE_ROW || code == SQLITE_DONE || fail_query(db, err);
    sqlite3_finalize(statement);
    return ok;
}

/* SQLite checks how its pages are built, not what they hold. It may be built without json_valid. */
static bool records_are_sound(sqlite3 *db, struct error *err)
{
    static const char make_query[] =
        "SELECT group_concat(printf('SELECT %Q FROM \"%w\" WHERE NOT json_valid(coalesce(\"%w\","
        " 0))', t.name, t.name, c.name), ' UNION ALL ') FROM sqlite_master t,"
        " pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name GLOB '*_json'";
    char query[8192], table[NAME_SIZE] = "";
    if (!ask(db, "SELECT json_valid(0)", query, sizeof query, err))
        return true;
    if (!ask(db, make_query, query, sizeof query, err) ||
        (*query && !ask(db, query, table, sizeof table, err)))
        return false;
    return !*table || fail_damaged(err, "it is corrupt (a record of its %s is garbled)", table);
}

bool database_is_sound(sqlite3 *db, struct error *err)
{
    char verdict[160];
    if (!ask(db, "PRAGMA integrity_check(1)", verdict, sizeof verdict, err))
        return false;
    const char *last_line = strrchr(verdict, '\n');
    if (strcmp(verdict, "ok"))
        return fail_damaged(err, "it is corrupt (%s)", last_line ? last_line + 1 : verdict);
    return records_are_sound(db, err);
}

/* Without its table the count is 0: a first start may have been killed before it made that. */
static bool examine_content(sqlite3 *db, off_t size, int64_t marked, struct error *err)
{
    char text[32];
    int64_t page_size = 0, commits = 0;
    if (!ask(db, "PRAGMA page_size", text, sizeof text, err))
        return false;
    if (parse_int(text, &page_size) && page_size && size % page_size)
        return fail_damaged(err, "it was cut short, to %jd bytes", (intmax_t)size);
    if (!database_is_sound(db, err) ||
        !ask(db, "SELECT 1 FROM sqlite_master WHERE name = 'versions'", text, sizeof text, err) ||
        (*text && !ask(db, READ_COMMITS, text, sizeof text, err)))
        return false;
    parse_int(text, &commits);
    return commits >= marked ||
           fail_damaged(err,
                        "its last %" PRId64 " commits are gone: journal.db-wal was removed, cut "
                        "short or garbled, or journal.db is an older copy",
                        marked - commits);
}

/* Fails with CONFLICT for damage. */
static bool examine(const struct journal_files *files, struct error *err)
{
    char path[PATH_MAX], text[32];
    int64_t marked = 0;
    struct stat status;
    if (file_read_text(in_folder(files->folder, "journal.mark", path), text, sizeof text, err))
        parse_int(text, &marked);
    /* Releases that left no mark made this folder after their journal. */
    bool expected = marked > 0 || !access(in_folder(files->folder, "uploads-v1", path), F_OK);
    if (stat(files->database, &status) != 0)
        return errno == ENOENT ? !expected || fail_damaged(err, "it was removed")
                               : fail(err, STATUS_IO, "%s", strerror(errno));
    if (!status.st_size)
        return !expected || fail_damaged(err, "it was emptied");

    sqlite3 *db;
    bool ok = sqlite3_open_v2(files->database, &db, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK ||
              fail_query(db, err);
    if (ok) { /* closing must leave damaged files as they are */
        sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        sqlite3_busy_timeout(db, 2000);
        ok = examine_content(db, status.st_size, marked, err);
    }
    sqlite3_close(db);
    return ok;
}

/* ---- Setting aside ---- */

static bool set_aside(const struct journal_files *files, const char *reason, struct error *err)
{
    static const char *const names[] = {"journal.db", "journal.db-wal", "journal.db-shm",
                                        "journal.mark"};
    char time[TIME_TEXT_SIZE], name[NAME_SIZE], kept[PATH_MAX], from[PATH_MAX], to[PATH_MAX];
    clock_format(clock_wall(), time);
    snprintf(name, sizeof name, SET_ASIDE "%s", time);
    if (!make_folders(in_folder(files->folder, name, kept), 0700, err) ||
        !file_replace(in_folder(kept, "reason", to), reason, 0600, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (rename(in_folder(files->folder, names[i], from), in_folder(kept, names[i], to)) != 0 &&
            errno != ENOENT)
            return fail_errno(err, "cannot move %s", from);
    return true;
}

bool journal_files_find_set_aside(const struct journal_files *files, struct error *why)
{
    char path[PATH_MAX], name[NAME_MAX + 1] = "", reason[256];
    DIR *folder = opendir(files->folder);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (text_starts(entry->d_name, SET_ASIDE) && strcmp(entry->d_name, name) > 0)
            COPY_TEXT(name, entry->d_name);
    closedir(folder);
    if (!*name)
        return false;
    snprintf(path, sizeof path, "%s/%s/reason", files->folder, name);
    if (!file_read_text(path, reason, sizeof reason, why))
        COPY_TEXT(reason, "the reason is lost");
    error_set(why, STATUS_IO,
              "the journal was damaged, so its transfers and names are gone: %s. What was left of "
              "it is in %s in state_dir",
              reason, name);
    return true;
}

bool journal_files_prepare(struct journal_files *files, const char *folder, struct error *err)
{
    char path[PATH_MAX];
    struct error found;
    files->folder = folder;
    in_folder(folder, "journal.db", files->database);
    in_folder(folder, "journal.db-wal", files->log);
    if (!examine(files, &found)) {
        if (found.code != STATUS_CONFLICT)
            return fail(err, found.code, "cannot open %s: %s", files->database, found.detail);
        if (!set_aside(files, found.detail, err))
            return fail_within(err, "%s is damaged (%s), and must be set aside to go on",
                               files->database, found.detail);
    }
    if (journal_files_find_set_aside(files, &found))
        log_warn("journal", "%s. Remove that folder once it is not needed", found.detail);
    files->mark =
        open(in_folder(folder, "journal.mark", path), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return files->mark >= 0 || errno == ENOSPC || errno == EDQUOT ||
           fail_errno(err, "cannot open %s", path);
}

/* ---- While it is open ---- */

static enum files_state compare(const char *path, const struct stat *seen, struct stat *now)
{
    if (stat(path, now) != 0) {
        *now = *seen;
        return errno == ENOENT && seen->st_ino ? FILES_GONE : FILES_UNTOUCHED;
    }
    if (seen->st_ino && (now->st_ino != seen->st_ino || (seen->st_size && !now->st_size)))
        return FILES_GONE;
    bool same = now->st_size == seen->st_size &&
                !memcmp(&now->st_mtim, &seen->st_mtim, sizeof now->st_mtim);
    return same ? FILES_UNTOUCHED : FILES_WRITTEN;
}

void journal_files_remember(struct journal_files *files)
{
    struct stat now;
    if (compare(files->database, &files->database_seen, &now) != FILES_GONE)
        files->database_seen = now;
    if (compare(files->log, &files->log_seen, &now) != FILES_GONE)
        files->log_seen = now;
}

enum files_state journal_files_compare(const struct journal_files *files)
{
    struct stat now;
    enum files_state database = compare(files->database, &files->database_seen, &now);
    enum files_state log = compare(files->log, &files->log_seen, &now);
    return database > log ? database : log;
}

/* Not synced, and it may fail: a mark that lags raises no alarm. */
void journal_files_mark(const struct journal_files *files, int64_t commits)
{
    char text[32];
    write_at(files->mark, text, (size_t)snprintf(text, sizeof text, "%020" PRId64 "\n", commits),
             0);
}
