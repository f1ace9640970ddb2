/* File systems and networks of a test's own. */
#include "base/file.h"
#include "tests/copying/copying.h"

#include <sched.h>
#include <sys/mount.h>

/* An ordinary user becomes root of a user namespace first. */
static void enter(int kind)
{
    unsigned user = geteuid(), group = getegid();
    if (!unshare(kind))
        return;
    if (unshare(CLONE_NEWUSER | kind))
        test_skip("this user cannot make namespaces");
    write_text("/proc/self/setgroups", "deny");
    write_text("/proc/self/uid_map", format("0 %u 1", user));
    write_text("/proc/self/gid_map", format("0 %u 1", group));
    setenv("PATH", format("%s:/usr/sbin:/sbin", getenv("PATH")), 1);
}

static void unmount(void *folder)
{
    umount2(folder, MNT_DETACH);
}

void mount_tmpfs(const char *folder, const char *options)
{
    struct error err;
    enter(CLONE_NEWNS);
    assert_int_equal(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    assert_true(make_folders(folder, 0755, &err));
    assert_int_equal(mount("tmpfs", folder, "tmpfs", 0, options), 0);
    test_defer(unmount, format("%s", folder));
}

static void plug_in(struct gateway *gateway, size_t number)
{
    pid_t holder = background(format("%s/holder", gateway->dir), "unshare -n sleep infinity");
    WAIT_FOR(text_starts(read_text(format("/proc/%d/comm", holder)), "sleep"));
    gateway->prefix = format("nsenter -t %d -n", holder);
    must("ip link add port%zu master switch up type veth peer name eth0 netns %d", number, holder);
    must("%s sh -ec 'ip link set lo up; ip address add 10.77.0.%zu/24 dev eth0; "
         "ip link set eth0 up'",
         gateway->prefix, number);
    gateway->url = format("http://10.77.0.%zu:7470", number);
    gateway_set(gateway, "listen", "10.77.0.%zu:7470", number);
    gateway_set(gateway, "transports", "ofi");
    gateway_unset(gateway, "peer");
}

struct cluster cluster_on_network(const char *hostlist)
{
    enter(CLONE_NEWNET);
    must("ip link set lo up && ip link add switch up type bridge && "
         "ip address add 10.77.0.254/24 dev switch");
    struct cluster cluster = cluster_new(hostlist);
    for (size_t i = 0; i < cluster.count; i++) {
        plug_in(cluster.nodes[i], i + 1);
        for (size_t k = 0; k < i; k++)
            gateway_link(cluster.nodes[i], cluster.nodes[k]);
    }
    return cluster;
}

char *address_of(const struct gateway *gateway)
{
    const char *host = gateway->url + strlen("http://");
    return format("%.*s", (int)strcspn(host, ":"), host);
}

void network_cut(const struct gateway *one, const struct gateway *other)
{
    /* Dropping on the way in at both ends tells neither sender anything, like a pulled cable. */
    const struct gateway *ends[] = {one, other};
    for (size_t i = 0; i < 2; i++)
        must("%s nft 'add table ip cut; add chain ip cut in { type filter hook input priority 0; };"
             "add rule ip cut in ip saddr %s drop'",
             ends[i]->prefix, address_of(ends[!i]));
}

void network_heal(const struct gateway *one, const struct gateway *other)
{
    must("%s nft delete table ip cut && %s nft delete table ip cut", one->prefix, other->prefix);
}
