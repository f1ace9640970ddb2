/* A receiver's start and end, and handing each request to its task. */
#include "worker/receiver.h"

#include "base/fields.h"
#include "base/file.h"
#include "base/text.h"
#include "storage/staged.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

uint64_t receipt_of(const struct entry *entry, const struct stat *copy)
{
    const uint64_t parts[] = {path_hash(entry->path), entry->head.version, stat_stamp(copy)};
    return hash_bytes(parts, sizeof parts, 0);
}

/* Our own copy does not need the feed. Without it, the nodes downstream turn to another sender. */
static void check_feed(const struct receiver *receiver, bool written)
{
    if (!written)
        spool_remove(&receiver->spool, "feed");
}

uint64_t receiver_feed(struct receiver *receiver, const struct entry *entry, uint64_t mark)
{
    uint64_t position = 0;
    if (receiver->feed.fd >= 0)
        check_feed(receiver, records_append(&receiver->feed, entry, mark, &position));
    return position;
}

void receiver_feed_skipped(struct receiver *receiver, const struct entry *entry)
{
    struct entry skipped = *entry;
    skipped.head.flags |= entry->head.type == ENTRY_FILE ? ENTRY_ABSENT : 0;
    receiver_feed(receiver, &skipped, 0);
}

void receiver_feed_mark(struct receiver *receiver, uint64_t position, uint64_t mark)
{
    if (receiver->feed.fd >= 0)
        check_feed(receiver, records_set_mark(&receiver->feed, position, mark));
}

bool receiver_admits(const struct receiver *receiver, const struct entry *entry, struct error *err)
{
    return !receiver->tree.root_is_link || (entry->head.type != ENTRY_FOLDER && !*entry->path) ||
           fail(err, STATUS_WRONG_TYPE,
                "the source is a folder, and the destination a symlink that is not to be "
                "followed: remove the link");
}

enum outcome receiver_publish(const struct receiver *receiver, const struct place *place,
                              const char *staged, struct error *err)
{
    bool keeps = receiver->tree.plan.options.existing == EXISTING_KEEP;
    if (!stream_is_live(&receiver->stream, err))
        return OUTCOME_FAILED;
    if (staged_publish(place->folder, staged, place->name, !keeps))
        return OUTCOME_DONE;
    if (keeps && errno == EEXIST) {
        unlinkat(place->folder, staged, 0);
        return OUTCOME_SKIPPED;
    }
    if (keeps && errno == ENOTSUP) {
        error_set(err, STATUS_UNSUPPORTED,
                  "existing=keep needs hard links or a rename that never replaces, and the "
                  "destination's file system has neither");
    } else {
        error_set_errno(err, "cannot put it in place at the destination");
        folder_not_in_the_way(place, err);
    }
    return OUTCOME_FAILED;
}

static bool open_spool(struct receiver *receiver, struct error *err)
{
    const struct tree *tree = &receiver->tree;
    struct spool *spool = &receiver->spool;
    const char *node = receiver->stream.worker->settings->node_name;
    const struct spool_user user = {.state_dir = receiver->stream.worker->settings->state_dir,
                                    .transfer = tree->plan.transfer,
                                    .owner = hash_bytes(node, strlen(node), tree->plan.transfer),
                                    .user = receiver->stream.as_user ? tree->plan.actor.user : "",
                                    .stripe = tree->plan.stripes > 1 ? (int)tree->plan.stripe : -1};
    if (!stream_is_live(&receiver->stream, err) || !spool_open(spool, &user, &tree->root, err) ||
        (tree->plan.resume && !spool_load_receipts(spool, err)))
        return false;
    if (tree->plan.stripes > 1)
        return true;
    spool_remove(spool, "feed");
    if (receiver->tree.plan.relay)
        receiver->feed.fd = spool_create(spool, "feed");
    receiver->folders.fd = spool_create(spool, "attributes");
    return receiver->folders.fd >= 0 ||
           fail_errno(err, "cannot write to the destination's state_dir");
}

static void open_work(struct task *task)
{
    struct receiver *receiver = (struct receiver *)task->stream;
    struct error *err = &receiver->opening;
    if (stream_enter_user(task->stream, &receiver->tree.plan.actor, err) &&
        tree_open(&receiver->tree, err) &&
        (receiver->tree.plan.options.dry_run || open_spool(receiver, err)))
        err->code = STATUS_OK;
}

static void open_then(struct task *task)
{
    struct receiver *receiver = (struct receiver *)task->stream;
    receiver->opened = !receiver->opening.code;
    if (receiver->opened)
        control_send("accepted", json_pack("{so}", "id", json_hex(receiver->stream.id)));
    else
        stream_end(&receiver->stream, &receiver->opening);
}

