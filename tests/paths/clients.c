/* The programs that read the cache: ib_acme, librdmacm and libopasadb. */
#include "tests/paths/fixtures.h"
#include "tests/paths/mock_sa.h"

#include <sys/socket.h>

static const char *socket_path;

static struct gateway *acm_gateway(const char *name)
{
    struct gateway *gateway = mock_gateway(name);
    socket_path = use_acm_socket(gateway);
    return gateway;
}

static const char *use_file(struct gateway *gateway, const char *setting, const char *text)
{
    const char *path = format("%s/%s", gateway->dir, setting);
    write_text(path, text);
    gateway_set(gateway, setting, "%s", path);
    return path;
}

static const char *acme(const char *arguments)
{
    return shell("ib_acme -S %s %s", socket_path, arguments).text;
}

TEST(endpoints_have_several_addresses_and_their_own_counters)
{
    struct mock *sa = mock_start(5);
    sa->fabrics[1] = (struct mock_fabric){"Admin", 0xffff, 4, 0, 0, 0};
    struct gateway *a = acm_gateway("a");
    use_file(a, "acm_hosts_file",
             "\xef\xbb\xbf# made by hand\r\n\r\n  Store-IB\tFE80::11:7501:0:31  # n3\r\n"
             "FD00:0::3 fe80::11:7501:0:31\r\n10.0.0.1 fe80::11:7501:0:11");
    use_file(a, "acm_address_file",
             "a-ib hfi1_0 1 default\nfd00::1 hfi1_0 1\nadmin hfi1_0 1 ffff\nx hfi1_9 1 default\n");
    start_scanned(a);
    const char *listing = acme("-e");
    assert_contains(listing, ",0x0011750100000010,1,0x8001,1,psmgate,a-ib,fd00::1,10.0.0.1,a\n");
    assert_contains(listing, ",0x0011750100000010,1,0xffff,2,psmgate,admin\n");

    assert_contains(acme("-f n -d store-ib"), "Source: a-ib\n");
    assert_contains(acme("-f i -s fd00::1 -d fd00::3"), "dlid: 12\n");
    assert_contains(acme("-f n -s admin -d n3"), "pkey: 0xffff\n  sl: 4\n");
    assert_contains(acme("-f n -s x -d n3"), "Cannot assign requested address");
    assert_contains(acme("-f i -d 10.0.0.99"), "No data available");
    assert_contains(acme("-P"), ",1,5,1,0,3,1,2\n");
    assert_contains(acme("-P 2"), ",0,1,0,0,1,1,0\n");
    assert_contains(acme("-f n -P s -s a-ib"), ",0,2,0,0,2,0,2\n");
    assert_contains(acme("-P 3"), "Failed to query");
    assert_int_equal(int_of(paths_to(a, "STORE-ib"), "destination.lid"), 12);
}

TEST(any_pair_of_lids_resolves_and_the_flags_are_heeded)
{
    struct mock *sa = mock_start(5);
    sa->absent[5] = true;
    struct gateway *a = acm_gateway("a");
    start_scanned(a);
    int packets = sa->packets;
    assert_contains(acme("-f l -d 14"), "dlid: 14\n  slid: 6\n");
    assert_int_equal(sa->packets, packets);
    assert_contains(acme("-f l -s 5 -d 15 -C 3"), "dlid: 15\n  slid: 5\n");
    assert_int_equal(sa->packets, packets + 1);
    assert_contains(acme("-f l -s 8 -d 12"), "Cannot assign requested address");

    for (int round = 0; round < 2; round++) { /* the second could be served from the cache */
        packets = sa->packets;
        assert_contains(acme("-f l -d 12 -v"), "SA verification: success");
        assert_true(sa->packets > packets);
    }
    sa->absent[5] = false;
    assert_contains(acme("-f l -d 20 -c"), "No data available");
    WAIT_FOR(strstr(acme("-f l -d 20 -c"), "dlid: 20\n"));
}

