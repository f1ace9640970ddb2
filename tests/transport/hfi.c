/* The psm2 module on the software adapter: what it refuses, and what it puts on the wire. */
#include "tests/transport/ends.h"

#define RTS "opcode=c4"
#define ACTIVE_MESSAGE "opcode=d2"
#define GOODBYE "opcode=c1.*d950c842.fb72ea61"
#define CONNECT "opcode=ce"
#define DISCONNECT "opcode=d0"

static struct lane with(const char *flags)
{
    return (struct lane){.kind = "psm2/hfi", .flags = flags};
}

/* The packets of the first end, a line each. */
static char *packets_of(struct lane lane, void (*body)(struct end *))
{
    write_text(unit_file(true, "switches/capture"), "1\n");
    write_text(unit_file(true, "captured"), "");
    at_both_ends(lane, body);
    return read_text(unit_file(true, "captured"));
}

static int packet_count(const char *pattern)
{
    return (int)strtol(shell("grep -c '%s' %s", pattern, unit_file(true, "captured")).text, NULL,
                       10);
}

static void pass_small_and_bulk(struct end *end)
{
    end_connect(end);
    end_pass_one(end, 100);
    end_pass_one(end, 100000);
    end_meet(end);
    end_close(end, true);
}

TEST(the_tag_has_either_layout_and_bulk_goes_by_rendezvous)
{
    struct lane lane = with("");
    packets_of(lane, pass_small_and_bulk);
    assert_int_equal(packet_count(RTS ".*d950c841.fb72ea61.01234567"), 1);
    assert_int_equal(packet_count(ACTIVE_MESSAGE), 0);
    lane.tag_layout = TAG_LAYOUT_60;
    packets_of(lane, pass_small_and_bulk);
    assert_int_equal(packet_count(RTS ".*d950c841.0b72ea61.01234567"), 1);
}

TEST(without_tagged_rma_bulk_goes_as_active_messages_within_the_mtu)
{
    static const struct {
        int credits, mtu;
    } cases[] = {{160, 10240}, {326, 10240}, {1024, 10240}, {261, 8192}, {1024, 2048}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (int first = 0; first < 2; first++) {
            write_text(unit_file(first, "switches/credits"), format("%d\n", cases[i].credits));
            write_text(unit_file(first, "ports/1/vl2mtu/0"), format("%d\n", cases[i].mtu));
        }
        packets_of(with("--tagged-rma no"), pass_small_and_bulk);
        assert_string_equal(read_text(unit_file(true, "counts/oversize_packets")), "0\n");
        assert_true(packet_count(ACTIVE_MESSAGE) > 100000 / cases[i].mtu);
        assert_int_equal(packet_count(RTS ".*d950c841.fb72ea61.11234567"), 1); /* the marker */
    }
}

TEST(every_packet_has_the_service_level_and_the_pkey_and_a_flag_outranks_a_variable)
{
    for (int first = 0; first < 2; first++)
        write_text(unit_file(first, "ports/1/pkeys/2"), "0x8005\n");
    set_for_test("HFI_SL", "3");
    set_for_test("PSM2_PKEY", "0x8005");
    char *packets =
        packets_of(with("--hfi-sl 7 --hfi-port 1 --uuid ab000000-0000-0000-0000-0000000000cd"),
                   pass_small_and_bulk);
    assert_contains(packets, "assigned uuid=ab..cd");
    assert_true(packet_count("opcode") > 10);
    assert_int_equal(packet_count("opcode"), packet_count("sl=7 pkey=8005"));
}

static void print_why_not_opened(struct end *end)
{
    assert_ok(end, end->module);
    assert_null(transport_open(end->module, &end->options, &end->err));
    fprintf(stderr, "%s: %s", status_code(end->err.code), end->err.detail);
    _exit(EXIT_SUCCESS); /* libpsm2 leaks when an open fails */
}

static char *refusal(const char *flags)
{
    return at_one_end(with(flags), print_why_not_opened);
}

