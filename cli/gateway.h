/* Finding the gateway to talk to, and the token for it. */
#pragma once

struct gateway {
    const char *url;    /* as shown to the user; no slash at its end */
    const char *socket; /* the path of a unix: URL, else NULL */
    const char *origin; /* where the URL came from */
    const char *token;  /* NULL if there is none */
    const char *token_hint;
    const char *ca_file; /* NULL for the system's */
};

/* Quits on a bad option, variable or file. The result is kept: see exit.h. */
struct gateway gateway_find(void);
