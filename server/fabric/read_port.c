/* Reading ports/<n>/ of a unit. */
#include "server/fabric/reading.h"

#include <arpa/inet.h>
#include <endian.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* "4: ACTIVE" */
static int read_state(const struct sysfs *folder, const char *file, char *name, size_t size)
{
    char text[64], *end;
    SYSFS_TEXT(folder, file, text);
    long state = strtol(text, &end, 10);
    bool valid = end != text && *end == ':' && state >= 0 && state <= UINT8_MAX;
    snprintf(name, size, "%s", valid ? text_trim(end + 1) : "");
    return valid ? (int)state : UNKNOWN;
}

/* "100 Gb/sec (4X EDR)" */
static void read_rate(const struct sysfs *folder, struct port *port)
{
    char text[64], *end;
    SYSFS_TEXT(folder, "rate", text);
    double rate = strtod(text, &end);
    port->rate_gbps = end != text && rate >= 0 && rate < 1e6 ? rate : NAN;
    const char *bracket = strchr(text, '(');
    long width = bracket ? strtol(bracket + 1, NULL, 10) : 0;
    port->width = width > 0 && width <= UINT8_MAX ? (int)width : UNKNOWN;
}

static void read_link(const struct sysfs *folder, struct port *port)
{
    port->state = read_state(folder, "state", port->state_name, sizeof port->state_name);
    port->phys_state =
        read_state(folder, "phys_state", port->phys_state_name, sizeof port->phys_state_name);
    port->lid = sysfs_int(folder, "lid");
    port->lmc = sysfs_int(folder, "lid_mask_count");
    port->sm_lid = sysfs_int(folder, "sm_lid");
    read_rate(folder, port);
    /* libfabric asks for the state, libpsm2 for the other two. RoCE and iWARP have no LID. */
    port->active = port->state == PORT_STATE_ACTIVE &&
                   (!folder->unit->hfi || (port->phys_state == PHYS_STATE_LINK_UP && port->lid));
}

static const char *numbered(char name[static 12], size_t index)
{
    snprintf(name, 12, "%u", (unsigned)index);
    return name;
}

static void read_map(const struct sysfs *parent, const char *name, int *map, size_t count)
{
    struct sysfs folder = sysfs_enter(parent, name);
    char file[12];
    for (size_t i = 0; i < count; i++)
        map[i] = sysfs_int(&folder, numbered(file, i));
    sysfs_leave(&folder);
}

static void read_pkeys(const struct sysfs *parent, struct port *port)
{
    int table[MOST_PORT_PKEYS];
    read_map(parent, "pkeys", table, COUNT_OF(table));
    port->pkey_count = 0;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i] > 0 && table[i] <= UINT16_MAX && (table[i] & 0x7fff))
            port->pkeys[port->pkey_count++] = (uint16_t)table[i];
}

static void read_gids(const struct sysfs *parent, struct port *port)
{
    struct sysfs folder = sysfs_enter(parent, "gids");
    port->gid_count = 0;
    for (size_t i = 0; i < MOST_PORT_GIDS; i++) {
        char file[12], text[64];
        uint64_t halves[2];
        if (SYSFS_TEXT(&folder, numbered(file, i), text) &&
            inet_pton(AF_INET6, text, halves) == 1 && halves[1])
            port->gids[port->gid_count++] =
                (struct port_gid){be64toh(halves[0]), be64toh(halves[1])};
    }
    sysfs_leave(&folder);
}

static struct cca_file read_cca_file(const struct sysfs *folder, const char *name, void *buffer,
                                     size_t size)
{
    ssize_t count = sysfs_bytes(folder, name, buffer, size);
    return (struct cca_file){name, buffer, count < 0 ? 0 : (size_t)count, count < 0 ? errno : 0};
}

static void read_cca(const struct sysfs *parent, struct cca *cca, struct cca_options options)
{
    /* One byte more than fits, to tell an oversized file. */
    uint8_t settings_bytes[CCA_SETTINGS_SIZE + 1], table_bytes[CCA_TABLE_MOST_SIZE + 1];
    struct sysfs folder = sysfs_enter(parent, "CCMgtA");
    struct cca_file settings =
        read_cca_file(&folder, "cc_settings_bin", settings_bytes, sizeof settings_bytes);
    if (settings.error == ENOENT) {
        struct cca_file mainline =
            read_cca_file(&folder, "cc_setting_bin", settings_bytes, sizeof settings_bytes);
        if (mainline.error != ENOENT)
            settings = mainline;
    }
    cca_decide(cca, settings,
               read_cca_file(&folder, "cc_table_bin", table_bytes, sizeof table_bytes), options);
    char text[16];
    bool on;
    cca->driver_prescan =
        SYSFS_TEXT(&folder, "cc_prescan", text) && parse_bool(text, &on) ? on : UNKNOWN;
    sysfs_leave(&folder);
}

bool hfi_counter_watched(const char *name)
{
    static const char *const prefixes[] = {
        "DcRcvFcn", "DcRcvBcn", "DcMarkFcn", "DcRcvBbl", "DcXmitFlits", "DcRcvFlits",  "DcTxReplay",
        "TxWait",   "TxFlitVL", "TxWords",   "RxWords",  "SwLinkDown",  "TxFlowStall", "XmitDscd",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts(name, prefixes[i]))
            return true;
    return false;
}

void port_read(const struct sysfs *folder, struct port *port, struct sweep sweep,
               struct cca_options cca)
{
    /* Counters come first: a down that they show must also show in the state, or be a bounce. */
    sysfs_counters(folder, "counters", &port->counters, NULL, sweep);
    sysfs_counters(folder, "counters_ext", &port->counters_ext, NULL, sweep);
    sysfs_counters(folder, "hw_counters", &port->hw_counters,
                   folder->unit->hfi ? hfi_counter_watched : NULL, sweep);

    int state = port->state, lid = port->lid, lmc = port->lmc, sm_lid = port->sm_lid;
    bool active = port->active;
    read_link(folder, port);
    const struct counter *downs = counter_find(&port->counters, "link_downed");
    bool changed = state != port->state || active != port->active || lid != port->lid ||
                   lmc != port->lmc || sm_lid != port->sm_lid || (downs && downs->rise);
    read_cca(folder, &port->cca, cca);
    if (sweep.full || changed) {
        SYSFS_TEXT(folder, "link_layer", port->link_layer);
        port->sm_sl = sysfs_int(folder, "sm_sl");
        read_gids(folder, port);
        read_pkeys(folder, port);
        read_map(folder, "sl2sc", port->sl2sc, SL_COUNT);
        read_map(folder, "sc2vl", port->sc2vl, SC_COUNT);
        read_map(folder, "vl2mtu", port->vl2mtu, VL_COUNT);
    }
}
