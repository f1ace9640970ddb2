#include "server/names/names.h"

bool names_start(const struct settings *settings, struct error *err)
{
    (void)settings, (void)err;
    return true;
}

void names_stop(void)
{
}
