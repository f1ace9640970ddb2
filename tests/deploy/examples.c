/* What deploy/ offers to copy, and the report on two nodes. The packages' tests are scripts. */
#include "tests/copying/copying.h"

TEST(the_sample_configuration_starts_a_gateway)
{
    const char *dir = test_dir();
    must(PSMGATE " init 'n[01-64]' --dir %s/etc --owner $(id -u)", dir);
    must("cd %s && mkdir scratch models && sed 's,/etc/psmgate,%s/etc,; s,= /scratch,= %s/scratch,;"
         "s,/srv,%s,' " SOURCE_DIR "/deploy/psmgate.ini >sample.ini",
         dir, dir, dir, dir);
    const char *log = format("%s/log", dir);
    pid_t pid =
        background(log,
                   PSMGATE " serve --config %s/sample.ini --node-name n01 --state-dir %s/state "
                           "--listen %s:%d --unix-socket %s/socket --transports none "
                           "--name-server no --path-resolution derived",
                   dir, dir, test_host(), test_port(), dir);
    WAIT_FOR(strstr(read_text(log), "is listening at") || !process_alive(pid));
    assert_contains(must(PSMGATE " ls --url unix:%s/socket n01:", dir), "models");
    kill(pid, SIGTERM);
    assert_int_equal(wait_exit(pid), 0);
}

/* Runs deploy/slurm's health check, with scontrol played by a script. */
static void check_for_slurm(const struct gateway *gateway)
{
    const char *bin = format("%s/bin", test_dir());
    write_text(format("%s/scontrol", bin), format("#!/bin/sh\necho \"$@\" >>%s/asked\n", bin));
    must("chmod +x %s/s*; PATH=%s:" BUILD_DIR "/bin PSMGATE_URL=%s PSMGATE_TOKEN=%s "
         "SLURMD_NODENAME=a " SOURCE_DIR "/deploy/slurm/health-check",
         bin, bin, gateway->url, gateway->token);
}

TEST(the_health_check_drains_a_node_whose_link_is_down)
{
    struct gateway *a = gateway_new("a");
    const char *asked = format("%s/bin/asked", test_dir());
    must(SOURCE_DIR "/scripts/sample-sysfs make %s/sys", a->dir);
    gateway_set(a, "sysfs_root", "%s/sys", a->dir);
    gateway_set(a, "sample_interval", "0.05");
    gateway_set(a, "transports", "none");
    gateway_allow(a, "hfi1_0");
    gateway_start(a);
    check_for_slurm(a);
    assert_false(exists(asked));
    must(SOURCE_DIR "/scripts/sample-sysfs down %s/sys hfi1_0", a->dir);
    WAIT_FOR((check_for_slurm(a), exists(asked)));
    assert_contains(read_text(asked), "update NodeName=a State=DRAIN Reason=");
    assert_contains(read_text(asked), "hfi1_0");
}

TEST(the_hardware_report_runs_between_two_hosts)
{
    struct cluster g = cluster_on_network("a,b");
    const char *rsh = format("%s/rsh", test_dir());
    write_text(rsh, format("#!/bin/sh\ncase $1 in %s) enter='%s';; *) enter='%s';; esac\n"
                           "shift; exec $enter sh -c \"$*\"\n",
                           address_of(g.a), g.a->prefix, g.b->prefix));
    const char *report = must("chmod +x %s && RSH=%s TRANSPORT=ofi SIZE=2 BUILD=" BUILD_DIR
                              " " SOURCE_DIR "/scripts/hardware-report %s %s",
                              rsh, rsh, address_of(g.a), address_of(g.b));
    assert_contains(report, "[       OK ] between_two_nodes");
    assert_contains(report, "## The doctor: passed");
    assert_contains(report, "Round 5: psmgate ");
    assert_lacks(report, "rsync failed");
    assert_lacks(report, "Sanitizer");
}
