/* Reading class/infiniband/<unit>/, and the life of a sample. */
#include "server/fabric/reading.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_PCI_DEPTH = 16
};

static int libpsm2_number(const char *name)
{
    int64_t number;
    return text_starts(name, "hfi1_") && parse_int(name + 5, &number) && number >= 0 &&
                   number <= UINT16_MAX
               ? (int)number
               : UNKNOWN;
}

struct unit *unit_unread(const char *name)
{
    struct unit *unit = malloc(sizeof *unit);
    if (!unit)
        return NULL;
    *unit = (struct unit){
        .hfi = text_starts(name, "hfi1"),
        .number = libpsm2_number(name),
        .celsius = {NAN, NAN, NAN, NAN},
        .numa_node = UNKNOWN,
        .pci = {NAN, UNKNOWN},
        .pci_max = {NAN, UNKNOWN},
        .pci_way = {NAN, {NAN, UNKNOWN}},
        .contexts = UNKNOWN,
        .free_contexts = UNKNOWN,
        .sampled_mono = clock_now(),
        .references = 1,
    };
    COPY_TEXT(unit->name, name);
    return unit;
}

const struct unit *unit_ref(const struct unit *unit)
{
    atomic_fetch_add(&((struct unit *)unit)->references, 1);
    return unit;
}

void unit_unref(const struct unit *unit)
{
    if (!unit || atomic_fetch_sub(&((struct unit *)unit)->references, 1) > 1)
        return;
    for (size_t i = 0; i < unit->port_count; i++) {
        free(unit->ports[i].counters.items);
        free(unit->ports[i].counters_ext.items);
        free(unit->ports[i].hw_counters.items);
    }
    free(unit->ports);
    free(unit->hw_counters.items);
    free((struct unit *)unit);
}

/* Gives `counters` items of its own. If memory is short they start anew at the next full sweep. */
static void unshare_counters(struct counters *counters)
{
    size_t size = counters->count * sizeof *counters->items;
    struct counter *items = size ? malloc(size) : NULL;
    *counters = items ? (struct counters){counters->count, memcpy(items, counters->items, size)}
                      : (struct counters){0};
}

/* "0-13,28-41" */
static void read_cpus(const struct sysfs *device, cpu_set_t *cpus)
{
    char text[1024], *end;
    CPU_ZERO(cpus);
    SYSFS_TEXT(device, "local_cpulist", text);
    for (const char *at = text; *at; at = end + (*end == ',')) {
        unsigned long first = strtoul(at, &end, 10), last = first;
        if (end == at)
            return;
        if (*end == '-')
            last = strtoul(end + 1, &end, 10);
        for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, cpus);
    }
}

/* The speed reads "8.0 GT/s PCIe", "8 GT/s" or "Unknown". */
static struct pci_link read_pci_link(const struct sysfs *device, const char *speed_file,
                                     const char *width_file)
{
    char text[32];
    SYSFS_TEXT(device, speed_file, text);
    double speed = strtod(text, NULL);
    int width = sysfs_int(device, width_file);
    return (struct pci_link){speed > 0 && speed < 1e6 ? speed : NAN,
                             width > 0 && width <= 32 ? width : UNKNOWN};
}

/* Each parent of a PCI function's folder is a bridge, up to the root's, which has no link. */
static void read_pci_way(const struct sysfs *device, struct unit *unit)
{
    struct sysfs at = sysfs_enter(device, ".");
    char text[32];
    unit->pci_way.gbps = NAN;
    for (int depth = 0; depth < MOST_PCI_DEPTH && SYSFS_TEXT(&at, "current_link_speed", text);
         depth++) {
        struct pci_link link = read_pci_link(&at, "current_link_speed", "current_link_width");
        double gbps = link.speed_gts * link.width * (link.speed_gts < 8 ? 8.0 / 10 : 128.0 / 130);
        if (gbps > 0 && !(gbps >= unit->pci_way.gbps)) {
            unit->pci_way.gbps = gbps;
            unit->pci_way.link = link;
        }
        struct sysfs parent = sysfs_enter(&at, "..");
        sysfs_leave(&at);
        at = parent;
    }
    sysfs_leave(&at);
}

struct verbs_search {
    struct unit *unit;
    const char *dev_root;
};

static void note_verbs_node(const char *name, void *arg)
{
    const struct verbs_search *search = arg;
    snprintf(search->unit->device_node, sizeof search->unit->device_node, "%s/infiniband/%s",
             search->dev_root, name);
}

static void read_device(const struct sysfs *folder, struct unit *unit, const char *dev_root)
{
    struct sysfs device = sysfs_enter(folder, "device");
    sysfs_link(folder, "device", unit->pci_address, sizeof unit->pci_address);
    if (!strchr(unit->pci_address, ':'))
        unit->pci_address[0] = '\0';
    sysfs_link(&device, "driver", unit->driver, sizeof unit->driver);
    unit->hfi = *unit->driver ? !strcmp(unit->driver, "hfi1") : text_starts(unit->name, "hfi1");
    unit->number = unit->hfi ? libpsm2_number(unit->name) : UNKNOWN;
    unit->numa_node = sysfs_int(&device, "numa_node");
    read_cpus(&device, &unit->cpus);
    unit->pci = read_pci_link(&device, "current_link_speed", "current_link_width");
    unit->pci_max = read_pci_link(&device, "max_link_speed", "max_link_width");
    read_pci_way(&device, unit);

    unit->device_node[0] = '\0';
    if (unit->number != UNKNOWN) {
        snprintf(unit->device_node, sizeof unit->device_node, "%s/%s", dev_root, unit->name);
    } else if (!unit->hfi) {
        struct sysfs verbs = sysfs_enter(&device, "infiniband_verbs");
        sysfs_list(&verbs, note_verbs_node, &(struct verbs_search){unit, dev_root});
        sysfs_leave(&verbs);
    }
    sysfs_leave(&device);
}

