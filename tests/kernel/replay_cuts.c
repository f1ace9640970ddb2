/*
 * replay_cuts LOG TYPE SOURCES CUTS WORK: rebuilds a disk from the log of dm-log-writes up to each
 * cut, mounts it, and checks what power-cuts.sh was promised by then. Each mark is a cut too.
 *
 * After the mark treeN, data/newN/tree equals SOURCES/treeN. After versionN, data/replaced equals
 * that version or a later one. The journal holds one success for each such mark. At any time, a
 * file under its real name is whole.
 */
#include "base/text.h"
#include "server/journal/damage.h"
#include "storage/staged.h"

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

/* The log's format, from the kernel's drivers/md/dm-log-writes.c. */
struct log_head {
    uint64_t magic, version, count;
    uint32_t sector_size;
};
struct log_entry {
    uint64_t sector, sectors, flags, mark_length;
    char mark[];
};
enum {
    DISCARD = 4,
    MARK = 8
};

struct lab {
    const char *type, *sources;
    const struct log_entry **entries;
    size_t count, sector_size;
    off_t disk_size;
    int loop;
    char device[32];
    /* What the marks before the cut promise. */
    int trees, version;
    bool unsynced;
    size_t cut, files_checked;
};

static void require(bool ok, const char *what)
{
    if (!ok)
        err(EXIT_FAILURE, "%s", what);
}

static void read_log(struct lab *lab, const char *path)
{
    int fd = open(path, O_RDONLY);
    lab->disk_size = lseek(fd, 0, SEEK_END); /* the two devices have one size */
    const char *at = mmap(NULL, (size_t)lab->disk_size, PROT_READ, MAP_SHARED, fd, 0);
    require(at != MAP_FAILED, path);
    const struct log_head *head = (const struct log_head *)at;
    lab->count = head->count;
    lab->sector_size = head->sector_size;
    lab->entries = calloc(lab->count, sizeof(void *));
    require(lab->entries, "calloc");
    for (size_t i = 0; i < lab->count; i++) {
        at += lab->sector_size;
        lab->entries[i] = (const struct log_entry *)at;
        if (!(lab->entries[i]->flags & DISCARD))
            at += lab->entries[i]->sectors * lab->sector_size;
    }
}

/* Zeros become holes, which keeps the disk quick to copy. */
static void apply(const struct lab *lab, const struct log_entry *entry, int disk)
{
    const char *data = (const char *)entry + lab->sector_size;
    size_t size = entry->sectors * lab->sector_size;
    off_t offset = (off_t)(entry->sector * lab->sector_size);
    if (!size)
        return;
    if (entry->flags & DISCARD || (!*data && !memcmp(data, data + 1, size - 1)))
        require(!fallocate(disk, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, (off_t)size),
                "fallocate");
    else
        require(pwrite(disk, data, size, offset) == (ssize_t)size, "pwrite");
}

/* Mounting recovers the file system, which writes. So it is a copy that is mounted. */
static void copy_disk(const struct lab *lab, int disk, int copy)
{
    require(!ftruncate(copy, 0) && !ftruncate(copy, lab->disk_size), "ftruncate");
    for (off_t from = 0; (from = lseek(disk, from, SEEK_DATA)) >= 0;) {
        off_t to = from, end = lseek(disk, from, SEEK_HOLE);
        while (from < end)
            require(copy_file_range(disk, &from, copy, &to, (size_t)(end - from), 0) > 0, "copy");
    }
}

static bool same_content(const char *one, const char *other)
{
    static char bytes[2][1 << 20]; /* more than any file of the lab */
    int fds[] = {open(one, O_RDONLY), open(other, O_RDONLY)};
    ssize_t size = read(fds[0], bytes[0], sizeof bytes[0]);
    bool same = size >= 0 && read(fds[1], bytes[1], sizeof bytes[1]) == size &&
                !memcmp(bytes[0], bytes[1], (size_t)size);
    close(fds[0]);
    close(fds[1]);
    return same;
}

/* Each entry below `folder`, but for staged files, must be in `other` too, and the same. */
static void check_within(struct lab *lab, const char *folder, const char *other)
{
    DIR *list = opendir(folder);
    if (!list || access(other, F_OK) != 0)
        errx(EXIT_FAILURE, "cut %zu: %s or %s is missing", lab->cut, folder, other);
    for (const struct dirent *item; (item = readdir(list));) {
        char path[PATH_MAX], twin[PATH_MAX];
        if (!strcmp(item->d_name, ".") || !strcmp(item->d_name, "..") ||
            is_staged_name(item->d_name, NULL))
            continue;
        snprintf(path, sizeof path, "%s/%s", folder, item->d_name);
        snprintf(twin, sizeof twin, "%s/%s", other, item->d_name);
        if (item->d_type == DT_DIR)
            check_within(lab, path, twin);
        else if (same_content(path, twin))
            lab->files_checked++;
        else
            errx(EXIT_FAILURE, "cut %zu: %s differs from %s", lab->cut, path, twin);
    }
    closedir(list);
}

