/* Names, and what a look-up asks. Pure functions; any thread. */
#pragma once

#include "base/text.h"

enum {
    LONGEST_NAME = 255,
    KEY_SIZE = LONGEST_NAME + 1,
};

/* The gateway names what it registers itself PREFIX<node>/<number>. */
#define LIBFABRIC_PREFIX "libfabric/"
#define GATEWAY_PREFIX "psmgate/"

/* A key is a name, an address in its stored spelling, or "#" and a service. No two can be alike. */
enum key_kind {
    KEY_NAME,
    KEY_ADDRESS,
    KEY_SERVICE
};
#define ANY_SERVICE_KEY "#0"

enum key_kind key_kind(const char *key);
void key_of_service(int32_t service, char key[KEY_SIZE]);
bool name_check(const char *name, struct error *err);
bool name_is_generated(const char *name);

struct question {
    char node[NAME_SIZE]; /* "" to search the cluster */
    char key[KEY_SIZE];
    bool fresh; /* not from the cache */
};

/* What the user wrote; NULL where absent. */
struct question_text {
    const char *name, *address, *node, *service;
};

/* `self` is the node that a service alone is looked for on. */
bool question_parse(struct question_text text, const char *self, struct question *question,
                    struct error *err);
/* NULL gives 0. */
bool service_parse(const char *text, int32_t *service, struct error *err);

enum {
    QUESTION_ID_SIZE = NAME_SIZE + KEY_SIZE
};
/* The same for questions that have the same answer. */
void question_id(const char *node, const char *key, char id[QUESTION_ID_SIZE]);
