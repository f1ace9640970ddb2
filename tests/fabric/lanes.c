/* How the state of the units bears on lanes and transfers. */
#include "tree.h"

static json_t *transfer(const struct gateway *gateway, const char *id)
{
    return expect(get(gateway, "/v1/transfers/%s", id), 200);
}

static const char *start_copy(const struct gateway *from, int rate_limit)
{
    json_t *made = expect(send_json(from, "POST", "/v1/transfers",
                                    "{'source': 'a:data/x', 'destination': 'b:data/x',"
                                    " 'rate_limit': %d}",
                                    rate_limit),
                          202);
    return text_of(made, "id");
}

/* A sender whose port is congested, once it has started, and a receiver. */
static void congested_pair(struct gateway **a, struct gateway **b, const char *backoff)
{
    *a = gateway_with_units("a", 1);
    *b = gateway_new("b");
    gateway_set(*a, "transports", "psm2/shm");
    gateway_set(*a, "sample_interval", "0.3");
    if (backoff)
        gateway_set(*a, "congestion_backoff", "%s", backoff);
    gateway_link(*a, *b);
    tree_do(*a, "congest", "hfi1_0");
    tree_run(*a);
    gateway_start(*a);
    gateway_start(*b);
    WAIT_FOR(member_is(first_unit(*a), "ports.0.congested", "true"));
}

TEST(a_transfer_slows_down_under_congestion_and_recovers)
{
    struct gateway *a, *b;
    congested_pair(&a, &b, "yes");
    write_random(format("%s/x", a->data), 64 << 20, 1);
    const char *id = start_copy(a, 32 << 20);
    json_t *now;
    WAIT_FOR(member_is(now = transfer(a, id), "congested", "true") &&
             json_number_value(at(now, "bytes_per_second")) > 0 &&
             json_number_value(at(now, "bytes_per_second")) < (8 << 20));
    assert_member(now, "state", "'running'");
    tree_do(a, "calm", "hfi1_0");
    WAIT_FOR(member_is(transfer(a, id), "congested", "false"));
    assert_member(expect(get(a, "/v1/transfers/%s?wait=60", id), 200), "state", "'succeeded'");
    assert_true(same_content(format("%s/x", a->data), format("%s/x", b->data)));

    const char *metrics = get(a, "/metrics").body;
    assert_contains(metrics, "\npsmgate_transfers_total{state=\"succeeded\"} 1\n");
    assert_contains(metrics, "\npsmgate_transfer_bytes_total 67108864\n");
    assert_contains(metrics, "\npsmgate_lanes_opened_total 1\n");
}

TEST(by_default_only_hfi_lanes_back_off)
{
    struct gateway *a, *b;
    congested_pair(&a, &b, NULL);
    write_random(format("%s/x", a->data), 4 << 20, 1);
    const char *id = start_copy(a, 4 << 20);
    json_t *now;
    WAIT_FOR(member_is(now = transfer(a, id), "state", "'succeeded'") ||
             member_is(now, "congested", "true"));
    assert_member(now, "state", "'succeeded'");
}

TEST(a_telemetry_only_gateway_is_ready_and_has_no_worker)
{
    struct gateway *a = gateway_with_units("a", 1);
    gateway_start(a);
    expect(get(a, "/v1/transports"), 200);
    expect(get(a, "/readyz"), 200);
    assert_member(first_unit(a), "active", "true");
    pid_t children[4];
    assert_int_equal(gateway_children(a, children, COUNT_OF(children)), 0);
    const char *maps = shell("cat /proc/%d/maps", a->pid).text;
    assert_lacks(maps, "libpsm2");
    assert_lacks(maps, "libfabric.so");
}

TEST(a_unit_without_its_device_node_names_the_node_to_map)
{
    struct gateway *a = gateway_with_units("a", 1);
    gateway_set(a, "transports", "psm2");
    unlink(format("%s/dev/hfi1_0", a->dir));
    gateway_start(a);
    json_t *transports = at(expect(get(a, "/v1/transports"), 200), "transports");
    assert_contains(text_of(find_by(transports, "name", "psm2/hfi"), "reason"),
                    format("--device %s/dev/hfi1_0", a->dir));
}
