#include "server/lanes/lanes.h"

bool lanes_start(const struct settings *settings, struct error *err)
{
    (void)settings, (void)err;
    return true;
}

void lanes_stop(void)
{
}

json_t *lanes_endpoints(void)
{
    return json_array();
}
json_t *lanes_transports(void)
{
    return json_array();
}
json_t *lanes_identity(void)
{
    return json_object();
}
struct lane_stats lanes_stats(void)
{
    return (struct lane_stats){0};
}
void lanes_probe(const char *peer, const char *kind, struct answer answer)
{
    answer_fail(answer, STATUS_NO_TRANSPORT, "no lane to %s for a %s probe", peer, kind);
}
json_t *lanes_last_probes(const char *peer)
{
    (void)peer;
    return json_pack("{sn sn}", "latency", "bandwidth");
}
