#include "server/paths/paths.h"

bool paths_start(const struct settings *settings, struct error *err)
{
    (void)settings, (void)err;
    return true;
}

void paths_stop(void)
{
}
