#include "server/transfers/driver/look.h"

#include "base/fields.h"
#include "server/control/control.h"
#include "server/peers/peers.h"

#include <stdlib.h>
#include <string.h>

/* What a gateway knows if it lists no options. */
#define FIRST_OPTIONS "dry_run|existing=update|existing=checksum|existing=keep"

static bool knows(const struct facts *facts, const char *option)
{
    for (size_t i = 0; i < facts->options.count; i++)
        if (!strcmp(facts->options.items[i], option))
            return true;
    return choice_index(FIRST_OPTIONS, option) >= 0;
}

/* A gateway ignores an option that it does not know, and would do a plain copy instead. */
static bool knows_options(struct look *look)
{
    struct strings used = {0};
    bool ok = options_list(look->options, &used, &look->err);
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
                const struct locations *locations, const char *node, double timeout,
                void (*done)(void *arg), void *arg)
{
    struct inspect_call call = {node ? locations->destination : locations->source,
                                .writing = node != NULL, .measure = !node && locations->broadcast,
                                .dereference = transfer->spec.options.dereference,
                                transfer->spec.actor};
    look_clear(look);
    *look = (struct look){.node = node ? node : locations->source_node,
                          .options = &transfer->spec.options,
                          .done = done,
                          .arg = arg};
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
