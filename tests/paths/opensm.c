/* The real opensm on ibsim, with LMC 2 and two partitions. The gateway runs on the adapter h1. */
#include "tests/paths/fixtures.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
    ADAPTERS = 40,
    SWITCHES = 3,
};

static const char *simulator_library;
static pid_t opensm;
static int console;

static uint64_t guid_of(int adapter)
{
    return UINT64_C(0x11750100000001) + 16 * adapter;
}

/* Shell words that put a program on an adapter. The simulator's library writes into its folder. */
static const char *on(int adapter, const char *also_preloaded)
{
    return format("env -C %s PATH=\"$PATH:/usr/sbin\" IBSIM_SOCKNAME=psmgate%d SIM_HOST=h%d "
                  "LD_PRELOAD='%s %s'",
                  test_dir(), getpid(), adapter, also_preloaded, simulator_library);
}

static void start_opensm(void)
{
    const char *log = format("%s/osm.log", test_dir());
    unlink(log);
    opensm =
        background(format("%s/opensm.out", test_dir()),
                   "%s OSM_CACHE_DIR=. OSM_TMP_DIR=. opensm -F /dev/null -f %s -d2 -d0 -Q -l 2 "
                   "-P parts.conf -Y qos.conf",
                   on(0, ""), log);
    WAIT_FOR(strstr(read_text(log), "SUBNET UP"));
}

static void stop_opensm(void)
{
    kill(opensm, SIGKILL);
    wait_exit(opensm);
}

static void close_console(void *arg)
{
    (void)arg;
    close(console);
}

static void start_subnet(void)
{
    const char *dir = test_dir(), *log = format("%s/ibsim.log", dir);
    simulator_library = text_trim(must("ls /usr/lib/*/umad2sim/libumad2sim.so"));
    must(SOURCE_DIR "/scripts/sample-subnet %d >%s/net && mkfifo %s/console", ADAPTERS, dir, dir);
    write_text(format("%s/parts.conf", dir),
               format("Default=0x7fff : ALL=full ;\nblue=0x0123,sl=3 : 0x%" PRIx64
                      "=full, 0x%" PRIx64 "=full, 0x%" PRIx64 "=full ;\n",
                      guid_of(1), guid_of(2), guid_of(35)));
    write_text(format("%s/qos.conf", dir),
               "qos-levels\nqos-level\nname: DEFAULT\nsl: 0\nend-qos-level\n"
               "qos-level\nname: blue\nsl: 3\npkey: 0x0123\nend-qos-level\nend-qos-levels\n"
               "qos-match-rules\nqos-match-rule\nservice-id: 0x77\nqos-level-name: blue\n"
               "end-qos-match-rule\nend-qos-match-rules\n");
    console = open(format("%s/console", dir), O_RDWR | O_CLOEXEC);
    test_defer(close_console, NULL);
    background(log, "IBSIM_SOCKNAME=psmgate%d sh -c 'exec ibsim -s %s/net <%s/console'", getpid(),
               dir, dir);
    WAIT_FOR(strstr(read_text(log), "simulator ready"));
    start_opensm();
}

static struct gateway *gateway_on_subnet(void)
{
    start_subnet();
    struct gateway *gateway = gateway_new("a");
    const char *asan = text_trim(must("ldd " PSMGATE " | awk '/libasan/ { print $3 }'"));
    write_text(format("%s/asan.supp", test_dir()), "interceptor_via_lib:libumad2sim.so\n");
    gateway_env(gateway, "ASAN_OPTIONS", "%s:suppressions=%s/asan.supp",
                getenv("ASAN_OPTIONS") ?: "", test_dir());
    gateway_env(gateway, "SIM_SET_ISSM", "1"); /* or ibsim gives it no traps */
    gateway->prefix = on(1, asan);
    gateway_set(gateway, "transports", "none");
    gateway_set(gateway, "path_resolution", "sa");
    gateway_set(gateway, "service_ids", "0x1000117500000000,0x77");
    gateway_set(gateway, "sa_timeout", "5");
    gateway_allow(gateway, "2 descriptors were leaked"); /* the simulator's library keeps its own */
    return gateway;
}

static void compare_field(const char *record, const char *name, const char *ours)
{
    const char *line = strstr(record, format("\t%s..", name));
    if (!line)
        FAIL("saquery gave no %s in: %s", name, record);
    line += 1 + strlen(name);
    line += strspn(line, ".");
    char *theirs = format("%.*s", (int)strcspn(line, "\n"), line);
    if (strchr(ours, ':') ? strcmp(ours, theirs)
                          : strtoull(ours, NULL, 0) != strtoull(theirs, NULL, 0))
        FAIL("%s is %s, and saquery says %s", name, ours, theirs);
}