static void check_files(struct lab *lab)
{
    char source[PATH_MAX], copy[PATH_MAX];
    for (int tree = 1; tree <= lab->trees + 1; tree++) {
        snprintf(source, sizeof source, "%s/tree%d", lab->sources, tree);
        snprintf(copy, sizeof copy, "mount/data/new%d/tree", tree);
        if (tree <= lab->trees)
            check_within(lab, source, copy);
        else if (access(copy, F_OK) == 0)
            check_within(lab, copy, source);
    }
    bool right = !lab->version && access("mount/data/replaced", F_OK) != 0;
    for (int version = lab->version; version <= lab->version + 1; version++) {
        snprintf(source, sizeof source, "%s/version%d", lab->sources, version);
        right |= same_content(source, "mount/data/replaced");
    }
    if (!right)
        errx(EXIT_FAILURE, "cut %zu: the file is not version %d or the next", lab->cut,
             lab->version);
    snprintf(source, sizeof source, "%s/version1", lab->sources);
    if (lab->unsynced && same_content(source, "mount/data/unsynced"))
        errx(EXIT_FAILURE, "cut %zu: a file that was not synced is whole", lab->cut);
}

static void check_journal(const struct lab *lab)
{
    struct journal_files files = {.mark = -1};
    struct error why;
    if (!lab->trees && access("mount/state", F_OK) != 0)
        return;
    if (!journal_files_prepare(&files, "mount/state", &why) ||
        journal_files_find_set_aside(&files, &why))
        errx(EXIT_FAILURE, "cut %zu: the journal does not open: %s", lab->cut, why.detail);
    close(files.mark);
    sqlite3 *db;
    sqlite3_stmt *query = NULL;
    sqlite3_open(files.database, &db);
    sqlite3_prepare_v2(db, "SELECT count(*) FROM transfers WHERE state = 'succeeded'", -1, &query,
                       NULL);
    int successes = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int(query, 0) : 0;
    if (successes < lab->trees + lab->version)
        errx(EXIT_FAILURE, "cut %zu: the journal has %d of %d successes", lab->cut, successes,
             lab->trees + lab->version);
    sqlite3_finalize(query);
    sqlite3_close(db);
}

static void examine(struct lab *lab, int disk, int copy)
{
    copy_disk(lab, disk, copy);
    require(!ioctl(lab->loop, BLKFLSBUF), "cannot drop the device's cache");
    if (mount(lab->device, "mount", lab->type, 0, NULL) != 0)
        err(EXIT_FAILURE, "cut %zu: cannot mount", lab->cut);
    check_files(lab);
    check_journal(lab);
    require(!umount("mount"), "umount");
}

static bool is_mark(const struct log_entry *entry, const char *start)
{
    return entry->flags & MARK && text_starts(entry->mark, start);
}

static size_t find_mark(const struct lab *lab, const char *name)
{
    for (size_t i = 0; i < lab->count; i++)
        if (is_mark(lab->entries[i], name))
            return i;
    errx(EXIT_FAILURE, "the log lacks the mark %s", name);
}

int main(int argc, char **argv)
{
    int64_t wanted;
    if (argc != 6 || !parse_int(argv[4], &wanted) || wanted < 1)
        errx(2, "usage: replay_cuts LOG TYPE SOURCES CUTS WORK");
    struct lab lab = {.type = argv[2], .sources = argv[3]};
    read_log(&lab, argv[1]);
    require(!chdir(argv[5]), argv[5]);
    mkdir("mount", 0700);
    int disk = memfd_create("disk", 0), copy = memfd_create("copy", 0);
    require(!ftruncate(disk, lab.disk_size) && !ftruncate(copy, lab.disk_size), "ftruncate");
    snprintf(lab.device, sizeof lab.device, "/dev/loop%d",
             ioctl(open("/dev/loop-control", O_RDWR), LOOP_CTL_GET_FREE));
    lab.loop = open(lab.device, O_RDWR);
    require(!ioctl(lab.loop, LOOP_SET_FD, copy), lab.device);

    size_t first = find_mark(&lab, "start"), last = find_mark(&lab, "unsynced"), made = 0, even = 0;
    for (lab.cut = 0; lab.cut <= last; lab.cut++) {
        const struct log_entry *entry = lab.entries[lab.cut];
        apply(&lab, entry, disk);
        lab.trees += is_mark(entry, "tree");
        lab.version += is_mark(entry, "version");
        lab.unsynced = lab.cut == last;
        bool due = lab.cut >= first + even * (last - first) / (size_t)wanted;
        even += due;
        if (due || (lab.cut > first && entry->flags & MARK)) {
            examine(&lab, disk, copy);
            made++;
        }
    }
    require(!ioctl(lab.loop, LOOP_CLR_FD), lab.device);
    printf("        %zu cuts among %zu writes and flushes: %d transfers, %zu files compared\n",
           made, last - first, lab.trees + lab.version, lab.files_checked);
    free(lab.entries);
    return EXIT_SUCCESS;
}
