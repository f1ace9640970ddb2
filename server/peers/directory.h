/* The configured peers and what calls have shown of them. Private to peers/. Any thread. */
#pragma once

#include "server/peers/peers.h"

enum {
    URL_SIZE = 384
};

/* What one call to a peer needs. */
struct contact {
    char url[URL_SIZE];
    uint64_t instance; /* the peer's present run, as far as we know; 0 at first */
    uint64_t sequence; /* never given twice in our run */
};

void directory_start(const struct settings *settings);
bool directory_stage(const struct settings *settings, struct error *err);
void directory_settle(bool keep);
bool directory_contact(const char *node, struct contact *contact, struct error *err);
/* Records the peer's run, and tells the listeners if that is a new one. */
void directory_saw_instance(const char *node, uint64_t instance);
/* Records how a call went. `err` is NULL if the peer answered, whatever it said. */
void directory_report(const char *node, const struct error *err);
