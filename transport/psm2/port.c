/*
 * Checks a unit's port against the settings before libpsm2 does, since the library reports a wrong
 * setting, a link that is down and a lack of contexts all as one kind of failure.
 */
#include "transport/psm2/endpoint.h"

#include "base/file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    UNREADABLE = -1,
    ONLY_PORT = 1, /* an hfi1 has one */
    STATE_ACTIVE = 4,
    PKEY_ENTRIES = 16, /* libpsm2 looks no further */
    FULL_MEMBER = 0x8000,
    PARTITION = 0x7fff,
    MANAGEMENT_PARTITION = 0x7fff,
    MANAGEMENT_CHANNEL = 15, /* the SC, and the VL, of an SL that is not in use */
};

/* The number that a file of the unit starts with. */
static long read_number(const struct transport_options *options, int unit, const char *name)
{
    char path[PATH_MAX], text[64], *end;
    struct error ignored;
    snprintf(path, sizeof path, "%s/class/infiniband/hfi1_%d/%s", options->sysfs_root, unit, name);
    if (!file_read_text(path, text, sizeof text, &ignored))
        return UNREADABLE;
    long number = strtol(text, &end, 0);
    return end == text ? UNREADABLE : number;
}

static long read_entry(const struct transport_options *options, int unit, const char *table,
                       long index)
{
    char name[64];
    snprintf(name, sizeof name, "ports/%d/%s/%ld", ONLY_PORT, table, index);
    return read_number(options, unit, name);
}

static bool check_pkey(const struct transport_options *options, int unit, struct error *err)
{
    if ((options->pkey & PARTITION) == MANAGEMENT_PARTITION)
        return fail(err, STATUS_INVALID, "pkey 0x%04x is the management partition's, not for data",
                    options->pkey);
    for (int i = 0; i < PKEY_ENTRIES; i++) {
        long entry = read_entry(options, unit, "pkeys", i);
        if (entry == UNREADABLE)
            return true;
        if ((entry & PARTITION) && (entry & PARTITION) == (options->pkey & PARTITION))
            return entry & FULL_MEMBER ||
                   fail(err, STATUS_INVALID,
                        "pkey 0x%04x: hfi1_%d is a limited member of that partition, and libpsm2 "
                        "needs a full one",
                        options->pkey, unit);
    }
    return fail(err, STATUS_INVALID,
                "pkey 0x%04x is not in the partition table of hfi1_%d: GET /v1/units lists those "
                "that are",
                options->pkey, unit);
}

static bool check_service_level(const struct transport_options *options, int unit,
                                struct error *err)
{
    long sc = read_entry(options, unit, "sl2sc", options->hfi_sl);
    long vl = read_entry(options, unit, "sc2vl", sc);
    if (sc != MANAGEMENT_CHANNEL && vl != MANAGEMENT_CHANNEL &&
        read_entry(options, unit, "vl2mtu", vl) != 0)
        return true;
    return fail(err, STATUS_INVALID,
                "hfi_sl %d leads to no virtual lane for data on hfi1_%d: use a service level that "
                "the fabric manager has set up",
                options->hfi_sl, unit);
}

bool port_is_usable(const struct transport_options *options, int unit, struct error *err)
{
    if (options->hfi_port > ONLY_PORT)
        return fail(err, STATUS_INVALID, "hfi_port %d does not exist: an hfi1 has only port %d",
                    options->hfi_port, ONLY_PORT);
    /* Before the tables, which the fabric manager fills only as it brings the link up. */
    long state = read_number(options, unit, "ports/1/state");
    if (state != UNREADABLE && state != STATE_ACTIVE)
        return fail(err, STATUS_LANE_FAILED, "the link of hfi1_%d is down", unit);
    return check_pkey(options, unit, err) && check_service_level(options, unit, err);
}

bool port_has_free_context(const struct transport_options *options, int unit, struct error *err)
{
    return read_number(options, unit, "nfreectxts") != 0 ||
           fail(err, STATUS_BUSY, "hfi1_%d has no free context", unit);
}
