#include "server/transfers/driver/spec.h"

#include "base/clock.h"
#include "base/fields.h"
#include "storage/excludes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The body of a request: a spec, and a list that is too long to show with it. */
struct submission {
    struct spec spec;
    struct strings files;
};
static CODEC(submission, INLINED(submission, spec, spec),
             FIELD(submission, files, .max = 2 * MOST_LISTED));

/* A slash sorts first, so that what lies below a folder follows it directly. */
static int compare_paths(const void *one, const void *other)
{
    const unsigned char *first = *(void *const *)one, *second = *(void *const *)other;
    while (*first && *first == *second)
        first++, second++;
    return (*first == '/' ? 1 : 2 * *first) - (*second == '/' ? 1 : 2 * *second);
}

static bool clean_listed(char *path, struct error *err)
{
    char given[128];
    COPY_TEXT(given, path);
    if (*path == '/')
        return fail(err, STATUS_INVALID, "files: '%s' is absolute: list paths below the source",
                    given);
    return path_clean(path, err) || fail_within(err, "files: '%s'", given);
}

/* Drops empty items, repeats, and what lies below a folder that is listed too. */
static bool tidy_list(struct strings *files, struct error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++) {
        if (*files->items[i])
            files->items[kept++] = files->items[i];
        else
            free(files->items[i]);
    }
    files->count = kept;
    for (size_t i = 0; i < files->count; i++)
        if (!clean_listed(files->items[i], err))
            return false;
    if (!files->count)
        return fail(err, STATUS_INVALID, "'files' lists no path");
    qsort(files->items, files->count, sizeof *files->items, compare_paths);
    kept = 1;
    for (size_t i = 1; i < files->count; i++) {
        if (path_within(files->items[i], files->items[kept - 1]))
            free(files->items[i]);
        else
            files->items[kept++] = files->items[i];
    }
    files->count = kept;
    if (!**files->items) /* the source itself is listed */
        strings_free(files);
    return files->count <= MOST_LISTED ||
           fail(err, STATUS_INVALID, "'files' takes at most %d paths", MOST_LISTED);
}

static bool refuse_if(bool wrong, const char *why, struct error *err)
{
    return !wrong || fail(err, STATUS_INVALID, "%s", why);
}

static bool fits_its_kind(const struct spec *spec, bool lists, struct error *err)
{
    const struct copy_options *options = &spec->options;
    bool copies = options->kind == KIND_COPY, removes = options->kind == KIND_REMOVE;
    return refuse_if(!removes && !spec->source, "the field 'source' is missing", err) &&
           refuse_if(removes && (spec->source || lists), "a remove has only a 'destination'",
                     err) &&
           refuse_if(!removes && (options->recursive || options->force),
                     "'recursive' and 'force' are for a remove", err) &&
           refuse_if(!copies && (options->delete || options->existing || options->preserve),
                     "'delete', 'existing' and 'preserve' are for a copy", err) &&
           refuse_if(options->kind == KIND_VERIFY && options->dry_run,
                     "a verify writes nothing, and so has no 'dry_run'", err) &&
           refuse_if(options->delete &&lists,
                     "'delete' cannot go with 'files': it would delete all that is not listed",
                     err) &&
           refuse_if(options->delete &&options->existing == EXISTING_KEEP,
                     "'delete' cannot go with existing=keep: a mirror replaces", err) &&
           refuse_if(!options->delete &&options->max_delete >= 0, "'max_delete' needs 'delete'",
                     err);
}

bool spec_read(json_t *body, struct transfer *transfer, struct error *err)
{
    struct submission submission;
    bool lists = json_is_array(json_object_get(body, "files"));
    if (json_is_integer(json_object_get(body, "job")))
        json_object_set_new(body, "job", json_sprintf("%" PRId64, int_at(body, "job")));
    if (!codec_decode_strictly(&submission_codec, body, &submission, err))
        return false;
    transfer->spec = submission.spec;
    transfer->list.files = submission.files;
    if (!fits_its_kind(&transfer->spec, lists, err) ||
        (lists && !tidy_list(&transfer->list.files, err)))
        return false;
    transfer->files_listed = (int64_t)transfer->list.files.count;
    return true;
}

bool spec_is_sound(const struct spec *spec, double now, struct error *err)
{
    if (spec->deadline != 0 && spec->deadline <= now)
        return fail(err, STATUS_INVALID, "'deadline' has passed already");
    if (spec->deadline > clock_wall() + LONGEST_DEADLINE)
        return fail(err, STATUS_INVALID, "'deadline' is more than ten years ahead");
    if (spec->priority > 0 && spec->actor.rights == RIGHTS_USER)
        return fail(err, STATUS_FORBIDDEN, "only an administrator may raise 'priority'");
    for (size_t i = 0; i < spec->exclude.count; i++)
        if (!exclude_check(spec->exclude.items[i], err))
            return false;
    return true;
}
