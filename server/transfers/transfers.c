#include "server/transfers/transfers.h"

#include "base/pool.h"
#include "server/control/control.h"
#include "server/transfers/inspect.h"
#include "server/transfers/sender/sender.h"

static struct roles {
    struct driver driver;
    struct sender sender;
    struct destination destination;
} roles;

struct driver *transfers_driver(void)
{
    return &roles.driver;
}

static void list_passing(json_t *viewer, struct callback callback)
{
    struct passing list = {.viewer = json_string_value(viewer)};
    destination_list(&roles.destination, &list);
    sender_list(&roles.sender, &list);
    callback_ok(callback, codec_encode(&passing_codec, &list));
    codec_clear(&passing_codec, &list);
}

void transfers_passing(const struct actor *actor, struct callback callback)
{
    json_t *viewer = json_string_nocheck(actor_sees(actor));
    if (viewer)
        loop_call(control_loop(), list_passing, viewer, callback);
    else
        callback_ok(callback, NULL);
}

static void begin(void)
{
    destination_start(&roles.destination);
    sender_start(&roles.sender, roles.driver.settings, &roles.destination);
    driver_start(&roles.driver);
}

bool transfers_start(const struct settings *settings, struct error *err)
{
    if (!driver_load(&roles.driver, settings, err) ||
        !destination_open(&roles.destination, settings, err))
        return false;
    inspect_start(settings);
    loop_run(control_loop(), begin);
    return true;
}

static void end(void)
{
    driver_stop(&roles.driver);
    sender_stop(&roles.sender);
    destination_stop(&roles.destination);
}

void transfers_stop(void)
{
    struct pool *state_disk = roles.destination.state_disk;
    loop_run(control_loop(), end);
    pool_stop(state_disk);
}
