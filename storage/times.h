/* Telling from a file's times whether it has changed. Any thread that may block. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/*
 * Like fstatat without following a link, or fstat if `name` is "". But a network file system asks
 * its server, where it would otherwise answer from a cache. Returns false with errno.
 */
bool stat_fresh(int fd, const char *name, struct stat *info);
/*
 * File times advance in ticks: of some milliseconds on most file systems, of a second on Lustre. A
 * write in the same tick as the last leaves them as they are. Returns the seconds until that tick
 * is over, at most about 3, or 0 if the times have settled and any further write will show.
 */
double seconds_until_settled(const struct stat *info);