TEST(a_setting_that_can_never_work_is_named)
{
    write_text(unit_file(true, "ports/1/pkeys/2"), "0x0005\n");
    assert_contains(refusal("--pkey 0x8765"), "invalid_request: pkey 0x8765 is not in");
    assert_contains(refusal("--pkey 0x8005"), "invalid_request: pkey 0x8005: hfi1_0 is a limited");
    assert_contains(refusal("--pkey 0xffff"), "invalid_request: pkey 0xffff is the management");
    assert_contains(refusal("--hfi-sl 20"), "invalid_request: hfi_sl 20 leads to no virtual lane");
    assert_contains(refusal("--hfi-port 2"), "invalid_request: hfi_port 2 does not exist");
    assert_contains(refusal("--path-rec opp"), "invalid_request: path_rec is opp, but");
}

TEST(a_link_that_is_down_is_named_and_no_setting_is_blamed)
{
    write_text(unit_file(true, "ports/1/state"), "1: DOWN\n");
    assert_string_equal(refusal("--pkey 0x8765"), "lane_failed: the link of hfi1_0 is down");
}

TEST(a_unit_is_busy_without_a_context_even_if_the_last_goes_during_the_open)
{
    write_text(unit_file(true, "switches/taken"), "16\n");
    assert_string_equal(refusal(""), "busy: hfi1_0 has no free context");
    write_text(unit_file(true, "switches/taken"), "0\n");
    write_text(unit_file(true, "switches/snatch"), "1\n");
    assert_contains(refusal(""), "busy: hfi1_0 has no free context");
}

static void print_why_not_connected(struct end *end)
{
    end_open(end);
    end_swap_addresses(end);
    assert_false(end->endpoint->ops->connect(end->endpoint, end->peer_address, &end->err));
    fputs(end->err.detail, stderr);
    end_meet_idle(end);
    _exit(EXIT_SUCCESS);
}

TEST(a_peer_on_another_subnet_is_refused_before_libpsm2_aborts)
{
    write_text(unit_file(true, "ports/1/gids/0"), "fe80:0000:0000:0001:0011:7501:0100:0001\n");
    assert_contains(at_both_ends(with(""), print_why_not_connected), "is on another subnet");
}

static void close_first(struct end *end)
{
    end_connect(end);
    if (end->first) {
        end_close(end, true);
        return;
    }
    WAIT_FOR(end_poll(end) && end_is_alone(end));
    _exit(EXIT_SUCCESS);
}

TEST(with_disconnect_a_goodbye_precedes_the_close)
{
    assert_contains(packets_of(with("--disconnect yes"), close_first), DISCONNECT);
    assert_int_equal(packet_count(GOODBYE), 1);
    packets_of(with("--timeout 0.05"), close_first);
    assert_int_equal(packet_count(GOODBYE), 0);
}

static void close_with_a_send_unfinished(struct end *end)
{
    end_connect(end);
    if (!end->first) {
        WAIT_FOR(end_poll(end) && end_is_alone(end));
        _exit(EXIT_SUCCESS);
    }
    end_send(end, 0, 0, LONGEST, 0); /* for which no receive is posted */
    end_close(end, true);
}

TEST(after_timeout_a_close_is_forced_with_no_goodbye)
{
    packets_of(with("--disconnect yes --timeout 0.1"), close_with_a_send_unfinished);
    assert_int_equal(packet_count(RTS), 1);
    assert_int_equal(packet_count(GOODBYE), 0);
}

static void connect_to_a_silent_peer(struct end *end)
{
    end_open(end);
    end_swap_addresses(end);
    if (end->first) {
        double start = clock_now();
        assert_false(end->endpoint->ops->connect(end->endpoint, end->peer_address, &end->err));
        assert_true(clock_now() - start >= 2.4); /* the library's own least is 2 s */
    }
    end_meet_idle(end);
    _exit(EXIT_SUCCESS);
}

TEST(connect_requests_are_repeated_until_conn_timeout)
{
    packets_of(with("--conn-timeout 2.5"), connect_to_a_silent_peer);
    assert_true(packet_count(CONNECT) > 1);
}

static void inject_and_send(struct end *end)
{
    end_connect(end);
    end_pass_one(end, 64);
    if (end->first)
        end_post(end, end->endpoint->ops->inject,
                 (struct message){1, 0x1234567, end_buffer(end, 0), 64, NULL});
    end_meet(end);
    end_close(end, true);
}

TEST(an_injected_message_is_the_same_packet_as_a_sent_one)
{
    packets_of(with(""), inject_and_send);
    assert_int_equal(packet_count("opcode=c2.* size=64 .*d950c841.fb72ea61.01234567"), 2);
}
