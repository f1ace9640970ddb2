/* What a destination holds and its source lacks: a mirror deletes it, and a verify names it. */
#include "base/file.h"
#include "storage/staged.h"
#include "worker/receiver.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    STEPS_IN_A_REQUEST = 4096
};

/* Two paths with one hash would only keep an extra entry, and a new run has other hashes. */
static uint64_t key_of(const struct receiver *receiver, const char *path,
                       enum prune_verdict verdict)
{
    return hash_bytes(path, strlen(path), receiver->tree.plan.run) + verdict;
}

void extras_note_source(struct receiver *receiver, const char *path, enum prune_verdict verdict)
{
    struct extras *extras = &receiver->extras;
    if (!receiver->tree.plan.finds_extras)
        return;
    pthread_mutex_lock(&extras->lock);
    extras->source_has_some |= *path != 0;
    uint64_t *keys = array_grow(extras->keys, extras->count + 1, sizeof *keys);
    if (keys) {
        extras->keys = keys;
        keys[extras->count++] = key_of(receiver, path, verdict);
    } else {
        fail_memory(&extras->err);
    }
    pthread_mutex_unlock(&extras->lock);
}

static int compare_keys(const void *one, const void *other)
{
    uint64_t first = *(const uint64_t *)one, second = *(const uint64_t *)other;
    return (first > second) - (first < second);
}

/* Staged files are some transfer's own to remove. */
static enum prune_verdict judge(void *arg, const char *path, bool is_folder)
{
    const struct receiver *receiver = arg;
    const struct extras *extras = &receiver->extras;
    for (enum prune_verdict verdict = PRUNE_ENTER; verdict <= PRUNE_IGNORE; verdict++) {
        uint64_t key = key_of(receiver, path, verdict);
        if (bsearch(&key, extras->keys, extras->count, sizeof key, compare_keys))
            return verdict;
    }
    return is_staged_name(basename(path), NULL) ||
                   excludes_match(&extras->excludes, path, is_folder)
               ? PRUNE_IGNORE
               : PRUNE_REMOVE;
}

/* Leaves `prune` NULL if the destination is no folder, and so holds nothing. */
static bool start_pass(struct receiver *receiver, bool removes, struct error *err)
{
    struct extras *extras = &receiver->extras;
    const struct tree *tree = &receiver->tree;
    struct place place;
    prune_free(extras->prune);
    extras->prune = NULL;
    if (root_locate(&tree->root, tree->path, 0, &place, err))
        extras->prune =
            prune_new(&tree->root, &place,
                      (struct prune_rules){judge, receiver, removes, &extras->barred}, err);
    close_fd(&place.folder);
    return extras->prune || err->code == STATUS_NOT_FOUND || err->code == STATUS_WRONG_TYPE ||
           tree->root_is_link;
}

static bool may_delete(const struct receiver *receiver, struct error *err)
{
    const struct extras *extras = &receiver->extras;
    const struct copy_options *options = &receiver->tree.plan.options;
    if (options->kind == KIND_VERIFY || !extras->found)
        return true;
    if (!extras->source_has_some)
        return fail(err, STATUS_CONFLICT,
                    "the source is an empty folder, so nothing is deleted: to empty the "
                    "destination, use psmgate rm");
    return options->max_delete < 0 || extras->found <= options->max_delete ||
           fail(err, STATUS_LIMIT,
                "%" PRId64 " entries would go, which is more than max_delete (%" PRId64
                "), so nothing is deleted",
                extras->found, options->max_delete);
}

static bool begin(struct receiver *receiver, struct error *err)
{
    struct extras *extras = &receiver->extras;
    const struct tree *tree = &receiver->tree;
    bool writes = !tree->plan.options.dry_run;
    if (extras->err.code || !extras->count) {
        *err =
            extras->count ? extras->err : (struct error){STATUS_BAD_REPLY, "a frame out of turn"};
        return false;
    }
    qsort(extras->keys, extras->count, sizeof *extras->keys, compare_keys);
    bool counts = writes && (tree->plan.options.max_delete >= 0 || !extras->source_has_some);
    extras->phase = counts ? EXTRAS_COUNTING : EXTRAS_NAMING;
    return prune_bar_mounts(&extras->barred, &tree->root, tree->path, err) &&
           start_pass(receiver, writes && !counts, err);
}

static void take(struct inbound *request, const struct pruned *pruned)
{
    struct extras *extras = &receiver_of(request)->extras;
    size_t size = strlen(pruned->path) + 1;
    extras->found += !pruned->err.code;
    extras->met_fault |= pruned->err.code != STATUS_OK;
    if (extras->phase == EXTRAS_COUNTING)
        return;
    if (!pruned->err.code) {
        memcpy(request->reply_payload + request->reply.length, pruned->path, size);
        request->reply.length += (uint32_t)size;
    } else if (!extras->err.code) {
        extras->err = pruned->err;
        error_prefix(&extras->err, "%.200s at the destination", pruned->path);
    }
}

/* Returns whether the pass goes on. */
static bool take_steps(struct inbound *request)
{
    struct receiver *receiver = receiver_of(request);
    struct pruned pruned;
    for (int i = 0; i < STEPS_IN_A_REQUEST && request->reply.length + PATH_MAX <= REPLY_ROOM; i++) {
        if (receiver->stream.ending)
            return true;
        if (!receiver->extras.prune || !prune_step(receiver->extras.prune, &pruned))
            return false;
        if (pruned.path)
            take(request, &pruned);
    }
    return true;
}

static bool advance(struct inbound *request, struct error *err)
{
    struct receiver *receiver = receiver_of(request);
    struct extras *extras = &receiver->extras;
    if (extras->phase == EXTRAS_UNSOUGHT && !begin(receiver, err))
        return false;
    request->reply.outcome = OUTCOME_SEND;
    /* An error takes the place of the names, so it waits for a request of its own. */
    if (take_steps(request) || request->reply.length)
        return true;
    if (extras->phase == EXTRAS_COUNTING && (extras->found || extras->met_fault)) {
        bool allowed = may_delete(receiver, err);
        extras->phase = EXTRAS_NAMING;
        extras->found = 0;
        return allowed && start_pass(receiver, true, err);
    }
    request->reply.outcome = OUTCOME_DONE;
    *err = extras->err;
    return !err->code && (!receiver->tree.plan.options.dry_run || may_delete(receiver, err));
}

void prune_work(struct task *task)
{
    struct inbound *request = (struct inbound *)task;
    struct error err;
    if (inbound_verify(request) && !advance(request, &err))
        inbound_fail(request, OUTCOME_FAILED, &err);
}

bool extras_init(struct extras *extras, const struct start *start, struct error *err)
{
    bool ok = true;
    pthread_mutex_init(&extras->lock, NULL);
    for (size_t i = 0; ok && i < start->send.exclude.count; i++)
        ok = excludes_add(&extras->excludes, start->send.exclude.items[i], err);
    for (size_t i = 0; ok && i < start->barred.count; i++)
        ok = strings_add(&extras->barred, start->barred.items[i], strlen(start->barred.items[i]),
                         err);
    return ok;
}

void extras_free(struct extras *extras)
{
    prune_free(extras->prune);
    excludes_free(&extras->excludes);
    strings_free(&extras->barred);
    free(extras->keys);
}