/* "0011:7501:0109:0a0b" */
static uint64_t read_guid(const struct sysfs *folder)
{
    char text[32], digits[sizeof text + 2] = "0x";
    size_t length = 2;
    SYSFS_TEXT(folder, "node_guid", text);
    for (const char *at = text; *at; at++)
        if (*at != ':')
            digits[length++] = *at;
    uint64_t guid;
    return parse_u64(digits, &guid) ? guid : 0;
}

/* "52.25 0.00 105.00 105.00 0 0 0". A limit of 0 is one that was never set. */
static void read_temperature(const struct sysfs *folder, struct unit *unit)
{
    char text[96], *at = text, *end;
    double *values[] = {&unit->celsius.current, &unit->celsius.low, &unit->celsius.high,
                        &unit->celsius.critical};
    SYSFS_TEXT(folder, "tempsense", text);
    for (size_t i = 0; i < COUNT_OF(values); i++, at = end) {
        double value = strtod(at, &end);
        *values[i] = end != at && fabs(value) < 1000 && (i < 2 || value > 0) ? value : NAN;
    }
}

static void read_identity(const struct sysfs *folder, struct unit *unit)
{
    SYSFS_TEXT(folder, "hca_type", unit->hca_type);
    SYSFS_TEXT(folder, "board_id", unit->board_id);
    SYSFS_TEXT(folder, "boardversion", unit->board_version);
    SYSFS_TEXT(folder, "serial", unit->serial);
    SYSFS_TEXT(folder, "hw_rev", unit->hardware_revision);
    SYSFS_TEXT(folder, "fw_ver", unit->firmware);
    SYSFS_TEXT(folder, "node_desc", unit->description);
    unit->guid = read_guid(folder);
    read_temperature(folder, unit);
}

static void note_port(const char *name, void *arg)
{
    bool *present = arg;
    int64_t number;
    if (parse_int(name, &number) && number > 0 && number <= UINT8_MAX)
        present[number] = true;
}

static void read_port(const struct sysfs *ports, struct port *port, const struct port *before,
                      struct sweep sweep, struct cca_options cca)
{
    if (before) {
        *port = *before;
        unshare_counters(&port->counters);
        unshare_counters(&port->counters_ext);
        unshare_counters(&port->hw_counters);
    }
    sweep.full |= !before;
    char name[12];
    snprintf(name, sizeof name, "%d", port->number);
    struct sysfs folder = sysfs_enter(ports, name);
    port_read(&folder, port, sweep, cca);
    sysfs_leave(&folder);
}

static bool read_ports(const struct sysfs *folder, struct unit *unit, const struct unit *before,
                       struct sweep sweep, struct cca_options cca)
{
    struct sysfs ports = sysfs_enter(folder, "ports");
    bool present[UINT8_MAX + 1] = {0};
    sysfs_list(&ports, note_port, present);
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(present); i++)
        count += present[i] && count < MOST_UNIT_PORTS;
    unit->ports = count ? calloc(count, sizeof *unit->ports) : NULL;
    for (int number = 1; unit->ports && unit->port_count < count; number++) {
        if (!present[number])
            continue;
        struct port *port = &unit->ports[unit->port_count++];
        port->number = number;
        read_port(&ports, port, unit_port(before, number), sweep, cca);
        unit->active |= port->active;
    }
    sysfs_leave(&ports);
    return unit->port_count == count;
}

static struct unit *copy_without_ports(const struct unit *before)
{
    struct unit *unit = malloc(sizeof *unit);
    if (!unit)
        return NULL;
    memcpy(unit, before, offsetof(struct unit, references));
    atomic_init(&unit->references, 1);
    unit->ports = NULL;
    unit->port_count = 0;
    unit->active = false;
    unshare_counters(&unit->hw_counters);
    return unit;
}

struct unit *unit_read(const struct unit *before, const struct sampling *sampling, bool full)
{
    char path[PATH_MAX + NAME_SIZE];
    snprintf(path, sizeof path, "%s/%s", sampling->class_path, before->name);
    struct sysfs folder = {.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    struct unit *unit = folder.unit = folder.fd < 0 ? NULL : copy_without_ports(before);
    if (!unit) {
        sysfs_leave(&folder);
        return NULL;
    }
    if (full) {
        read_device(&folder, unit, sampling->dev_root);
        read_identity(&folder, unit);
    }
    unit->contexts = sysfs_int(&folder, "nctxts");
    unit->free_contexts = sysfs_int(&folder, "nfreectxts");
    bool denied = *unit->device_node && access(unit->device_node, R_OK | W_OK) != 0;
    unit->device_error = denied ? errno : 0;

    struct sweep sweep = {full, sampling->interval / 2};
    sysfs_counters(&folder, "hw_counters", &unit->hw_counters,
                   unit->hfi ? hfi_counter_watched : NULL, sweep);
    /* A unit that went while it was read would show as one with a link down. */
    bool whole = read_ports(&folder, unit, before, sweep, sampling->cca) && !access(path, F_OK);
    sysfs_leave(&folder);
    if (!whole) {
        unit_unref(unit);
        return NULL;
    }
    unit->sampled_at = clock_wall();
    unit->sampled_mono = clock_now();
    return unit;
}