static void end_work(struct task *task)
{
    struct inbound *request = (struct inbound *)task;
    struct receiver *receiver = receiver_of(request);
    struct error err;
    if (!inbound_verify(request) || receiver->tree.plan.options.dry_run ||
        receiver->tree.plan.stripes > 1)
        return;
    receiver_feed(receiver, NULL, request->frame.offset);
    /* A file that was staged once may have left the source since. */
    if (receiver->tree.plan.resume || request->frame.offset)
        spool_sweep(&receiver->spool, &receiver->tree.root);
    if (!folders_finish(receiver, &err))
        inbound_fail(request, OUTCOME_FAILED, &err);
}

/* They go with each reply that puts files in place, since the attempt may never reach its end. */
static void append_warnings(struct receiver *receiver, struct inbound *request)
{
    enum frame_type type = request->frame.type;
    struct frame *reply = &request->reply;
    if (request->task.dropped || (type != FRAME_PACK && type != FRAME_COMMIT && type != FRAME_END))
        return;
    reply->span = warnings_encode(&receiver->warnings, request->reply_payload + reply->length,
                                  REPLY_ROOM - reply->length);
    reply->length += (uint32_t)reply->span;
}

static void reply(struct task *task)
{
    struct inbound *request = (struct inbound *)task;
    struct receiver *receiver = receiver_of(request);
    receiver->requests--;
    if (request->item)
        infile_served(receiver, request);
    if (request->frame.type == FRAME_END && request->reply.outcome != OUTCOME_CORRUPT)
        stream_end(&receiver->stream, NULL);
    if (request->reply.outcome != OUTCOME_CORRUPT)
        request->worker->bytes_received += request->content;
    append_warnings(receiver, request);
    wire_reply(request);
}

void receiver_work(struct receiver *receiver, struct inbound *request, struct job_group *group,
                   void (*work)(struct task *))
{
    receiver->requests++;
    task_start(&request->task, &receiver->stream, group, work, reply);
}

static void serve(struct stream *stream, struct inbound *request)
{
    struct receiver *receiver = (struct receiver *)stream;
    enum frame_type type = request->frame.type;
    request->item = NULL;
    request->content = 0;
    if (!receiver->opened || ((type == FRAME_END || type == FRAME_PRUNE) && receiver->requests) ||
        (type == FRAME_PRUNE && !receiver->tree.plan.finds_extras) ||
        (receiver->tree.plan.options.dry_run && (type == FRAME_PACK || type == FRAME_DATA))) {
        inbound_fail(request, OUTCOME_GONE,
                     &(struct error){STATUS_BAD_REPLY, "a frame out of turn"});
        wire_reply(request);
    } else if (type == FRAME_OFFER) {
        receiver_work(receiver, request, NULL, offer_work);
    } else if (type == FRAME_PACK) {
        receiver_work(receiver, request, &receiver->packers, unpack_work);
    } else if (type == FRAME_PRUNE) {
        receiver_work(receiver, request, NULL, prune_work);
    } else if (type == FRAME_END) {
        receiver_work(receiver, request, NULL, end_work);
    } else {
        infile_serve(receiver, request);
    }
}

static void pump(struct stream *stream)
{
    struct receiver *receiver = (struct receiver *)stream;
    if (!receiver->task.work && !stream->ending)
        task_start(&receiver->task, stream, NULL, open_work, open_then);
}

static json_t *describe(struct stream *stream)
{
    (void)stream;
    return NULL;
}

static void release(struct stream *stream)
{
    struct receiver *receiver = (struct receiver *)stream;
    infiles_free(receiver);
    extras_free(&receiver->extras);
    close_fd(&receiver->feed.fd);
    close_fd(&receiver->folders.fd);
    spool_close(&receiver->spool);
    root_close(&receiver->tree.root);
}

struct stream *receiver_new(struct worker *worker, const struct start *start)
{
    static const struct stream_ops ops = {pump, serve, describe, release};
    struct receiver *receiver = calloc(1, sizeof *receiver);
    if (!receiver)
        return NULL;
    receiver->stream.ops = &ops;
    receiver->stream.worker = worker;
    tree_init(&receiver->tree, start);
    receiver->warnings = WARNINGS_NONE;
    receiver->forecast = (struct forecast){.lock = PTHREAD_MUTEX_INITIALIZER};
    receiver->spool = SPOOL_CLOSED;
    receiver->folders = RECORDS_CLOSED;
    receiver->feed = RECORDS_CLOSED;
    receiver->packers.width = 8; /* enough for their syncs to overlap */
    if (!extras_init(&receiver->extras, start, &receiver->opening))
        stream_end(&receiver->stream, &receiver->opening);
    return &receiver->stream;
}
