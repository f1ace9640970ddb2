#include "server/transfers/transfers.h"

bool transfers_start(const struct settings *settings, struct error *err)
{
    (void)settings, (void)err;
    return true;
}

void transfers_stop(void)
{
}
struct transfer_stats transfers_stats(void)
{
    return (struct transfer_stats){0};
}
