#include "api/exchange.h"

void tally_request(const struct route *route, unsigned status, double seconds)
{
    (void)route, (void)status, (void)seconds;
}
