#include "server/fabric/fabric.h"

bool fabric_start(const struct settings *settings, struct error *err)
{
    (void)settings, (void)err;
    return true;
}

void fabric_stop(void)
{
}
