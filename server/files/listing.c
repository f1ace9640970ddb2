/*
 * A cursor is the last name of its page, in hex. So a page needs no state here, and a name that
 * stays in the folder is listed exactly once, whatever else comes and goes between pages.
 */
#include "server/files/listing.h"

#include "base/fields.h"
#include "base/file.h"
#include "server/files/files.h"
#include "server/files/page.h"
#include "server/peers/peers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct kept_names kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct listing_job {
    struct export_job job;
    struct file_address address;
    struct page page;
    struct callback callback;
    json_t *listing; /* NULL if it failed */
    struct error err;
};

static bool decode_cursor(const char *cursor, char name[NAME_MAX + 1], struct error *err)
{
    size_t length = strlen(cursor);
    if (length % 2 || length > 2 * NAME_MAX || cursor[strspn(cursor, "0123456789abcdef")])
        return fail(err, STATUS_INVALID, "'cursor' must be the next_cursor of an earlier page");
    for (; *cursor; cursor += 2)
        *name++ = (char)strtoul((char[]){cursor[0], cursor[1], '\0'}, NULL, 16);
    *name = '\0';
    return true;
}

static json_t *encode_cursor(const char *name)
{
    char cursor[2 * NAME_MAX + 1] = "";
    for (size_t i = 0; name[i] && i < NAME_MAX; i++)
        snprintf(cursor + 2 * i, 3, "%02x", (unsigned char)name[i]);
    return json_string(cursor);
}

static void add_entry(json_t *entries, int folder, const char *name)
{
    struct stat status;
    char target[PATH_MAX];
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW)) {
        if (errno != ENOENT)
            json_array_append_new(entries, file_describe(name, NULL, NULL));
        return;
    }
    ssize_t length =
        S_ISLNK(status.st_mode) ? readlinkat(folder, name, target, sizeof target - 1) : -1;
    if (length >= 0)
        target[length] = '\0';
    json_array_append_new(entries, file_describe(name, &status, length < 0 ? NULL : target));
}

static bool list_folder(const struct place *place, struct page *page, json_t *listing,
                        struct error *err)
{
    int fd = openat(place->folder, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        close_fd(&fd);
        return fail_errno(err, "cannot list %.300s", *place->path ? place->path : "the export");
    }
    bool ok = page_read(page, folder, &kept, err);
    for (size_t i = 0; ok && i < page->names.count; i++)
        add_entry(json_object_get(listing, "entries"), fd, page->names.items[i]);
    if (ok && page->more)
        json_object_set_new(listing, "next_cursor",
                            encode_cursor(page->names.items[page->limit - 1]));
    strings_free(&page->names);
    closedir(folder);
    return ok;
}

static bool list_place(const struct file_address *address, const struct place *place,
                       struct page *page, json_t *listing, struct error *err)
{
    struct stat status;
    if (fstatat(place->folder, place->name, &status, AT_SYMLINK_NOFOLLOW))
        return fail_errno(err, "%.300s", address->path);
    const char *slash = strrchr(address->path, '/');
    json_t *self = file_describe(slash ? slash + 1 : address->path, &status, NULL);
    json_object_set(listing, "type", json_object_get(self, "type"));
    if (!S_ISDIR(status.st_mode))
        return !json_array_append_new(json_object_get(listing, "entries"), self) ||
               fail_memory(err);
    json_decref(self);
    return list_folder(place, page, listing, err);
}

static bool read_arguments(const json_t *args, struct file_address *address, struct page *page,
                           struct error *err)
{
    char path[PATH_MAX];
    int64_t limit = DEFAULT_LISTING;
    if (!bytes_at(args, "path", path, sizeof path))
        return fail(err, STATUS_INVALID, "the path is too long");
    if (!field_int(args, "limit", 1, LONGEST_LISTING, &limit, err))
        return false;
    page->limit = (size_t)limit;
    return codec_decode(&actor_codec, args, &address->actor, err) &&
           file_address_set(address, text_at(args, "export"), path, err) &&
           exports_locate(address->export, address->path, false, &address->actor, err) &&
           decode_cursor(text_at(args, "cursor"), page->after, err);
}

static void make_listing(struct job *job)
{
    struct listing_job *asked = (struct listing_job *)job;
    const struct file_address *address = &asked->address;
    struct place place;
    if (!root_locate(&asked->job.root, address->path, FOLLOW_LAST, &place, &asked->err))
        return;
    json_t *listing = json_pack("{ss ss so sn sb s[] sn}", "node", peers_self(), "export",
                                address->export, "path", json_bytes(address->path), "type",
                                "read_only", asked->job.info.read_only, "entries", "next_cursor");
    if (list_place(address, &place, &asked->page, listing, &asked->err))
        asked->listing = listing;
    else
        json_decref(listing);
    close(place.folder);
}

static void answer_listing(struct export_job *job, const struct error *err)
{
    struct listing_job *asked = (struct listing_job *)job;
    if (err || !asked->listing) {
        callback_error(asked->callback, err ? err : &asked->err);
        return;
    }
    callback_ok(asked->callback, asked->listing);
    asked->listing = NULL;
}

static void free_listing(struct job *job)
{
    json_decref(((struct listing_job *)job)->listing);
    free(job);
}

void listing_serve(json_t *args, struct callback callback)
{
    struct listing_job *asked = malloc(sizeof *asked);
    if (!asked) {
        callback_ok(callback, NULL);
        return;
    }
    *asked = (struct listing_job){
        .job = {.job = {.run = make_listing, .done = free_listing}, .answer = answer_listing},
        .callback = callback};
    if (read_arguments(args, &asked->address, &asked->page, &asked->err)) {
        asked->job.actor = asked->address.actor;
        exports_submit(asked->address.export, &asked->job);
        return;
    }
    callback_error(callback, &asked->err);
    free(asked);
}
