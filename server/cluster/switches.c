#include "server/cluster/switches.h"

#include "base/fields.h"

#define LINK_CODES "link_down|link_flapping|rate_degraded|errors_rising|congestion"

void switches_note(json_t *switches, const char *node, const json_t *finding)
{
    const json_t *neighbor = json_object_get(finding, "neighbor");
    const char *guid = text_at(neighbor, "guid");
    if (!*guid || choice_index(LINK_CODES, text_at(finding, "code")) < 0)
        return;
    if (!json_object_get(switches, guid))
        json_object_set_new(
            switches, guid,
            json_pack("{ss s{}}", "description", text_at(neighbor, "description"), "nodes"));
    json_object_set_new(json_object_get(json_object_get(switches, guid), "nodes"), node,
                        json_true());
}

static json_t *describe(const char *guid, json_t *entry)
{
    const char *description = text_at(entry, "description"), *node;
    json_t *nodes = json_array(), *mark;
    json_object_foreach(json_object_get(entry, "nodes"), node, mark) {
        json_array_append_new(nodes, json_string(node));
    }
    json_t *summary = json_sprintf("%zu nodes with troubled links hang on the switch %s",
                                   json_array_size(nodes), *description ? description : guid);
    return json_pack("{ss ss ss ss so so ss}", "code", "switch_suspect", "severity", "warning",
                     "description", description, "guid", guid, "nodes", nodes, "summary", summary,
                     "remedy",
                     "Before changing cables, check the switch: its log, power, fans and uplinks.");
}

json_t *switches_suspected(json_t *switches)
{
    json_t *suspects = json_array(), *entry;
    const char *guid;
    json_object_foreach(switches, guid, entry) {
        if (json_object_size(json_object_get(entry, "nodes")) > 1)
            json_array_append_new(suspects, describe(guid, entry));
    }
    json_decref(switches);
    return suspects;
}
