#include "server/transfers/calls/calls.h"

#include "base/fields.h"
#include "server/peers/peers.h"
#include "storage/confine.h"
#include "storage/prune.h"

#include <fcntl.h>
#include <string.h>

static bool check_path(void *path, struct error *err)
{
    return path_clean(path, err);
}

static bool check_transfer(void *id, struct error *err)
{
    return *(uint64_t *)id || fail(err, STATUS_INVALID, "'transfer' must not be 0");
}

static bool check_plan(void *member, struct error *err)
{
    const struct attempt_plan *plan = member;
    return plan->stripe < plan->stripes ||
           fail(err, STATUS_INVALID, "'stripe' must be less than 'stripes'");
}

// clang-format off
static CODEC(export_path,
             FIELD(export_path, export, .presence = REQUIRED),
             FIELD(export_path, path, .check = check_path));

CODEC(inspect_call,
      INLINED(inspect_call, at, export_path),
      FIELD(inspect_call, writing),
      FIELD(inspect_call, measure),
      FIELD(inspect_call, dereference, .initial = true),
      FIELD(inspect_call, kind, .choices = KIND_CHOICES),
      FIELD(inspect_call, refuses_removal),
      FIELD(inspect_call, recursive),
      FIELD(inspect_call, force),
      NESTED(inspect_call, actor, "actor", actor));

CODEC(facts,
      FIELD(facts, real),
      NESTED(facts, position, "position", position),
      FIELD(facts, export),
      FIELD(facts, link),
      FIELD(facts, options),
      FIELD(facts, encrypts_ip),
      FIELD(facts, folder),
      FIELD(facts, size),
      FIELD(facts, rails),
      FIELD(facts, max_endpoints));

CODEC(attempt_spec,
      FIELD(attempt_spec, to, .presence = REQUIRED),
      FIELD(attempt_spec, rail, .min = -1, .max = MOST_STRIPES - 1),
      FIELD(attempt_spec, priority, .min = -TOP_PRIORITY, .max = TOP_PRIORITY),
      FIELD(attempt_spec, allow_fallback),
      FIELD(attempt_spec, upstream),
      NESTED(attempt_spec, source, "source", export_path, .presence = REQUIRED),
      NESTED(attempt_spec, destination, "destination", export_path, .presence = REQUIRED),
      NESTED(attempt_spec, plan, "common", attempt_plan, .presence = REQUIRED, .check = check_plan),
      NESTED(attempt_spec, send, "sender", send_plan));

CODEC(attempt_call,
      FIELD_NAMED(attempt_call, id, "leg", .presence = REQUIRED),
      FIELD(attempt_call, hold, .max = 3600),
      FIELD(attempt_call, fed),
      INLINED(attempt_call, page, file_list),
      NESTED(attempt_call, spec, "order", attempt_spec, .presence = OMITTED_IF_UNSET));

CODEC(attempt_status,
      FIELD(attempt_status, accepted),
      FIELD(attempt_status, ended),
      FIELD(attempt_status, sender_at_fault),
      NESTED(attempt_status, error, "error", error, .presence = OMITTED_IF_UNSET),
      FIELD(attempt_status, waiting),
      FIELD(attempt_status, transport),
      FIELD(attempt_status, fallback),
      FIELD(attempt_status, encrypted),
      FIELD(attempt_status, why_clear, .presence = OMITTED_IF_UNSET),
      FIELD(attempt_status, rail, .max = MOST_STRIPES - 1),
      NESTED(attempt_status, progress, "progress", progress),
      INLINED(attempt_status, changes, changes),
      FIELD_AS(LIST, attempt_status, notes, .codec = &file_note_codec));

CODEC(receive_call,
      FIELD(receive_call, from),
      FIELD(receive_call, exclude, .check = excludes_check),
      FIELD_NAMED(receive_call, attempt, "leg", .presence = REQUIRED),
      FIELD(receive_call, lane, .presence = REQUIRED),
      NESTED(receive_call, destination, "destination", export_path, .presence = REQUIRED),
      NESTED(receive_call, plan, "common", attempt_plan, .presence = REQUIRED, .check = check_plan));

