/* The dashboard's files, embedded in the program. Any thread. */
#pragma once

#include <stddef.h>

struct web_file {
    const char *name; /* its path below web/ */
    const char *bytes;
    const size_t *size;
};

/* NULL if there is none. */
const struct web_file *web_find(const char *name);
const char *web_media_type(const struct web_file *file);
