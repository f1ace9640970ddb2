#include "worker/messages/messages.h"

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
      FIELD(copy_options, existing, .choices = EXISTING_CHOICES),
      FIELD(copy_options, dry_run),
      FIELD(copy_options, dereference, .initial = true),
      FIELD_AS(FLAGS, copy_options, preserve, .choices = "group|acl|owner"));

CODEC(attempt_plan,
      FIELD(attempt_plan, transfer, .presence = REQUIRED),
      FIELD_NAMED(attempt_plan, run, "round", .presence = REQUIRED),
      INLINED(attempt_plan, options, copy_options),
      NESTED(attempt_plan, actor, "actor", actor),
      FIELD(attempt_plan, resume),
      FIELD(attempt_plan, relay),
      FIELD(attempt_plan, stripe, .max = MOST_STRIPES - 1),
      FIELD(attempt_plan, stripes, .initial = 1, .min = 1, .max = MOST_STRIPES),
      FIELD(attempt_plan, stripes_before, .max = MOST_STRIPES));

CODEC(send_plan,
      FIELD(send_plan, rate_limit),
      FIELD(send_plan, exclude, .check = excludes_check),
      FIELD(send_plan, follow));

CODEC(start,
      FIELD(start, role, .choices = ROLE_CHOICES),
      FIELD(start, export),
      FIELD(start, folder),
      FIELD(start, mount),
      FIELD(start, as_user),
      FIELD(start, far_export),
      FIELD(start, path),
      INLINED(start, plan, attempt_plan),
      INLINED(start, send, send_plan));

CODEC(file_counts,
      FIELD_NAMED(file_counts, bytes, "bytes_done"),
      FIELD_NAMED(file_counts, files, "files_done"),
      FIELD_NAMED(file_counts, skipped, "files_skipped"),
      FIELD_NAMED(file_counts, failed, "files_failed"));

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
      FIELD(progress, congested),
      FIELD_AS(NUMBERS, progress, seconds),
      FIELD(progress, stalled, .choices = "none|source|destination", .presence = OMITTED_IF_UNSET),
      FIELD_AS(LIST, progress, warnings, .codec = &copy_warning_codec, .max = MOST_WARNINGS));

static CODEC(path_error,
             FIELD(path_error, path),
             INLINED(path_error, error, error));

CODEC(file_note,
      FIELD(file_note, kind, .choices = "errors|skipped"),
      NESTED(file_note, about, "note", path_error));
// clang-format on