CODEC(release_call,
      FIELD(release_call, transfer, .presence = REQUIRED, .check = check_transfer),
      FIELD_NAMED(release_call, run, "round"),
      FIELD(release_call, sweep),
      FIELD(release_call, remove));
// clang-format on

bool call_decode(const struct codec *codec, const json_t *args, void *call,
                 struct callback callback)
{
    struct error err;
    if (codec_decode(codec, args, call, &err))
        return true;
    callback_error(callback, &err);
    return false;
}

bool reply_decode(const struct codec *codec, const json_t *result, const struct error *err,
                  void *reply, struct error *why)
{
    if (err)
        *why = *err;
    else if (codec_decode(codec, result, reply, why))
        return true;
    else if (why->code != STATUS_NO_MEMORY)
        why->code = STATUS_BAD_REPLY;
    return false;
}

static bool is_used(const struct field *field, const struct copy_options *used, int choice)
{
    if (!field->choices || field_is_unset(field, used))
        return !field_is_unset(field, used);
    int value = *(const int *)((const char *)used + field->offset);
    return field->type == FIELD_FLAGS ? value >> choice & 1 : value == choice;
}

bool options_list(const struct copy_options *used, struct strings *names, struct error *err)
{
    bool ok = true;
    FOR_EACH_FIELD(field, &copy_options_codec) {
        const char *choice = field->choices ? field->choices : "";
        for (int index = 0; ok && choice; index++) {
            char name[128];
            int length = snprintf(name, sizeof name, "%s%s%.*s", field->key, *choice ? "=" : "",
                                  (int)strcspn(choice, "|"), choice);
            if (!used || is_used(field, used, index))
                ok = strings_add(names, name, (size_t)length, err);
            choice = strchr(choice, '|');
            choice = choice ? choice + 1 : NULL;
        }
    }
    return ok;
}

bool option_is_of_first_release(const char *name)
{
    return choice_index("dry_run|existing=update|existing=checksum|existing=keep", name) >= 0;
}

void call_with_plan(const struct attempt_plan *plan, bool lists, const char *node,
                    const char *method, json_t *args, double timeout, struct callback callback)
{
    struct strings used = {0};
    bool later = !options_list(&plan->options, &used, &(struct error){0}) || lists;
    for (size_t i = 0; i < used.count; i++)
        later |= !option_is_of_first_release(used.items[i]);
    strings_free(&used);
    if (later)
        peers_call_with_options(node, method, args, timeout, callback);
    else
        peers_call_for(&plan->actor, node, method, args, timeout, callback);
}

bool removal_check(const struct root *root, const char *path, const struct copy_options *options,
                   struct strings *barred, struct place *place, struct stat *info,
                   struct error *err)
{
    if (!root_locate(root, path, 0, place, err))
        return false;
    if (strcmp(place->path, path))
        return fail(err, STATUS_CONFLICT,
                    "a remove follows no symlink, and one leads '%.150s' to '%.150s': name that",
                    path, place->path);
    if (fstatat(place->folder, place->name, info, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_errno(err, "cannot find %.300s", path);
    if (!prune_bar_mounts(barred, root, path, err) || !prune_may_remove(barred, root, path, err))
        return false;
    return !S_ISDIR(info->st_mode) || options->recursive ||
           fail(err, STATUS_WRONG_TYPE, "%.300s is a folder: removing it takes -r ('recursive')",
                path);
}

bool start_prepare(struct start *start, enum role role, const struct export_path *at,
                   const struct attempt_plan *plan, struct error *err)
{
    struct export_info export;
    struct export_path found = *at;
    bool writes = role == ROLE_RECEIVE && plan->options.kind != KIND_VERIFY;
    if (!exports_locate(found.export, found.path, writes, &plan->actor, err) ||
        !exports_find(found.export, writes, &plan->actor, &export, err))
        return false;
    *start = (struct start){.role = role, .as_user = export.as_user, .plan = *plan};
    COPY_TEXT(start->export, export.name);
    COPY_TEXT(start->folder, export.folder);
    COPY_TEXT(start->mount, export.mount);
    start->identity = export.identity;
    COPY_TEXT(start->path, found.path);
    return role == ROLE_SEND || !plan->finds_extras || exports_list_folders(&start->barred, err);
}
