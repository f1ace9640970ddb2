/* Having the destinations clear up after a transfer that has ended. */
#include "server/outbox/outbox.h"
#include "server/peers/peers.h"
#include "server/transfers/driver/run.h"

#include <inttypes.h>

#define RELEASE_SECONDS 30.0
enum {
    KEY_SIZE = 32
};

/* It was parsed before, when the transfer was accepted. */
static bool find_locations(const struct transfer *transfer, struct locations *locations)
{
    struct strings nodes = {0};
    bool ok = locations_parse(&transfer->spec, locations, &nodes, &(struct error){0});
    strings_free(&nodes);
    return ok;
}

static const char *key_of(char key[KEY_SIZE], uint64_t spool)
{
    snprintf(key, KEY_SIZE, "release %016" PRIx64, spool);
    return key;
}

void run_release(const struct settings *settings, const struct transfer *transfer, uint64_t run,
                 bool sweep)
{
    char key[KEY_SIZE];
    struct locations locations;
    size_t count = find_locations(transfer, &locations) ? transfer->destinations.count : 0;
    for (size_t i = 0; i < count; i++) {
        const struct result *result = &transfer->destinations.items[i];
        const char *node = locations.gathers ? locations.destination_node : result->node;
        bool final = result->state == SUCCEEDED || transfer->state == SUCCEEDED;
        /* A node that was skipped, or that another took over from, may have partial files. */
        bool partial =
            final ? result->via && (result->shared_with || result->state == SKIPPED) : sweep;
        struct release_call call = {spool_id(transfer, result, locations.gathers), run, partial,
                                    final};
        json_t *args = codec_encode(&release_call_codec, &call);
        if (partial)
            outbox_send((struct lasting_call){node, CALL_RELEASE, key_of(key, call.transfer),
                                              settings->staging_timeout},
                        args, NO_CALLBACK);
        else
            peers_call(node, CALL_RELEASE, args, RELEASE_SECONDS, NO_CALLBACK);
    }
}

void run_keep_staged(const struct transfer *transfer)
{
    char key[KEY_SIZE];
    struct locations locations;
    bool gathers = find_locations(transfer, &locations) && locations.gathers;
    for (size_t i = 0; i < (gathers ? transfer->destinations.count : 1); i++)
        outbox_withdraw(key_of(key, spool_id(transfer, &transfer->destinations.items[i], gathers)));
}
