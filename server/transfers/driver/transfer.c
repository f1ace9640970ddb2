#include "server/transfers/driver/transfer.h"

#include "base/clock.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_LOCATION = 64 << 10,
    BRIEF_ITEMS = 10
};
#define UNKNOWN .initial = -1, .presence = NULL_IF_UNSET

// clang-format off
CODEC(spec,
      FIELD(spec, source, .max = LONGEST_LOCATION),
      FIELD(spec, destination, .presence = REQUIRED, .max = LONGEST_LOCATION),
      INLINED(spec, options, copy_options),
      FIELD(spec, exclude, .check = excludes_check),
      FIELD(spec, rate_limit, .max = 0x1p40),
      FIELD(spec, priority, .min = -TOP_PRIORITY, .max = TOP_PRIORITY),
      FIELD_AS(TIME, spec, deadline, .max = LONGEST_DEADLINE),
      FIELD(spec, skip_unavailable),
      FIELD(spec, allow_fallback, .initial = true),
      FIELD_NAMED(spec, actor.user, "user", .check = user_name_check, .presence = NULL_IF_UNSET),
      FIELD_NAMED(spec, actor.job, "job", .check = job_id_check, .presence = NULL_IF_UNSET));

static CODEC(cause, FIELD_AS(STATUS, cause, code), FIELD(cause, detail));
static CODEC(note, FIELD(note, node), FIELD(note, path),
             FIELD(note, target, .presence = OMITTED_IF_UNSET), INLINED(note, cause, cause));

static CODEC(result,
             FIELD(result, node, .presence = REQUIRED),
             FIELD(result, state, .choices = STATE_CHOICES "|skipped"),
             FIELD(result, via),
             FIELD(result, transport),
             FIELD(result, shared_with),
             INLINED(result, done, file_counts),
             FIELD(result, deleted),
             FIELD(result, differences),
             FIELD(result, changes),
             FIELD(result, attempts),
             NESTED(result, error, "error", cause, .presence = OMITTED_IF_UNSET));

/* Rounding in the first release could store a time just under 0. */
static CODEC(time_spent,
             FIELD_NAMED(time_spent, seconds[WAIT_SOURCE], "source_disk", .min = -1),
             FIELD_NAMED(time_spent, seconds[WAIT_TRANSPORT], "transport", .min = -1),
             FIELD_NAMED(time_spent, seconds[WAIT_DESTINATION], "destination_disk", .min = -1),
             FIELD_NAMED(time_spent, seconds[WAIT_THROTTLE], "throttle", .min = -1));

CODEC(transfer,
      FIELD_AS(ID, transfer, id, .presence = REQUIRED),
      FIELD(transfer, state, .choices = STATE_CHOICES),
      INLINED(transfer, spec, spec),
      FIELD_NAMED(transfer, spec.actor.uid, "uid", .presence = NULL_IF_UNSET),
      FIELD_NAMED(transfer, spec.actor.rights, "rights", .choices = RIGHTS_CHOICES),
      FIELD(transfer, waiting),
      FIELD(transfer, transport),
      FIELD(transfer, fallback),
      FIELD(transfer, encrypted),
      FIELD(transfer, lanes),
      FIELD(transfer, topology, .choices = "direct|chain|tree"),
      FIELD(transfer, bytes_total, UNKNOWN),
      FIELD(transfer, files_total, UNKNOWN),
      INLINED(transfer, done, file_counts),
      FIELD(transfer, files_listed, .presence = NULL_IF_UNSET),
      FIELD(transfer, deleted),
      FIELD(transfer, differences),
      FIELD(transfer, changes),
      FIELD(transfer, changes_cut),
      FIELD(transfer, bytes_sent),
      FIELD(transfer, chunks_resent),
      FIELD(transfer, attempts),
      FIELD(transfer, bytes_per_second, UNKNOWN),
      FIELD(transfer, files_per_second, UNKNOWN),
      FIELD(transfer, seconds_left, UNKNOWN),
      FIELD(transfer, congested),
      NESTED(transfer, time_spent, "time_spent", time_spent),
      FIELD_AS(TIME, transfer, created_at),
      FIELD_AS(TIME, transfer, started_at),
      FIELD_AS(TIME, transfer, finished_at),
      FIELD(transfer, earlier_seconds),
      FIELD_AS(LIST, transfer, errors, .codec = &note_codec),
      FIELD_AS(LIST, transfer, skipped, .codec = &note_codec),
      FIELD_AS(LIST, transfer, warnings, .codec = &copy_warning_codec),
      FIELD_AS(LIST, transfer, destinations, .codec = &result_codec));

static const struct {
    const char *name;
    unsigned next; /* a bit for each state that may follow */
} states[] = {
    [QUEUED]    = {"queued",    1 << RUNNING | 1 << FAILED | 1 << CANCELLED},
    /* A restart puts what was running back in the queue. */
    [RUNNING]   = {"running",   1 << SUCCEEDED | 1 << FAILED | 1 << CANCELLED | 1 << QUEUED |
                                1 << SKIPPED},
    [SUCCEEDED] = {"succeeded", 0},
    [FAILED]    = {"failed",    1 << QUEUED},
    [CANCELLED] = {"cancelled", 1 << QUEUED},
    [SKIPPED]   = {"skipped",   1 << QUEUED},
};
// clang-format on

