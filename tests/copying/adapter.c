#include "tests/copying/adapter.h"

#include <stdio.h>

char *adapter_file(const struct gateway *gateway, int unit, const char *name)
{
    return format("%s/sys/class/infiniband/hfi1_%d/%s", gateway->dir, unit, name);
}

/* The units that `chosen` stands for run from the first to before the end. */
static int first_unit(int chosen)
{
    return chosen == EVERY_UNIT ? 0 : chosen;
}

static int end_unit(const struct gateway *gateway, int chosen)
{
    int end = first_unit(chosen) + 1;
    while (chosen == EVERY_UNIT && exists(adapter_file(gateway, end, "")))
        end++;
    return end;
}

void gateway_on_adapter(struct gateway *gateway, int units)
{
#ifdef __SANITIZE_THREAD__
    test_skip("ThreadSanitizer takes the software adapter's DMA for races");
#endif
    static int hosts;
    must("%s/tests/adapter/make-host %s %d %d", SOURCE_DIR, gateway->dir, 1 + hosts++ % 1000,
         units);
    gateway_env(gateway, "LD_PRELOAD", BUILD_DIR "/test-bin/libsoftware_adapter.so");
    gateway_env(gateway, "ASAN_OPTIONS", "verify_asan_link_order=0");
    gateway_env(gateway, "SOFTWARE_ADAPTER", "%s", gateway->dir);
    gateway_set(gateway, "sysfs_root", "%s/sys", gateway->dir);
    gateway_set(gateway, "dev_root", "%s/dev", gateway->dir);
    gateway_set(gateway, "transports", "psm2/hfi");
    gateway_set(gateway, "sample_interval", "0.1");
}

struct cluster cluster_on_adapter(const char *hostlist, int units)
{
    struct cluster cluster = cluster_new(hostlist);
    for (size_t i = 0; i < cluster.count; i++)
        gateway_on_adapter(cluster.nodes[i], units);
    return cluster;
}

/* By a rename, so that no reader sees the file empty. */
static void replace(const char *path, const char *text)
{
    if (!exists(path))
        FAIL("the adapter has no %s", path);
    const char *draft = format("%s.new", path);
    write_text(draft, text);
    assert_int_equal(rename(draft, path), 0);
}

static void set_number(const struct gateway *gateway, int unit, const char *name, int value)
{
    for (int each = first_unit(unit); each < end_unit(gateway, unit); each++)
        replace(adapter_file(gateway, each, name), format("%d\n", value));
}

void adapter_link(const struct gateway *gateway, int unit, bool up)
{
    for (int each = first_unit(unit); each < end_unit(gateway, unit); each++)
        must("%s/scripts/sample-sysfs %s %s/sys hfi1_%d", SOURCE_DIR, up ? "up" : "down",
             gateway->dir, each);
}

void adapter_switch(const struct gateway *gateway, int unit, const char *name, int value)
{
    set_number(gateway, unit, format("switches/%s", name), value);
}

void adapter_contexts(const struct gateway *gateway, int unit, int count)
{
    set_number(gateway, unit, "nctxts", count);
}

void adapter_subnet(const struct gateway *gateway, int unit, int subnet)
{
    for (int each = first_unit(unit); each < end_unit(gateway, unit); each++) {
        const char *path = adapter_file(gateway, each, "ports/1/gids/0");
        const char *guid = read_text(path) + strlen("fe80:0000:0000:0000:");
        replace(path, format("fe80:0000:0000:%04x:%s", subnet, guid));
    }
}

void adapter_mtu(const struct gateway *gateway, int unit, int bytes)
{
    for (int vl = 0; vl < 8; vl++)
        set_number(gateway, unit, format("ports/1/vl2mtu/%d", vl), bytes);
}

static int64_t read_counter(const struct gateway *gateway, int unit, const char *name)
{
    static const char *const folders[] = {"counts", "hw_counters", "ports/1/counters",
                                          "ports/1/hw_counters"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *path = adapter_file(gateway, unit, format("%s/%s", folders[i], name));
        if (exists(path))
            return strtoll(read_text(path), NULL, 10);
    }
    FAIL("the adapter has no counter %s", name);
}

int64_t adapter_count(const struct gateway *gateway, int unit, const char *name)
{
    int64_t sum = 0;
    for (int each = first_unit(unit); each < end_unit(gateway, unit); each++)
        sum += read_counter(gateway, each, name);
    return sum;
}
