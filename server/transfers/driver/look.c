#include "server/transfers/driver/look.h"

#include "server/control/control.h"
#include "server/peers/peers.h"

#include <stdlib.h>
#include <string.h>

static bool knows(const struct facts *facts, const char *option)
{
    for (size_t i = 0; i < facts->options.count; i++)
        if (!strcmp(facts->options.items[i], option))
            return true;
    return option_is_of_first_release(option);
}

/* A gateway ignores an option that it does not know, and would do a plain copy instead. */
static bool knows_options(struct look *look)
{
    struct strings used = {0};
    bool ok = options_list(&look->transfer->spec.options, &used, &look->err) &&
              (!look->at_source || !look->transfer->files_listed ||
               strings_add(&used, "files", strlen("files"), &look->err));
    for (size_t i = 0; ok && i < used.count; i++)
        if (!knows(look->facts, used.items[i]))
            ok = fail(&look->err, STATUS_UNSUPPORTED,
                      "the gateway on %s is too old for the option '%s': upgrade it", look->node,
                      used.items[i]);
    strings_free(&used);
    return ok;
}

static void replied(void *arg, json_t *result, const struct error *err)
{
    struct look *look = arg;
    look->facts = calloc(1, sizeof *look->facts);
    if (!(look->facts || fail_memory(&look->err)) ||
        !reply_decode(&facts_codec, result, err, look->facts, &look->err) || !knows_options(look))
        look_clear(look);
    look->done(look->arg);
}

void look_start(struct look *look, const struct transfer *transfer,
                const struct locations *locations, enum look_for end, double timeout,
                void (*done)(void *arg), void *arg)
{
    const struct copy_options *options = &transfer->spec.options;
    bool at_source = end == LOOK_SOURCE, removes = options->kind == KIND_REMOVE;
    struct inspect_call call = {.at = at_source ? locations->source : locations->destination,
                                .writing = !at_source,
                                .measure = at_source && locations->broadcast,
                                .dereference = options->dereference && !removes,
                                .kind = options->kind,
                                .refuses_removal = removes && end == LOOK_NEW_DESTINATION,
                                .recursive = options->recursive,
                                .force = options->force,
                                .actor = transfer->spec.actor};
    look_clear(look);
    *look = (struct look){.transfer = transfer, .at_source = at_source, .done = done, .arg = arg};
    COPY_TEXT(look->node, at_source ? locations->source_node : locations->destination_node);
    peers_call_for(&call.actor, look->node, CALL_INSPECT, codec_encode(&inspect_call_codec, &call),
                   timeout, loop_await(control_loop(), &look->reply, replied, look));
}

void look_clear(struct look *look)
{
    await_cancel(&look->reply);
    if (look->facts)
        codec_clear(&facts_codec, look->facts);
    free(look->facts);
    look->facts = NULL;
}

/* The first release gives no position, but within one of its nodes the paths tell. */
static enum overlap overlap_of(const struct look *source, const struct look *destination)
{
    const struct facts *from = source->facts, *to = destination->facts;
    enum overlap overlap = position_overlap(&from->position, &to->position);
    if (overlap || strcmp(source->node, destination->node))
        return overlap;
    if (path_within(to->real, from->real))
        return strcmp(to->real, from->real) ? SECOND_INSIDE : SAME_PLACE;
    return path_within(from->real, to->real) ? FIRST_INSIDE : APART;
}

bool ends_apart(const struct look *source, const struct look *destination, bool broadcast,
                bool *same, struct error *err)
{
    enum overlap overlap = overlap_of(source, destination);
    *same = broadcast && overlap == SAME_PLACE;
    if (overlap == APART || *same)
        return true;
    /* Copying x/y to x would put x/y/y/f over x/y/f, perhaps before that is read. */
    error_set(err, STATUS_INVALID, "%s",
              overlap == FIRST_INSIDE
                  ? "the source lies inside the destination, so the copy could overwrite it"
                  : "the destination is the source, or lies inside it");
    if (strcmp(source->node, destination->node))
        error_prefix(err, "%s and %s share this storage", source->node, destination->node);
    return false;
}
