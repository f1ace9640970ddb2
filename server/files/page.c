#include "server/files/page.h"

#include "base/clock.h"
#include "base/text.h"
#include "storage/staged.h"
#include "storage/times.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAMES_KEPT = 100000,
    SECONDS_KEPT = 30 /* some file systems never change a folder's times */
};

/* A long page, from which short ones are cut. */
struct run {
    struct page page;
    struct stat folder;
    double read_at;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void sort_and_trim(struct page *page)
{
    struct strings *names = &page->names;
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, compare_names);
    for (; names->count > page->limit; page->more = true)
        free(names->items[--names->count]);
}

static bool belongs(const struct page *page, const char *name)
{
    return strcmp(name, page->after) > 0 &&
           (!page->more || strcmp(name, page->names.items[page->limit - 1]) < 0) &&
           strcmp(name, ".") && strcmp(name, "..") && !is_staged_name(name, NULL);
}

/* Holds two pages of names at most, however large the folder is. */
static bool choose_names(DIR *folder, struct page *page, struct error *err)
{
    for (const struct dirent *entry; errno = 0, entry = readdir(folder);) {
        if (!belongs(page, entry->d_name))
            continue;
        if (!strings_add(&page->names, entry->d_name, strlen(entry->d_name), err))
            return false;
        if (page->names.count == 2 * page->limit)
            sort_and_trim(page);
    }
    if (errno)
        return fail_errno(err, "cannot read the folder");
    sort_and_trim(page);
    return true;
}

static void run_free(struct run *run)
{
    if (run)
        strings_free(&run->page.names);
    free(run);
}

/* Takes the folder's run out of `kept`, if there is one, and drops those that are too old. */
static struct run *take(struct kept_names *kept, const struct stat *folder)
{
    struct run *found = NULL;
    size_t left = 0;
    pthread_mutex_lock(&kept->lock);
    for (size_t i = 0; i < FOLDERS_KEPT && kept->runs[i]; i++) {
        struct run *run = kept->runs[i];
        kept->runs[i] = NULL;
        if (clock_now() > run->read_at + SECONDS_KEPT)
            run_free(run);
        else if (!found && run->folder.st_dev == folder->st_dev &&
                 run->folder.st_ino == folder->st_ino)
            found = run;
        else
            kept->runs[left++] = run;
    }
    pthread_mutex_unlock(&kept->lock);
    return found;
}

static void keep(struct kept_names *kept, struct run *run)
{
    size_t place = 0;
    pthread_mutex_lock(&kept->lock);
    while (place < FOLDERS_KEPT && kept->runs[place])
        place++;
    if (place == FOLDERS_KEPT) {
        run_free(kept->runs[0]);
        memmove(kept->runs, kept->runs + 1, --place * sizeof(void *));
    }
    kept->runs[place] = run;
    pthread_mutex_unlock(&kept->lock);
}

static size_t first_after(const struct strings *names, const char *after)
{
    size_t low = 0;
    for (size_t high = names->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(names->items[middle], after) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool covers(const struct run *run, const struct page *page, const struct stat *folder)
{
    const struct strings *names = &run->page.names;
    return !memcmp(&run->folder.st_ctim, &folder->st_ctim, sizeof folder->st_ctim) &&
           !memcmp(&run->folder.st_mtim, &folder->st_mtim, sizeof folder->st_mtim) &&
           strcmp(run->page.after, page->after) <= 0 &&
           (!run->page.more || first_after(names, page->after) + page->limit <= names->count);
}

static struct run *read_run(DIR *folder, const struct stat *info, const char *after,
                            struct error *err)
{
    struct run *run = malloc(sizeof *run);
    if (!run) {
        (void)fail_memory(err);
        return NULL;
    }
    *run = (struct run){.page.limit = NAMES_KEPT, .folder = *info, .read_at = clock_now()};
    COPY_TEXT(run->page.after, after);
    if (choose_names(folder, &run->page, err))
        return run;
    run_free(run);
    return NULL;
}

static bool cut(const struct run *run, struct page *page, struct error *err)
{
    const struct strings *names = &run->page.names;
    size_t next = first_after(names, page->after);
    for (; next < names->count && page->names.count < page->limit; next++)
        if (!strings_add(&page->names, names->items[next], strlen(names->items[next]), err))
            return false;
    page->more = next < names->count || run->page.more;
    return true;
}

bool page_read(struct page *page, DIR *folder, struct kept_names *kept, struct error *err)
{
    struct stat info;
    if (!stat_fresh(dirfd(folder), "", &info))
        return fail_errno(err, "cannot read the folder");
    struct run *run = take(kept, &info);
    if (!run || !covers(run, page, &info)) {
        run_free(run);
        /* Most listings end with their first page; and a folder that changes would outdate a run.
         */
        if (!*page->after || seconds_until_settled(&info) > 0)
            return choose_names(folder, page, err);
        if (!(run = read_run(folder, &info, page->after, err)))
            return false;
    }
    bool ok = cut(run, page, err);
    if (ok && page->more)
        keep(kept, run);
    else
        run_free(run);
    return ok;
}
