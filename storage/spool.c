#include "storage/spool.h"

#include "base/file.h"
#include "base/text.h"
#include "storage/staged.h"
#include "storage/user.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPOOLS "%s/staging/1"

static void spool_path(char path[PATH_MAX], const char *state_dir, uint64_t transfer)
{
    snprintf(path, PATH_MAX, SPOOLS "/%016" PRIx64, state_dir, transfer);
}

static int open_part(const struct spool *spool, const char *name, int flags)
{
    const struct user *paused = user_pause();
    int fd = openat(spool->folder, name, flags | O_RDWR | O_CLOEXEC, 0600);
    user_resume(paused);
    return fd;
}

void spool_remove(const struct spool *spool, const char *name)
{
    const struct user *paused = user_pause();
    unlinkat(spool->folder, name, 0);
    user_resume(paused);
}

int spool_create(const struct spool *spool, const char *name)
{
    return open_part(spool, name, O_CREAT | O_TRUNC);
}

static bool fail_state(struct error *err)
{
    return fail_errno(err, "cannot write to the destination's state_dir");
}

/*
 * Lustre may be mounted without locks. The server admits one attempt at a time in any case, so
 * they only guard against one whose I/O is stuck.
 */
static bool take_lock(int fd, int kind, struct error *err)
{
    if (fd < 0)
        return fail_state(err);
    if (!flock(fd, kind | LOCK_NB) || errno == ENOSYS || errno == ENOTSUP)
        return true;
    if (errno == EWOULDBLOCK)
        return fail(err, STATUS_UNAVAILABLE,
                    "an earlier attempt is still ending at the destination");
    return fail_errno(err, "cannot lock a file in the destination's state_dir");
}

static bool take_locks(struct spool *spool, int stripe, struct error *err)
{
    char name[32];
    spool->lock = open_part(spool, "export", O_CREAT);
    if (!take_lock(spool->lock, stripe < 0 ? LOCK_EX : LOCK_SH, err))
        return false;
    if (stripe < 0)
        return true;
    snprintf(name, sizeof name, "stripe-%d", stripe);
    spool->stripe_lock = open_part(spool, name, O_CREAT);
    return take_lock(spool->stripe_lock, LOCK_EX, err);
}

/* Leaves `owners` as they are if the file has none. */
static bool read_owners(int fd, struct staged_owners *owners)
{
    struct staged_owners stored;
    bool found = read_at(fd, &stored, sizeof stored, 0) == sizeof stored;
    if (found)
        *owners = stored;
    return found;
}

/* `owners` is written before `export`, so a spool with only the latter is the first release's. */
static bool settle_owners(struct spool *spool, const struct spool_user *user)
{
    bool used = lseek(spool->lock, 0, SEEK_END) > 0;
    spool->owners = (struct staged_owners){user->owner, used ? user->transfer : 0};
    int fd = open_part(spool, "owners", O_CREAT);
    bool ok = fd >= 0 && (read_owners(fd, &spool->owners) ||
                          write_at(fd, &spool->owners, sizeof spool->owners, 0));
    close_fd(&fd);
    return ok;
}

static bool note_user(const struct spool *spool, const char *user)
{
    int fd = *user ? open_part(spool, "user", O_CREAT) : -1;
    bool ok = !*user || write_at(fd, user, strlen(user) + 1, 0);
    close_fd(&fd);
    return ok;
}

static bool open_as_gateway(struct spool *spool, const struct spool_user *user,
                            const struct root *root, struct error *err)
{
    char path[PATH_MAX];
    spool_path(path, user->state_dir, user->transfer);
    if (mkdir(path, 0700) != 0 && !make_folders(path, 0700, err))
        return false;
    spool->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!take_locks(spool, user->stripe, err))
        return false;
    spool->folders = open_part(spool, "folders", O_CREAT | O_APPEND);
    spool->receipts = open_part(spool, "receipts", O_CREAT | O_APPEND);
    return (spool->folders >= 0 && spool->receipts >= 0 && settle_owners(spool, user) &&
            note_user(spool, user->user) &&
            write_at(spool->lock, root->folder, strlen(root->folder) + 1, 0)) ||
           fail_state(err);
}

