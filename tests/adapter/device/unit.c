/* A unit's files in sysfs: its address, its switches and its counters. */
#include "device.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TEXT_SIZE = 64,
    PORT_ACTIVE = 4,
};

static const char *const counter_files[VL_FLITS] = {
    [PIO_PACKETS] = "counts/pio_packets",
    [SDMA_REQUESTS] = "counts/sdma_requests",
    [SDMA_PACKETS] = "counts/sdma_packets",
    [TID_UPDATES] = "counts/tid_updates",
    [TID_FREES] = "counts/tid_frees",
    [EXPECTED_BYTES] = "counts/expected_bytes",
    [EAGER_BYTES] = "counts/eager_bytes",
    [LOST_PACKETS] = "counts/lost_packets",
    [OVERSIZE_PACKETS] = "counts/oversize_packets",
    [REFUSED_PACKETS] = "counts/refused_packets",
    [OVERFLOWED_PACKETS] = "counts/overflowed_packets",
    [SENT_PACKETS] = "ports/1/counters/port_xmit_packets",
    [SENT_DWORDS] = "ports/1/counters/port_xmit_data",
    [RECEIVED_PACKETS] = "ports/1/counters/port_rcv_packets",
    [RECEIVED_DWORDS] = "ports/1/counters/port_rcv_data",
    [FECNS] = "hw_counters/DcRcvFcn",
    [BECNS] = "hw_counters/DcRcvBcn",
};

/* The first line, or "". */
static void read_line(int folder, const char *name, char text[TEXT_SIZE])
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, TEXT_SIZE - 1);
    text[size > 0 ? size : 0] = '\0';
    text[strcspn(text, "\n")] = '\0';
    if (fd >= 0)
        close(fd);
}

uint64_t unit_number(int folder, const char *name)
{
    char text[TEXT_SIZE];
    read_line(folder, name, text);
    return strtoull(text, NULL, 0);
}

/* The number never gets shorter, so it is written in place and no reader sees an empty file. */
void unit_add(int folder, const char *name, uint64_t amount)
{
    int fd = openat(folder, name, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    flock(fd, LOCK_EX);
    dprintf(fd, "%" PRIu64 "\n", unit_number(folder, name) + amount);
    close(fd);
}

struct port unit_port(int folder)
{
    char text[TEXT_SIZE];
    uint64_t gid[2] = {0};
    struct stat fabric = {0};
    read_line(folder, "ports/1/gids/0", text);
    inet_pton(AF_INET6, text, gid);
    fstatat(folder, "fabric", &fabric, 0);
    return (struct port){.fabric = (uint64_t)fabric.st_dev << 40 ^ fabric.st_ino,
                         .subnet = be64toh(gid[0]),
                         .lid = unit_number(folder, "ports/1/lid"),
                         .lmc = unit_number(folder, "ports/1/lid_mask_count")};
}

unsigned unit_free_contexts(int folder)
{
    unsigned all = unit_number(folder, "nctxts");
    uint64_t used =
        unit_number(folder, "switches/taken") + wire_attached_count(unit_port(folder), all);
    return used < all ? all - used : 0;
}

void unit_read_switches(struct context *context)
{
    struct chip *chip = context->chip;
    bool up = unit_number(context->folder, "ports/1/state") == PORT_ACTIVE;
    if (context->switches.link_up && !up)
        STORE(chip->events, chip->events | HFI1_EVENT_LINKDOWN);
    STORE(chip->status.port, up ? HFI1_STATUS_IB_CONF | HFI1_STATUS_IB_READY : 0);
    context->switches.link_up = up;
    context->switches.loss = unit_number(context->folder, "switches/loss");
    context->switches.stall = unit_number(context->folder, "switches/stall");
    context->switches.fecn = unit_number(context->folder, "switches/fecn");
    context->switches.rate = unit_number(context->folder, "switches/rate");
    context->switches.capture = unit_number(context->folder, "switches/capture");
}

void unit_write_counters(struct context *context)
{
    for (int i = 0; i < COUNTERS; i++) {
        if (!context->counts[i])
            continue;
        char vl_file[TEXT_SIZE];
        snprintf(vl_file, sizeof vl_file, "ports/1/hw_counters/TxFlitVL%d", i - VL_FLITS);
        unit_add(context->folder, i < VL_FLITS ? counter_files[i] : vl_file, context->counts[i]);
        context->counts[i] = 0;
    }
}
