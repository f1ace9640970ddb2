/* The cache of the SA: a source for each local port. For the loop's thread, but for start and stop.
 */
#pragma once

#include "server/paths/cache/source.h"

/* Before the loop runs any of it. */
bool cache_start(struct loop *loop, const struct settings *settings, struct error *err);
/* While the loop still runs. Waits briefly for the SA to confirm the end of the subscriptions. */
void cache_stop(void);

/* NULL past the last. In order of unit and port, but for those that appeared later. */
struct source *cache_source(size_t index);
const struct services *cache_services(void);
/* Has the local ports and the address files read again, and the subscriptions renewed. */
void cache_resurvey(void);
/* The same, and asks for a scan from one unit, or with "" from all. */
bool cache_rescan(const char *unit, struct error *err);
/* Fails with UNAVAILABLE and the reason, unless some port can ask an SA. */
bool cache_usable(struct error *err);
/* The same, and fails also while there is nothing to show because the SA has never answered. */
bool cache_has_content(struct error *err);
/* Any thread. The local ports at the last survey. */
size_t cache_ports(struct port_facts ports[MOST_SOURCES]);
