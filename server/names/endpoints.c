#include "server/names/endpoints.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/lanes/lanes.h"
#include "server/names/registry.h"
#include "server/peers/peers.h"

#include <string.h>

static json_t *listed; /* its keys are the names that are in the registry */

static void list_endpoint(const json_t *endpoint, json_t *names)
{
    char name[KEY_SIZE], address[ADDRESS_SIZE];
    struct error err;
    const char *state = text_at(endpoint, "state");
    if (text_starts(state, "clos") ||
        !address_normalize(text_at(endpoint, "address"), address, &err))
        return;
    snprintf(name, sizeof name, GATEWAY_PREFIX "%s/%d", peers_self(), (int)int_at(endpoint, "pid"));
    json_object_set_new(names, name, json_null());
    const struct entry *present = registry_named(name);
    if (present && !strcmp(present->address, address))
        return;
    json_t *record = name_record_new(name, address, 0, peers_self(), ORIGIN_GATEWAY,
                                     json_pack("{ss ss}", "peer", text_at(endpoint, "peer"),
                                               "transport", text_at(endpoint, "transport")));
    struct entry *entry = entry_new(record, clock_now());
    if (entry)
        registry_add(entry);
    json_decref(record);
}

void endpoints_refresh(void)
{
    json_t *endpoints = lanes_endpoints(), *names = json_object(), *value;
    for (size_t i = 0; i < json_array_size(endpoints); i++)
        list_endpoint(json_array_get(endpoints, i), names);
    const char *name;
    json_object_foreach(listed, name, value) {
        struct entry *entry = json_object_get(names, name) ? NULL : registry_named(name);
        if (entry)
            registry_remove(entry);
    }
    json_decref(endpoints);
    json_decref(listed);
    listed = names;
}

void endpoints_stop(void)
{
    json_decref(listed);
}
