/* Reading the attribute files of a sysfs folder. For sampling threads: any read may hang. */
#pragma once

#include "server/fabric/unit.h"

#include <sys/types.h>

/* A file that is absent is no error. Any other failure is counted in `unit`. */
struct sysfs {
    int fd;        /* -1 if the folder is absent, and then so is all in it */
    char path[96]; /* below the unit's folder, for messages */
    struct unit *unit;
};

struct sysfs sysfs_enter(const struct sysfs *parent, const char *name);
void sysfs_leave(struct sysfs *folder);
/* Calls `fn` with each name in the folder, in no order. */
void sysfs_list(const struct sysfs *folder, void (*fn)(const char *name, void *arg), void *arg);

/* Returns the count, or -1 with errno. */
ssize_t sysfs_bytes(const struct sysfs *folder, const char *name, void *buffer, size_t size);
/* Without outer white space; "" on failure. */
bool sysfs_text(const struct sysfs *folder, const char *name, char *text, size_t size);
#define SYSFS_TEXT(folder, name, array) sysfs_text(folder, name, array, sizeof(array))
/* Decimal or 0x hex; UNKNOWN on failure. */
int sysfs_int(const struct sysfs *folder, const char *name);
/* The last part of the target of a symbolic link; "" if it is none. */
void sysfs_link(const struct sysfs *folder, const char *name, char *text, size_t size);

struct sweep {
    bool full;         /* also what seldom changes, and files that were not there before */
    double least_span; /* of a rate */
};

/*
 * Brings `counters` up to date from a subfolder. `watched` says which of them are read at every
 * sweep; NULL, all.
 */
void sysfs_counters(const struct sysfs *parent, const char *name, struct counters *counters,
                    bool (*watched)(const char *name), struct sweep sweep);