bool spool_open(struct spool *spool, const struct spool_user *user, const struct root *root,
                struct error *err)
{
    const struct user *paused = user_pause();
    bool ok = open_as_gateway(spool, user, root, err);
    user_resume(paused);
    return ok;
}

void spool_close(struct spool *spool)
{
    if (spool->earlier)
        munmap(spool->earlier, spool->earlier_count * sizeof(uint64_t));
    const struct user *paused = user_pause();
    if (spool->folder >= 0)
        futimens(spool->folder, NULL);
    user_resume(paused);
    close_fd(&spool->receipts);
    close_fd(&spool->folders);
    close_fd(&spool->stripe_lock);
    close_fd(&spool->lock);
    close_fd(&spool->folder);
    *spool = SPOOL_CLOSED;
}

int spool_peek(const char *state_dir, uint64_t transfer, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, SPOOLS "/%016" PRIx64 "/%s", state_dir, transfer, name);
    const struct user *paused = user_pause();
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    user_resume(paused);
    return fd;
}

bool spool_peek_owner(const char *state_dir, uint64_t transfer, uint64_t *owner)
{
    struct staged_owners owners = {0};
    int fd = spool_peek(state_dir, transfer, "owners");
    bool found = read_owners(fd, &owners);
    close_fd(&fd);
    *owner = owners.present;
    return found;
}

bool spool_note_folder(const struct spool *spool, const char *path, struct error *err)
{
    return write_all(spool->folders, path, strlen(path) + 1) || fail_state(err);
}

/* A symlink is made whole or not at all, so stripes in several workers agree on the first. */
bool spool_claim(const struct spool *spool, uint64_t key, uint64_t claimant)
{
    char name[32], ours[32], first[32] = "";
    snprintf(name, sizeof name, "claim-%016" PRIx64, key);
    snprintf(ours, sizeof ours, "%016" PRIx64, claimant);
    const struct user *paused = user_pause();
    bool is_first =
        !symlinkat(ours, spool->folder, name) ||
        (errno == EEXIST && readlinkat(spool->folder, name, first, sizeof first - 1) > 0 &&
         !strcmp(first, ours));
    user_resume(paused);
    return is_first;
}

static const char *damage_note(char name[32], uint64_t file)
{
    snprintf(name, 32, "damaged-%016" PRIx64, file);
    return name;
}

/* It needs no sync: a crash of the node also empties the page cache that hides the damage. */
void spool_mark_damaged(const struct spool *spool, uint64_t file)
{
    char name[32];
    int fd = open_part(spool, damage_note(name, file), O_CREAT);
    close_fd(&fd);
}

bool spool_is_damaged(const struct spool *spool, uint64_t file)
{
    char name[32];
    int fd = open_part(spool, damage_note(name, file), 0);
    bool damaged = fd >= 0 || errno != ENOENT;
    close_fd(&fd);
    return damaged;
}

void spool_clear_damaged(const struct spool *spool, uint64_t file)
{
    char name[32];
    spool_remove(spool, damage_note(name, file));
}

void spool_add_receipts(const struct spool *spool, const uint64_t *receipts, size_t count)
{
    write_all(spool->receipts, receipts, count * sizeof *receipts);
}