TEST(the_files_are_read_again_and_a_bad_line_is_named)
{
    mock_start(3);
    struct gateway *a = mock_gateway("a");
    const char *hosts = use_file(a, "acm_hosts_file", "one fe80::11:7501:0:21\n");
    gateway_allow(a, "line 2");
    start_scanned(a);
    replace_text(hosts, "two fe80::11:7501:0:31\n");
    rescan(a);
    WAIT_FOR(get(a, "/v1/paths?dest=two").status == 200);
    expect_problem(get(a, "/v1/paths?dest=one"), 404, "not_found", "'one'");
    replace_text(hosts, "two fe80::11:7501:0:31\nthree\n");
    rescan(a);
    WAIT_FOR(strstr(gateway_log(a), "line 2: expected a name"));
    assert_int_equal(int_of(paths_to(a, "two"), "destination.lid"), 12);

    static const char *const cases[][3] = {
        {"acm_hosts_file", "x fe80::1\n\nX fe80::2\n", "line 3: x already has the GID fe80::1"},
        {"acm_hosts_file", "caf\xe9 fe80::1\n", "ASCII"},
        {"acm_address_file", "x hfi1_0 one default\n", "line 1: expected an address"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct gateway *bad = mock_gateway(format("bad%zu", i));
        use_file(bad, cases[i][0], cases[i][1]);
        assert_contains(gateway_refuses(bad), cases[i][2]);
    }
}

TEST(bad_messages_get_a_status_or_end_only_their_connection)
{
    mock_start(3);
    struct gateway *a = acm_gateway("a");
    start_scanned(a);
    int fd = acm_connect(socket_path);
    static const struct {
        uint32_t flags;
        uint16_t type, length;
        uint8_t status;
    } cases[] = {
        {ACM_EP_FLAG_DEST, 9, 88, ACM_STATUS_EDESTTYPE},
        {ACM_EP_FLAG_SOURCE, 9, 88, ACM_STATUS_ESRCTYPE},
        {ACM_EP_FLAG_DEST, ACM_EP_INFO_NAME, 88, ACM_STATUS_EDESTADDR},
        {0, ACM_EP_INFO_NAME, 88, ACM_STATUS_EINVAL},
        {0, ACM_EP_INFO_PATH, 88, ACM_STATUS_EDESTTYPE},
        {0, ACM_EP_INFO_PATH, 40, ACM_STATUS_EINVAL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct acm_msg message = {.hdr = {ACM_VERSION, ACM_OP_RESOLVE, .length = cases[i].length}};
        struct acm_ep_addr_data entry = {cases[i].flags, .type = cases[i].type};
        memcpy(message.data, &entry, sizeof entry);
        for (size_t at = 0; at < cases[i].length; at++)
            assert_int_equal(send(fd, (char *)&message + at, 1, 0), 1);
        assert_int_equal(acm_receive(fd).hdr.status, cases[i].status);
    }
    int other = acm_connect(socket_path);
    char byte;
    send(other, "GET / HTTP/1.0\r\n", 16, 0);
    assert_int_equal(recv(other, &byte, 1, 0), 0);

    acm_ask(fd, mock_lid(2), 0);
    struct acm_msg reply = acm_receive(fd);
    assert_true(reply.hdr.opcode == 0x81 && reply.hdr.length == 88 && reply.data[0] == 0x2b);
}

TEST(the_socket_is_taken_only_from_a_dead_owner)
{
    mock_start(2);
    struct gateway *a = acm_gateway("a"), *b = mock_gateway("b");
    gateway_set(b, "acm_socket", "%s", socket_path);
    start_scanned(a);
    assert_contains(gateway_refuses(b), "in use");
    gateway_kill(a);
    start_scanned(b);
    assert_contains(acme("-f l -d 8"), "dlid: 8\n");
    gateway_stop(b);
    assert_false(exists(socket_path));
    write_text(socket_path, "precious");
    assert_contains(gateway_refuses(b), "not a socket");
    assert_string_equal(read_text(socket_path), "precious");
}

/* The table's name is fixed, so each of these programs gets the test's own /dev/shm. */
static const char *with_own_shm(void)
{
    must("mkdir -p %s/shm", test_dir());
    return format("unshare -rm sh -c 'mount --bind %s/shm /dev/shm && exec \"$@\"' -", test_dir());
}

static struct gateway *publisher(const char *name)
{
    struct gateway *gateway = mock_gateway(name);
    gateway_set(gateway, "publish", "yes");
    gateway->prefix = with_own_shm();
    return gateway;
}

static const char *dumped(void)
{
    return shell("%s opa_osd_dump | grep -v '] = '", with_own_shm()).text;
}

static const char *found_by_library(const char *query)
{
    return shell("%s " BUILD_DIR "/test-bin/opasadb_client hfi1_0 %s", with_own_shm(), query).text;
}

TEST(the_published_table_is_read_by_libopasadb)
{
    need_namespaces();
    struct mock *sa = mock_start(5);
    sa->fabrics[0] = (struct mock_fabric){"Control", 0x8001, 1, PSM2_SERVICE, PSM2_SERVICE, 0};
    sa->fabrics[1] = (struct mock_fabric){"Bulk", 0x8001, 2, PSM2_SERVICE + 8, UINT64_MAX, 0};
    struct gateway *a = publisher("a"), *b = publisher("b");
    start_scanned(a);
    WAIT_FOR(strstr(dumped(), "Count: 40\n"));
    assert_contains(dumped(), "Port[1]: hfi1_0/1");
    assert_contains(dumped(), "Bulk#2");
    assert_string_equal(found_by_library("0x1000117500000000 5 13"), "sl 1 pkey 0x8001\n");
    assert_string_equal(found_by_library("0x1000117500000008 5 13"), "sl 2 pkey 0x8001\n");

    assert_contains(gateway_refuses(b), "another writer owns");
    sa->absent[3] = true;
    mock_trap(65, 3);
    WAIT_FOR(!strcmp(found_by_library("0x1000117500000000 5 13"), "no path\n"));
    assert_string_equal(found_by_library("0x1000117500000000 4 8"), "sl 1 pkey 0x8001\n");

    gateway_kill(a);
    start_scanned(b);
    WAIT_FOR(strstr(dumped(), "Count: 32\n"));
    gateway_stop(b);
    assert_string_equal(must("ls %s/shm", test_dir()), "INTEL_SA_DSC\n");

    /* dsap takes no lock; it only keeps the file open. */
    FILE *foreign = fopen(format("%s/shm/INTEL_SA_DSC", test_dir()), "r+e");
    const char *refusal = gateway_refuses(b);
    if (foreign)
        fclose(foreign);
    assert_contains(refusal, "another writer owns");
}
