#include "worker/messages/messages.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_GLOBS = 256,
    MOST_GLOB_BYTES = 64 << 10 /* as JSON, which must fit in one message to a worker */
};

bool excludes_check(void *strings, struct error *err)
{
    const struct strings *globs = strings;
    size_t bytes = 1;
    for (size_t i = 0; i < globs->count; i++) {
        json_t *glob = json_bytes(globs->items[i]);
        size_t length = json_string_length(glob);
        bytes += 1 + json_dumpb(glob, NULL, 0, JSON_ENCODE_ANY);
        json_decref(glob);
        if (!length || length >= PATH_MAX)
            return fail(err, STATUS_INVALID,
                        "'exclude' must be a list of globs, such as [\"*.o\"]");
    }
    return (globs->count <= MOST_GLOBS && bytes <= MOST_GLOB_BYTES) ||
           fail(err, STATUS_INVALID, "'exclude' takes at most %d globs, of %d bytes in all",
                MOST_GLOBS, MOST_GLOB_BYTES);
}

// clang-format off
CODEC(copy_options,
      FIELD(copy_options, kind, .choices = KIND_CHOICES),
      FIELD(copy_options, existing, .choices = EXISTING_CHOICES),
      FIELD(copy_options, dry_run),
      FIELD(copy_options, dereference, .initial = true),
      FIELD_AS(FLAGS, copy_options, preserve, .choices = "group|acl|owner"),
      FIELD(copy_options, delete),
      FIELD(copy_options, max_delete, .initial = -1, .presence = NULL_IF_UNSET),
      FIELD(copy_options, recursive),
      FIELD(copy_options, force));

CODEC(attempt_plan,
      FIELD(attempt_plan, transfer, .presence = REQUIRED),
      FIELD_NAMED(attempt_plan, run, "round", .presence = REQUIRED),
      INLINED(attempt_plan, options, copy_options),
      NESTED(attempt_plan, actor, "actor", actor),
      FIELD(attempt_plan, id),
      FIELD(attempt_plan, driver),
      FIELD(attempt_plan, finds_extras),
      FIELD(attempt_plan, resume),
      FIELD(attempt_plan, relay),
      FIELD(attempt_plan, stripe, .max = MOST_STRIPES - 1),
      FIELD(attempt_plan, stripes, .initial = 1, .min = 1, .max = MOST_STRIPES),
      FIELD(attempt_plan, stripes_before, .max = MOST_STRIPES));

CODEC(send_plan,
      FIELD(send_plan, rate_limit),
      FIELD(send_plan, exclude, .check = excludes_check),
      FIELD(send_plan, listed, .max = MOST_LISTED),
      FIELD(send_plan, follow));

CODEC(start,
      FIELD(start, role, .choices = ROLE_CHOICES),
      FIELD(start, export),
      FIELD(start, folder),
      FIELD(start, mount),
      FIELD_AS(HEX, start, identity),
      FIELD(start, as_user),
      FIELD(start, far_export),
      FIELD(start, path),
      INLINED(start, plan, attempt_plan),
      INLINED(start, send, send_plan),
      FIELD(start, barred));

CODEC(file_list, FIELD(file_list, files, .max = MOST_LISTED, .presence = OMITTED_IF_UNSET));

static CODEC(change,
             FIELD(change, path, .presence = REQUIRED),
             FIELD(change, change, .choices = "create|replace|delete|missing|extra|differs"));

CODEC(changes, FIELD_OF_TYPE(changes, list, "changes", FIELD_LIST, .codec = &change_codec));

CODEC(file_counts,
      FIELD_NAMED(file_counts, bytes, "bytes_done"),
      FIELD_NAMED(file_counts, files, "files_done"),
      FIELD_NAMED(file_counts, skipped, "files_skipped"),
      FIELD_NAMED(file_counts, failed, "files_failed"),
      FIELD(file_counts, bytes_skipped));

CODEC(copy_warning,
      FIELD(copy_warning, code, .presence = REQUIRED, .max = 64),
      FIELD(copy_warning, detail),
      FIELD(copy_warning, count));

CODEC(progress,
      INLINED(progress, done, file_counts),
      FIELD(progress, bytes_total, .initial = -1, .presence = OMITTED_IF_UNSET),
      FIELD(progress, files_total, .initial = -1, .presence = OMITTED_IF_UNSET),
      FIELD(progress, bytes_sent),
      FIELD(progress, chunks_resent),
      FIELD(progress, bytes_found),
      FIELD(progress, incomplete),
      FIELD(progress, again),
      FIELD(progress, deleted),
      FIELD(progress, differences),
      FIELD(progress, congested),
      FIELD_AS(NUMBERS, progress, seconds),
      FIELD(progress, stalled, .choices = "none|source|destination", .presence = OMITTED_IF_UNSET),
      FIELD_AS(LIST, progress, warnings, .codec = &copy_warning_codec, .max = MOST_WARNINGS));

static CODEC(path_error,
             FIELD(path_error, path),
             INLINED(path_error, error, error));

CODEC(file_note,
      FIELD(file_note, kind, .choices = "errors|skipped"),
      FIELD(file_note, at_source),
      NESTED(file_note, about, "note", path_error));
// clang-format on

void changes_add(struct changes *changes, const char *path, enum change_kind kind)
{
    char *own = strdup(*path ? path : ".");
    struct change *change = own ? LIST_APPEND(changes->list) : NULL;
    if (change)
        *change = (struct change){own, kind};
    else
        free(own);
}

struct file_list file_list_page(const struct file_list *list, size_t *next)
{
    size_t first = *next, bytes = 0;
    while (*next < list->files.count && bytes + PATH_MAX < PAGE_OF_PATHS)
        bytes += strlen(list->files.items[(*next)++]) + 1;
    return (struct file_list){{*next > first ? list->files.items + first : NULL, *next - first}};
}

bool file_list_add(struct file_list *list, struct file_list *page, struct error *err)
{
    if (list->files.count + page->files.count > MOST_LISTED)
        return fail(err, STATUS_INVALID, "'files' takes at most %d paths", MOST_LISTED);
    LIST_MOVE(list->files, page->files);
    return !page->files.count || fail_memory(err);
}