static int compare(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

bool spool_load_receipts(struct spool *spool, struct error *err)
{
    size_t count = (size_t)lseek(spool->receipts, 0, SEEK_END) / sizeof(uint64_t);
    if (!count)
        return true;
    void *copy = mmap(NULL, count * sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_PRIVATE,
                      spool->receipts, 0);
    if (copy == MAP_FAILED)
        return fail_errno(err, "cannot read the receipts of earlier attempts");
    qsort(copy, count, sizeof(uint64_t), compare);
    spool->earlier = copy;
    spool->earlier_count = count;
    return true;
}

bool spool_has_receipt(const struct spool *spool, uint64_t receipt)
{
    return spool->earlier &&
           bsearch(&receipt, spool->earlier, spool->earlier_count, sizeof receipt, compare);
}

static bool is_staged_by(const char *name, const struct staged_owners *owners)
{
    uint64_t owner;
    return is_staged_name(name, &owner) && owner &&
           (owner == owners->present || owner == owners->former);
}

/* Takes `fd`. Removes the staged files of those owners or, for NULL, every file. */
static void remove_files(int fd, const struct staged_owners *owners)
{
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        close_fd(&fd);
        return;
    }
    for (const struct dirent *item; (item = readdir(folder));)
        if (!owners || is_staged_by(item->d_name, owners))
            unlinkat(fd, item->d_name, 0);
    closedir(folder);
}

void spool_sweep(const struct spool *spool, const struct root *root)
{
    int fd = open_part(spool, "folders", 0);
    FILE *list = fd >= 0 ? fdopen(fd, "r") : NULL;
    if (!list) {
        close_fd(&fd);
        return;
    }
    /* A large folder is noted once a batch, but should be read only once. */
    enum {
        RECENT = 64
    };
    char *recent[RECENT] = {0}, *path = NULL;
    size_t room = 0, count = 0;
    while (getdelim(&path, &room, '\0', list) > 0) {
        bool seen = false;
        for (size_t i = 0; i < RECENT; i++)
            seen |= recent[i] && !strcmp(recent[i], path);
        if (seen)
            continue;
        struct error ignored;
        remove_files(root_open_path(root, path, O_RDONLY | O_DIRECTORY, &ignored), &spool->owners);
        free(recent[count % RECENT]);
        recent[count++ % RECENT] = strdup(path);
    }
    for (size_t i = 0; i < RECENT; i++)
        free(recent[i]);
    free(path);
    fclose(list);
}

bool spool_release(const char *state_dir, uint64_t transfer, bool sweep, bool remove)
{
    char path[PATH_MAX], export_folder[PATH_MAX] = "";
    struct spool spool = SPOOL_CLOSED;
    struct root root;
    struct error err;
    spool_path(path, state_dir, transfer);
    spool.owners.former = transfer;
    const struct user *paused = user_pause();
    spool.folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    spool.lock = open_part(&spool, "export", 0);
    bool held = spool.lock >= 0 && !take_lock(spool.lock, LOCK_EX, &err);
    int owners = open_part(&spool, "owners", 0);
    read_owners(owners, &spool.owners);
    close_fd(&owners);
    user_resume(paused);
    if (!held && sweep && read_at(spool.lock, export_folder, PATH_MAX - 1, 0) > 0 &&
        root_open(&root, export_folder, &err)) {
        spool_sweep(&spool, &root);
        root_close(&root);
    }
    paused = user_pause();
    if (!held && remove) {
        remove_files(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), NULL);
        rmdir(path);
    }
    user_resume(paused);
    spool_close(&spool); /* which marks it as used now */
    return !held;
}

void spools_find_unused(const char *state_dir, double before,
                        void (*found)(void *arg, uint64_t transfer), void *arg)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, SPOOLS, state_dir);
    DIR *spools = opendir(path);
    if (!spools)
        return;
    struct stat info;
    for (const struct dirent *item; (item = readdir(spools));) {
        uint64_t transfer = strtoull(item->d_name, NULL, 16);
        if (transfer && !fstatat(dirfd(spools), item->d_name, &info, 0) &&
            (double)info.st_mtim.tv_sec + (double)info.st_mtim.tv_nsec / 1e9 < before)
            found(arg, transfer);
    }
    closedir(spools);
}
