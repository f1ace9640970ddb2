#include "server/cluster/cluster.h"

bool cluster_start(const struct settings *settings, struct error *err)
{
    (void)settings, (void)err;
    return true;
}

void cluster_stop(void)
{
}
