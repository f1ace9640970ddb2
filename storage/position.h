/*
 * Where a path lies in storage, in terms that two nodes can compare, whatever their exports are
 * called and wherever those are rooted. Finding it writes nothing. Any thread that may block.
 */
#pragma once

#include "base/codec.h"
#include "storage/confine.h"

struct position {
    /*
     * "volume/path", for the path itself and then for each mount below it. Equal volumes are
     * certainly one file system. Empty if the position is not known.
     */
    struct strings extents;
    /*
     * A hash of the inode number and times of the nearest thing that exists, and then of each
     * folder above it. These recognise one file system that is reached in two ways, as by an NFS
     * client and its server. Disks made from one image have equal marks too, so they count only if
     * `remote`.
     */
    struct strings marks;
    bool exists, remote;
};
extern const struct codec position_codec;

enum overlap {
    APART, /* or not known */
    SAME_PLACE,
    FIRST_INSIDE,
    SECOND_INSIDE
};

/* `flags` are root_locate's. The path need not exist. The caller clears `position` in any case. */
bool position_find(const struct root *root, const char *path, int flags, struct position *position,
                   struct error *err);
/* Leans to an overlap, as suits protecting a source. */
enum overlap position_overlap(const struct position *first, const struct position *second);
/* Whether it is certain that writing to one writes all of the other. */
bool position_same(const struct position *first, const struct position *second);
