/* Telling the server what a transfer changes or finds, and having the receiver look for extras. */
#include "worker/sender.h"

#include <string.h>

void sender_flush_changes(struct sender *sender)
{
    if (!sender->changes.list.count)
        return;
    json_t *message = codec_encode(&changes_codec, &sender->changes);
    json_object_set_new(message, "id", json_hex(sender->stream.id));
    control_send("changes", message);
    codec_clear(&changes_codec, &sender->changes);
    sender->changes_bytes = 0;
}

void sender_change(struct sender *sender, const char *path, enum change_kind kind)
{
    sender->deleted += kind == CHANGE_DELETE;
    sender->differences += kind >= CHANGE_MISSING;
    /* One past the limit shows the driver that the list is cut. */
    if (sender->changes_count++ > MOST_CHANGES)
        return;
    changes_add(&sender->changes, path, kind);
    sender->changes_bytes += strlen(path) + 8;
    if (sender->changes_bytes >= PAGE_OF_PATHS - PATH_MAX)
        sender_flush_changes(sender);
}

static void prune_replied(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    struct sender *sender = sender_of(slot);
    bool verifies = sender->source.tree.plan.options.kind == KIND_VERIFY;
    if (!sender_replied(slot, reply, payload))
        return;
    if (slot->err.code)
        sender_fail(sender, &(struct entry){.path = ""}, &slot->err, false);
    const char *path = (const char *)payload, *end = path + (slot->err.code ? 0 : reply->length);
    for (; memchr(path, '\0', (size_t)(end - path)); path += strlen(path) + 1)
        sender_change(sender, path, verifies ? CHANGE_EXTRA : CHANGE_DELETE);
    sender->pruned = reply->outcome != OUTCOME_SEND;
    slot_release(slot);
}

bool sender_prune(struct slot *slot)
{
    struct sender *sender = sender_of(slot);
    const struct attempt_plan *plan = &sender->source.tree.plan;
    if (!plan->finds_extras || sends_ahead(sender) || sender->pruned)
        return false;
    if (sender->failed && plan->options.delete)
        warnings_add(&sender->warnings, WARNING_NOT_DELETED, "",
                     "deleting is left out, since not all of the source has arrived");
    if (sender->failed || sender->incomplete)
        return false;
    slot_seal(slot, FRAME_PRUNE, 0);
    sender_send(slot, 0, prune_replied);
    return true;
}
