#include "server/linktest/calls.h"

#include "base/fields.h"
#include "server/fabric/fabric.h"
#include "server/lanes/lanes.h"
#include "server/lanes/streams.h"
#include "server/linktest/results.h"
#include "server/peers/peers.h"

static void describe_rail(const struct snapshot *snapshot, int number, struct tested_rail *rail)
{
    char name[NAME_SIZE];
    struct neighbor neighbor;
    *rail = (struct tested_rail){.unit = number};
    snprintf(name, sizeof name, "hfi1_%d", number);
    const struct unit *unit = snapshot_unit(snapshot, name);
    const struct port *port = unit ? unit_port(unit, 0) : NULL;
    if (port && neighbor_of(name, port->number, &neighbor))
        neighbor_name(&neighbor, rail->neighbor);
}

static void serve_ready(json_t *args, struct callback callback)
{
    (void)args;
    struct error err;
    if (!lanes_admit(NULL, &err)) {
        callback_error(callback, &err);
        return;
    }
    const struct snapshot *snapshot = fabric_snapshot();
    struct tested_rail rails[MOST_RAILS];
    struct readiness readiness = {
        .simulated = snapshot->simulated, .rails.items = rails, .why_none = "it has no hfi1 unit"};
    for (size_t i = 0; i < snapshot->unit_count && readiness.rails.count < MOST_RAILS; i++) {
        const struct unit *unit = snapshot->units[i];
        if (unit_is_used(snapshot, unit, &err))
            describe_rail(snapshot, unit->number, &rails[readiness.rails.count++]);
        else if (unit->hfi)
            snprintf(readiness.why_none, sizeof readiness.why_none, "%.399s", err.detail);
    }
    snapshot_release(snapshot);
    callback_ok(callback, codec_encode(&readiness_codec, &readiness));
}

static void serve_measure(json_t *args, struct callback callback)
{
    int64_t rail = 0;
    struct error err;
    if (field_int(args, "rail", 0, MOST_RAILS - 1, &rail, &err))
        lanes_measure(text_at(args, "peer"), text_at(args, "kind"), (int)rail, callback);
    else
        callback_error(callback, &err);
}

void linktest_offer_calls(void)
{
    peers_serve(CALL_READY, control_loop(), serve_ready);
    peers_serve(CALL_MEASURE, NULL, serve_measure);
}