static void compare_path(const json_t *path, const char *options)
{
    const char *record = must("%s saquery PR --slid %d --dlid %d %s", on(2, ""),
                              (int)int_of(path, "slid"), (int)int_of(path, "dlid"), options);
    static const char *const texts[][2] = {{"service_id", "record.service_id"},
                                           {"sgid", "record.sgid"},
                                           {"dgid", "record.dgid"},
                                           {"pkey", "pkey"}};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        compare_field(record, texts[i][0], text_of(path, texts[i][1]));
    /* saquery shows whole bytes, in which 0x80 is the selector "exactly". */
    const struct {
        const char *name;
        int64_t value;
    } numbers[] = {
        {"slid", int_of(path, "slid")},
        {"dlid", int_of(path, "dlid")},
        {"hop_flow_raw", int_of(path, "record.flow_label") << 8 | int_of(path, "record.hop_limit")},
        {"tclass", int_of(path, "record.traffic_class")},
        {"num_path_revers", is_true(path, "record.reversible") << 7},
        {"qos_class", int_of(path, "record.qos_class")},
        {"sl", int_of(path, "sl")},
        {"mtu", 0x80 | int_of(path, "record.mtu_code")},
        {"rate", 0x80 | int_of(path, "record.rate_code")},
        {"pkt_life", 0x80 | int_of(path, "record.packet_lifetime")},
        {"preference", int_of(path, "record.preference")},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        compare_field(record, numbers[i].name, format("%" PRId64, numbers[i].value));
}

static void check_against_saquery(const struct gateway *gateway)
{
    static const char *const cases[][3] = {
        {"h7", "--service_id 0x1000117500000000", "0xffff 0"},
        {"h35&service_id=0x77", "--service_id 0x77", "0x123 3"},
        {"h2&pkey=0x123", "--pkey 0x8123", "0x8123 0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *group = paths_to(gateway, "%s", cases[i][0]);
        assert_true(is_true(group, "simulated"));
        assert_int_equal(count_of(group, "paths"), 4);
        assert_contains(columns(group, "pkey sl"), cases[i][2]);
        for (size_t path = 0; path < 4; path++)
            compare_path(json_array_get(at(group, "paths"), path), cases[i][1]);
    }
    expect_problem(get(gateway, "/v1/paths?dest=h7&pkey=0x123"), 404, "not_found", "0x0123");
}

static void check_ib_acme(const char *socket, int slid, int dlid)
{
    const char *queries[] = {"-f g -s fe80::11:7501:0:11 -d fe80::11:7501:0:71",
                             format("-f l -s %d -d %d", slid, dlid), "-f n -s a -d h7",
                             "-f i -s 10.9.0.1 -d 10.9.0.7"};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        const char *output = must("ib_acme -S %s %s -v", socket, queries[i]);
        assert_contains(output, format("dlid: %d\n  slid: %d\n", dlid, slid));
        assert_contains(output, "SA verification: success");
    }
    assert_contains(must("ib_acme -S %s -P col", socket), "Resolve Count : 8\n");
    assert_contains(shell("ib_acme -S %s -e", socket).text, ",1,0xffff,1,psmgate,10.9.0.1,a\n");
}

/* librdmacm wants a device before it asks, and has the socket's place built in. */
static const char *addrinfo(const struct gateway *gateway, const char *address)
{
    static const char *const files[][2] = {
        {"infiniband_verbs/abi_version", "6"},
        {"infiniband_verbs/uverbs0/ibdev", "hfi1_0"},
        {"infiniband_verbs/uverbs0/abi_version", "2"},
        {"infiniband_verbs/uverbs0/dev", "231:192"},
        {"infiniband/hfi1_0/device/modalias", "pci:v00008086d000024F0sv0sd0bc02sc08i00"},
        {"infiniband/hfi1_0/node_type", "1: CA"},
        {"infiniband/hfi1_0/node_guid", "0011:7501:0000:0010"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_text(format("%s/verbs/class/%s", test_dir(), files[i][0]),
                   format("%s\n", files[i][1]));
    write_text(format("%s/dev/infiniband/uverbs0", test_dir()), "");
    return must("SYSFS_PATH=%s/verbs unshare -rmn sh -c 'mount --bind %s /run && "
                "mount --rbind %s/dev /dev && " BUILD_DIR "/test-bin/addrinfo_client %s'",
                test_dir(), gateway->dir, test_dir(), address);
}

static struct gateway *gateway_with_acm(const char **socket)
{
    struct gateway *gateway = gateway_on_subnet();
    *socket = use_acm_socket(gateway);
    write_text(format("%s/hosts", test_dir()),
               "10.9.0.1 fe80::11:7501:0:11\n10.9.0.7 fe80::11:7501:0:71\n");
    gateway_set(gateway, "acm_hosts_file", "%s/hosts", test_dir());
    start_scanned(gateway);
    return gateway;
}

TEST(paths_equal_saquerys_and_the_real_clients_get_them)
{
    const char *socket;
    struct gateway *a = gateway_with_acm(&socket);
    assert_int_equal(int_of(subnet_of(a), "ports.0.nodes"), ADAPTERS + SWITCHES);
    assert_int_equal(counter_of(a, "cached_paths"), 4 * (ADAPTERS + 3));
    check_against_saquery(a);
    json_t *path = at(paths_to(a, "h7"), "paths.0");
    int slid = (int)int_of(path, "slid"), dlid = (int)int_of(path, "dlid");
    check_ib_acme(socket, slid, dlid);

    need_namespaces();
    assert_contains(addrinfo(a, "10.9.0.7"), format("from 10.9.0.1 slid %d dlid %d\n", slid, dlid));
    assert_contains(addrinfo(a, "10.9.0.8"), "no route");
}

static void check_traps(const struct gateway *gateway)
{
    int64_t paths = counter_of(gateway, "cached_paths"),
            traps = counter_of(gateway, "sa_traps_total");
    dprintf(console, "Unlink \"h7\"[1]\n");
    WAIT_FOR(counter_of(gateway, "cached_paths") == paths - 4);
    expect_problem(get(gateway, "/v1/paths?dest=h7"), 404, "not_found", "'h7'");
    dprintf(console, "ReLink \"h7\"[1]\n");
    WAIT_FOR(counter_of(gateway, "cached_paths") == paths);
    assert_int_equal(count_of(paths_to(gateway, "h7"), "paths"), 4);
    assert_true(counter_of(gateway, "sa_traps_total") >= traps + 2);
}

TEST(traps_arrive_before_and_after_opensm_restarts)
{
    struct gateway *a = gateway_on_subnet();
    gateway_set(a, "sa_timeout", "0.3");
    gateway_set(a, "sa_check_interval", "0.3");
    gateway_set(a, "scan_min_interval", "0.1");
    gateway_set(a, "scan_interval_unsubscribed", "0.3");
    gateway_allow(a, "the SA at LID");
    start_scanned(a);
    check_traps(a);

    const char *keys = "slid>dlid pkey sl", *before = columns(paths_to(a, "h2&pkey=0x123"), keys);
    int64_t paths = counter_of(a, "cached_paths"), scans = counter_of(a, "scans_total");
    stop_opensm();
    WAIT_FOR(is_true(paths_to(a, "h2&pkey=0x123"), "stale"));
    assert_false(is_true(subnet_of(a), "ports.0.subscribed"));
    expect_problem(get(a, "/v1/paths?dest=h99"), 504, "timed_out", "subnet manager");
    start_opensm();
    WAIT_FOR((assert_string_equal(columns(paths_to(a, "h2&pkey=0x123"), keys), before),
              assert_int_equal(counter_of(a, "cached_paths"), paths),
              counter_of(a, "scans_total") > scans && is_true(subnet_of(a), "ports.0.subscribed")));
    check_traps(a);
}

TEST(neighbors_agree_with_iblinkinfo)
{
    static const int adapters[] = {1, 35};
    struct gateway *a = gateway_on_subnet();
    const char *asan = text_trim(must("ldd " PSMGATE " | awk '/libasan/ { print $3 }'"));
    /* The simulator calls every program's adapter ibsim0. */
    use_sample_sysfs(a, 1, 1);
    must("mv $(find %s -path '*/class/infiniband/hfi1_0' -printf '%%p %%h/ibsim0')", a->dir);
    for (size_t i = 0; i < COUNT_OF(adapters); i++) {
        a->prefix = on(adapters[i], asan);
        start_scanned(a);
        json_t *neighbor = at(expect(get(a, "/v1/units/ibsim0"), 200), "ports.0.neighbor");
        /* A line of a switch's: its GUID, description, LID and port, and then the other end. */
        const char *theirs = must("%s iblinkinfo -l | grep '==>.*\"h%d\"' | tr -d '\"[' | "
                                  "awk '{ sub(/^0x0*/, \"0x\"); print $1, $2, $4 }'",
                                  on(2, ""), adapters[i]);
        assert_string_equal(format("%s %s %d\n", text_of(neighbor, "guid"),
                                   text_of(neighbor, "description"), (int)int_of(neighbor, "port")),
                            theirs);
        gateway_stop(a);
    }
}
