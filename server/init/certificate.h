/* The certificate that `psmgate init` makes. Private to init/. */
#pragma once

#include "base/hostlist.h"

/*
 * A new P-256 key, and a self-signed server certificate for the names and addresses in `hosts`,
 * both in PEM. The caller frees them.
 */
bool certificate_make(const struct strings *hosts, char **certificate, char **key,
                      struct error *err);