const char *state_name(enum state state)
{
    return states[state].name;
}

void state_move(enum state *state, enum state to)
{
    assert(*state == to || states[*state].next & 1U << to);
    *state = to;
}

void transfer_clear(struct transfer *transfer)
{
    strings_free(&transfer->list.files);
    codec_clear(&transfer_codec, transfer);
}

struct note *notes_add(void *notes, const char *node, const char *path, const struct error *err)
{
    struct note *note = list_append(notes, sizeof *note);
    if (!note)
        return NULL;
    string_set(&note->node, node ? node : "");
    string_set(&note->path, path ? path : "");
    string_set(&note->cause.detail, err->detail);
    note->cause.code = err->code;
    return note;
}

void transfer_drop_notes(struct transfer *transfer, const char *node)
{
    __typeof__(transfer->errors) *notes = node ? &transfer->errors : &transfer->skipped;
    size_t kept = 0;
    for (size_t i = 0; i < notes->count; i++) {
        const char *of = notes->items[i].target ? notes->items[i].target : notes->items[i].node;
        if (!node || (of && !strcmp(of, node)))
            codec_clear(&note_codec, &notes->items[i]);
        else
            notes->items[kept++] = notes->items[i];
    }
    notes->count = kept;
}

struct copy_warning *transfer_warning(struct transfer *transfer, const char *code,
                                      const char *detail)
{
    for (size_t i = 0; i < transfer->warnings.count; i++)
        if (!strcmp(transfer->warnings.items[i].code, code))
            return &transfer->warnings.items[i];
    char *own = transfer->warnings.count < MOST_WARNINGS ? strdup(code) : NULL;
    struct copy_warning *warning = own ? LIST_APPEND(transfer->warnings) : NULL;
    if (!warning) {
        free(own);
        return NULL;
    }
    warning->code = own;
    string_set(&warning->detail, detail ? detail : "");
    return warning;
}

int64_t transfer_bytes_moved(const struct transfer *transfer)
{
    const struct file_counts *done = &transfer->done;
    int64_t skipped = transfer->spec.options.kind == KIND_VERIFY ? 0 : done->bytes_skipped;
    return done->bytes > skipped ? done->bytes - skipped : 0;
}

/* Of a transfer that has ended. */
static double seconds_run(const struct transfer *transfer)
{
    return transfer->earlier_seconds +
           (transfer->started_at != 0 ? fmax(transfer->finished_at - transfer->started_at, 0.001)
                                      : 0);
}

void transfer_end(struct transfer *transfer, enum state state)
{
    for (size_t i = 0; i < transfer->destinations.count; i++)
        if (transfer->destinations.items[i].state <= RUNNING)
            state_move(&transfer->destinations.items[i].state, state);
    state_move(&transfer->state, state);
    string_set(&transfer->waiting, "");
    transfer->seconds_left = -1;
    transfer->congested = false;
    transfer->finished_at = clock_wall();
    double seconds = seconds_run(transfer);
    if (seconds > 0) {
        transfer->bytes_per_second =
            round((double)transfer_bytes_moved(transfer) / seconds * 10) / 10;
        transfer->files_per_second = round((double)transfer->done.files / seconds * 10) / 10;
    }
}

void transfer_reopen(struct transfer *transfer)
{
    for (size_t i = 0; i < transfer->destinations.count; i++) {
        struct result *result = &transfer->destinations.items[i];
        if (result->state == SUCCEEDED)
            continue;
        /* Its job has ended on another node, and a retry after that belongs to no job. */
        if (transfer->state == FAILED && result->error.code == STATUS_CANCELLED)
            *transfer->spec.actor.job = '\0';
        state_move(&result->state, QUEUED);
        string_set(&result->via, "");
        string_set(&result->shared_with, "");
        string_set(&result->transport, "");
        codec_clear(&cause_codec, &result->error);
        result->done = (struct file_counts){0};
    }
    while (transfer->errors.count)
        codec_clear(&note_codec, &transfer->errors.items[--transfer->errors.count]);
    state_move(&transfer->state, QUEUED);
    transfer->earlier_seconds = round(seconds_run(transfer) * 1000) / 1000;
    transfer->spec.deadline = transfer->started_at = transfer->finished_at = 0;
    transfer->bytes_per_second = transfer->files_per_second = -1;
    transfer->done.failed = 0;
}

/* An administrator may have used an export that is closed to the user. */
bool transfer_allows(const struct transfer *transfer, const char *viewer, const char *action,
                     struct error *err)
{
    return !*viewer || transfer->spec.actor.rights == RIGHTS_USER ||
           fail(err, STATUS_FORBIDDEN,
                "it was made with an administrator's rights, so only one can %s", action);
}

json_t *transfer_encode_brief(const struct transfer *transfer)
{
    return codec_encode_cut(&transfer_codec, transfer, BRIEF_ITEMS);
}

bool transfer_is_brief(const struct transfer *transfer)
{
    return transfer->errors.count <= BRIEF_ITEMS && transfer->skipped.count <= BRIEF_ITEMS &&
           transfer->warnings.count <= BRIEF_ITEMS && transfer->destinations.count <= BRIEF_ITEMS;
}
