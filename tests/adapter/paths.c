/* libpsm2 takes its paths from the table that the gateway publishes. */
#include "tests/copying/adapter.h"
#include "tests/paths/fixtures.h"
#include "tests/paths/mock_sa.h"

#define SERVICE UINT64_C(0x1000117500000100)

TEST(with_path_rec_opp_service_id_chooses_the_service_levels_of_control_and_bulk)
{
    need_namespaces();
    struct mock *sa = mock_start(2);
    sa->fabrics[0] = (struct mock_fabric){"Usual", 0x8001, 1, PSM2_SERVICE, PSM2_SERVICE + 8, 0};
    sa->fabrics[1] = (struct mock_fabric){"Control", 0x8001, 3, SERVICE, SERVICE, 0};
    sa->fabrics[2] = (struct mock_fabric){"Bulk", 0x8001, 5, SERVICE + 8, SERVICE + 8, 0};
    struct gateway *a = mock_gateway("a"), *b = gateway_new("b");
    gateway_link(a, b);
    gateway_on_adapter(a, 1); /* these have the LIDs of the mock's adapters 1 and 2 */
    gateway_on_adapter(b, 1);
    /* The table's name is fixed, so the gateways get a /dev/shm of their own. */
    a->prefix = b->prefix = "unshare -rm sh -c 'mount -t tmpfs shm /dev/shm && exec \"$@\"' -";
    /* libopasadb opens the unit through libibverbs, and leaks its handle. */
    gateway_env(a, "ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0");
    gateway_env(a, "LD_PRELOAD", "%s", PRELOADED);
    gateway_env(a, "PRETEND_VERBS", "/dev/null");
    gateway_set(a, "verbs_events", "no");
    gateway_set(a, "publish", "yes");
    gateway_set(a, "path_rec", "opp");
    gateway_set(a, "service_id", "0x1000117500000100");
    adapter_switch(a, 0, "capture", 1);
    start_scanned(a);
    gateway_start(b);

    write_random(in(a, "x"), MIB, 1);
    copy(a, "a:data/x", "b:data/x", "");
    assert_same_file(in(a, "x"), in(b, "x"));
    const char *packets = read_text(adapter_file(a, 0, "captured"));
    assert_contains(packets, "opcode=c4 sl=3 "); /* ready to send */
    assert_contains(packets, "opcode=c7 sl=5 "); /* expected data */
    assert_lacks(packets, " sl=1 ");
}
