/* The listener's certificate, which a reload replaces between handshakes. Any thread. */
#pragma once

#include "base/status.h"

#include <gnutls/abstract.h>

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:-SHA1"

/* Gives a handshake the certificate in force. */
gnutls_certificate_retrieve_function2 tls_retrieve;
/* Whether there is a certificate, and it is valid for this name or address. */
bool tls_covers(const char *host);
/* Comes after the last connection has closed. */
void tls_stop(void);
