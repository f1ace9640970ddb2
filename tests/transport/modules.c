/* What is particular to each module and each hook, and how modules are found. */
#include "tests/transport/ends.h"
#include "transport/segments.h"

#include <inttypes.h>

enum {
    BULK = 100000
};

static void pass_small_and_bulk(struct end *end)
{
    end_connect(end);
    end_pass_one(end, TRANSPORT_EAGER_SIZE);
    end_pass_one(end, TRANSPORT_EAGER_SIZE + 1);
    end_meet(end);
    if (end->first)
        fputs(dump(end_details(end)), stderr);
    end_close(end, true);
}

static json_t *details_after_two(struct lane lane)
{
    static json_t *details;
    json_decref(details);
    details = json_loads(at_both_ends(lane, pass_small_and_bulk), 0, NULL);
    return details;
}

/* ---- psm2 ---- */

TEST(psm2_sends_bulk_as_rendezvous_with_a_tag64)
{
    json_t *details = details_after_two((struct lane){.kind = "psm2/shm"});
    assert_int_equal(int_of(details, "sent.eager"), 1);
    assert_int_equal(int_of(details, "sent.rendezvous"), 1);
    assert_string_equal(text_of(details, "tag_layout"), "tag64");
    assert_string_equal(text_of(details, "copy_mode"), "cma-put");
}

TEST(psm2_sends_bulk_as_active_messages_with_a_tag60)
{
    json_t *details = details_after_two(
        (struct lane){"psm2/shm", "--tagged-rma no", TAG_LAYOUT_60, .copy_mode = COPY_MODE_NONE});
    assert_int_equal(int_of(details, "sent.eager"), 1);
    assert_int_equal(int_of(details, "sent.rendezvous"), 0);
    assert_int_equal(int_of(details, "sent.active_messages"), 1);
    assert_string_equal(text_of(details, "copy_mode"), "none");
}

static void connect_to_nobody(struct end *end)
{
    end_open(end);
    char *absent = format("0x%" PRIx64, segment_epid(getppid()));
    assert_false(end->endpoint->ops->connect(end->endpoint, absent, &end->err));
    assert_contains(end->err.detail, "no live endpoint has the segment /dev/shm/psm2_shm.");
    assert_false(end->endpoint->ops->connect(end->endpoint, "0x0000000000010302", &end->err));
    assert_contains(end->err.detail, "another kind");

    char segment[SEGMENT_PATH_SIZE];
    segment_path(getpid(), segment);
    assert_true(exists(segment));
    segment_remove(getpid());
    assert_false(exists(segment));
    end_close(end, false);
}

TEST(psm2_refuses_the_addresses_that_crash_libpsm2)
{
    at_one_end((struct lane){.kind = "psm2/shm"}, connect_to_nobody);
}

static void connect_to_a_silent_peer(struct end *end)
{
    end_open(end);
    end_swap_addresses(end);
    if (end->first) {
        assert_false(end->endpoint->ops->connect(end->endpoint, end->peer_address, &end->err));
        assert_contains(end->err.detail, "within conn_timeout (0.1 s)");
    }
    end_meet_idle(end);
    _exit(EXIT_SUCCESS);
}

TEST(connecting_gives_up_after_conn_timeout)
{
    at_both_ends((struct lane){.kind = "psm2/shm", .flags = "--conn-timeout 0.1"},
                 connect_to_a_silent_peer);
    at_both_ends((struct lane){.kind = "ofi", .flags = "--conn-timeout 0.1"},
                 connect_to_a_silent_peer);
}

static void close_with_a_send_unfinished(struct end *end)
{
    end_connect(end);
    if (!end->first) {
        end_outlive(end);
        _exit(EXIT_SUCCESS);
    }
    end_send(end, 0, 0, BULK, 0);
    double start = clock_now();
    end_close(end, true);
    assert_true(clock_now() - start >= 0.3);
}

TEST(psm2_forces_a_close_after_timeout)
{
    at_both_ends((struct lane){.kind = "psm2/shm", .flags = "--timeout 0.3"},
                 close_with_a_send_unfinished);
}

static void hear_the_goodbye(struct end *end)
{
    end_connect(end);
    assert_true(!end->first || json_is_false(at(end_details(end), "peer_disconnected")));
    end_meet_idle(end);
    if (end->first) {
        WAIT_FOR(end_poll(end) && json_is_true(at(end_details(end), "peer_disconnected")));
        struct message message = {.buffer = end_buffer(end, 0)};
        assert_int_equal(end->endpoint->ops->inject(end->endpoint, &message, &end->err),
                         TRANSPORT_FAILED);
        assert_contains(end->err.detail, "the peer has closed");
    }
    end_close(end, true);
}

TEST(psm2_with_disconnect_tells_the_peer)
{
    at_both_ends((struct lane){.kind = "psm2/shm", .flags = "--disconnect yes"}, hear_the_goodbye);
}

static void print_why_not_loaded(struct end *end)
{
    assert_null(end->module);
    assert_int_equal(end->err.code, STATUS_NO_TRANSPORT);
    fputs(end->err.detail, stderr);
}

TEST(hfi_names_a_missing_device_node)
{
    struct lane lane = {.kind = "psm2/hfi", .flags = format("--dev-root %s", test_dir())};
    assert_contains(at_one_end(lane, print_why_not_loaded), format("no %s/hfi1_0", test_dir()));
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static void connect_to_a_late_peer(struct end *end)
{
    end_open(end);
    end_swap_addresses(end);
    if (!end->first)
        clock_sleep(0.5);
    double before = cpu_seconds();
    assert_ok(end, end->endpoint->ops->connect(end->endpoint, end->peer_address, &end->err));
    assert_in_range(1000 * (cpu_seconds() - before), 0, 60);
    end_meet(end);
    end_close(end, true);
}

TEST(psm2_sleeps_while_it_waits_for_its_peer_to_connect)
{
    at_both_ends((struct lane){.kind = "psm2/shm"}, connect_to_a_late_peer);
}

/* ---- ofi ---- */

static void list_listeners(struct end *end)
{
    end_open(end);
    char *listeners = must("ss -Hltunp | awk '/pid=%d,/ { print $5 }'", getpid());
    assert_string_equal(listeners, format("%s\n", end->endpoint->address));
    fprintf(stderr, "bound %s inject %zu\n", end->endpoint->address, end->endpoint->inject_size);
    end_close(end, true);
}

TEST(ofi_binds_only_the_address_in_use)
{
    assert_contains(at_one_end((struct lane){.kind = "ofi"}, list_listeners), "bound 127.0.0.2:");
    struct lane lane = {.kind = "ofi", .flags = "--ofi-address 127.0.0.9 --inject-size 8192"};
    char *text = at_one_end(lane, list_listeners);
    assert_contains(text, "bound 127.0.0.9:");
    assert_lacks(text, "inject 8192"); /* the provider's own limit is lower */
}

static void print_why_not_opened_here(struct end *end)
{
    assert_null(transport_open(end->module, &end->options, &end->err));
    fputs(end->err.detail, stderr);
}

TEST(ofi_address_may_be_an_interface_or_a_subnet)
{
    struct lane lane = {.kind = "ofi", .flags = "--ofi-address lo"};
    assert_contains(at_one_end(lane, list_listeners), "bound 127.0.0.1:");
    lane.flags = "--ofi-address 126.0.0.0/7";
    assert_contains(at_one_end(lane, list_listeners), "bound 127.0.0.1:");
    lane.flags = "--ofi-address 127.0.0.2/31";
    assert_contains(at_one_end(lane, print_why_not_opened_here), "has no address there");
    assert_contains(shell(PSMGATE " serve --ofi-address 10.0.0.0/33").text, "ADDRESS/BITS");
}

static void connect_with_another_key(struct end *end)
{
    end->options.lane_key += end->first;
    end_open(end);
    end_swap_addresses(end);
    assert_false(end->endpoint->ops->connect(end->endpoint, end->peer_address, &end->err));
    assert_contains(end->err.detail, "no answer");
    end_meet_idle(end);
    end_close(end, false);
}

TEST(ofi_admits_only_the_worker_with_the_lane_key)
{
    at_both_ends((struct lane){.kind = "ofi", .flags = "--conn-timeout 0.3"},
                 connect_with_another_key);
}

TEST(ofi_names_a_provider_that_is_absent)
{
    struct lane lane = {.kind = "ofi", .flags = "--ofi-provider pigeon"};
    assert_contains(at_one_end(lane, print_why_not_loaded), "no provider 'pigeon'");
}

static void print_libfabric_variables(struct end *end)
{
    assert_ok(end, end->module);
    fputs(must("env | grep ^FI_"), stderr);
}

TEST(ofi_settings_reach_libfabric)
{
    set_for_test("FI_LOG_LEVEL", "info");
    set_for_test("FI_PROVIDER", "psm2");
    struct lane lane = {.kind = "ofi",
                        .flags = "--mr-cache-max-size 3M --mr-cache-max-count 77 --fork-unsafe yes "
                                 "--universe-size 5 --lock-level 0 "
                                 "--uuid 00112233-4455-6677-8899-aabbccddeeff"};
    char *log = at_one_end(lane, print_libfabric_variables);
    assert_contains(log, "var mr_cache_max_size=3145728");
    assert_contains(log, "var mr_cache_max_count=77");
    assert_contains(log, "var universe_size=5");
    /* Only the providers of real adapters read these. */
    assert_contains(log, "FI_OPX_UUID=00112233445566778899aabbccddeeff\n");
    assert_contains(log, "FI_FORK_UNSAFE=1\n");
    assert_contains(log, "FI_PSM2_LOCK_LEVEL=0\n");
}

/* ---- Hooks ---- */

TEST(perf_counts_and_times_each_operation)
{
    json_t *details =
        details_after_two((struct lane){.kind = "psm2/shm", .flags = "--hook Perf,noop,fault"});
    assert_string_equal(text_of(details, "hooks.0"), "perf");
    assert_string_equal(text_of(details, "hooks.2"), "fault");
    assert_int_equal(int_of(details, "perf.connect.calls"), 1);
    assert_int_equal(int_of(details, "perf.send.bytes"), 2 * TRANSPORT_EAGER_SIZE + 1);
    assert_int_equal(int_of(details, "perf.receive.calls"), 0);
    double below = number_of(details, "perf.connect.histogram.0.below_us");
    assert_in_range(number_of(details, "perf.connect.seconds") * 1e6, below / 2, below);
    int64_t polls = 0;
    for (size_t i = 0; i < count_of(details, "perf.poll.histogram"); i++)
        polls += int_of(details, format("perf.poll.histogram.%zu.count", i));
    assert_true(polls > 0 && polls == int_of(details, "perf.poll.calls"));
}

/* Sends bulk zeros and then a small message. The other end prints what became of each. */
static void print_fates(struct end *end)
{
    enum {
        COUNT = BUFFERS - 1
    };
    end_connect(end);
    for (size_t i = 0; !end->first && i <= COUNT; i++)
        end_receive(end, 0, i, BULK);
    end_meet(end);
    for (uint32_t i = 0; end->first && i <= COUNT; i++) {
        end_send(end, 0, i, i < COUNT ? BULK : 1, i);
        end_await(end, end_buffer(end, i));
    }
    char fates[COUNT + 1] = "";
    memset(fates, 'd', COUNT);
    int64_t corrupted = 0;
    for (size_t i = 0; !end->first; i++) {
        const uint8_t *bytes = end_buffer(end, i);
        uint32_t number = end_await(end, bytes).data, bits = 0;
        if (number == COUNT)
            break;
        for (size_t k = 0; k < BULK; k++)
            bits += (uint32_t)__builtin_popcount(bytes[k]);
        assert_in_range(bits, 0, 1);
        corrupted += bits;
        fates[number] = bits ? 'c' : '.';
    }
    assert_int_equal(int_of(end_details(end), "fault.corrupted"), corrupted);
    assert_int_equal(int_of(end_details(end), "fault.dropped") > 0, end->first);
    fputs(end->first ? "" : fates, stderr);
    end_meet(end);
    end_close(end, true);
}

static char *fates_with(int seed)
{
    char *flags = format("--hook fault --fault-corrupt 0.3 --fault-drop 0.3 --fault-seed %d", seed);
    return at_both_ends((struct lane){.kind = "psm2/shm", .flags = flags}, print_fates);
}

TEST(fault_corrupts_and_drops_the_same_messages_for_the_same_seed)
{
    char *fates = fates_with(1);
    assert_true(strchr(fates, 'c') && strchr(fates, 'd') && strchr(fates, '.'));
    assert_string_equal(fates_with(1), fates);
    assert_string_not_equal(fates_with(2), fates);
}

static void stall(struct end *end)
{
    end_connect(end);
    end_pass_one(end, 1);
    end_receive(end, 0, 0, BULK);
    end_meet(end);
    if (end->first)
        end_send(end, 0, 1, BULK, 0);
    end_meet(end);
    end_post(end, end->endpoint->ops->inject, (struct message){.buffer = end_buffer(end, 1)});
    end_meet(end);
    assert_ok(end, end_poll(end));
    assert_int_equal(end->done_count, 0);
    assert_int_equal(json_is_true(at(end_details(end), "fault.stalled")), end->first);
    end_close(end, true);
}

TEST(fault_makes_an_endpoint_deaf_and_mute)
{
    at_both_ends((struct lane){.kind = "psm2/shm", .flags = "--hook fault --fault-stall 1"}, stall);
}

/* ---- The registry ---- */

/* "name" for each kind in order, "-name" if it is not allowed, and "?" after one with no module. */
static char *listed(const char *path, const char *filter)
{
    struct error err;
    struct transport_kind kinds[MOST_TRANSPORTS];
    struct settings settings = {.transport_path = (char *)path, .transports = (char *)filter};
    size_t count;
    if (!transport_list(&settings, kinds, &count, &err))
        return format("%s", err.detail);
    char *text = "";
    for (size_t i = 0; i < count; i++)
        text = format("%s%s%s%s ", text, kinds[i].allowed ? "" : "-", kinds[i].name,
                      *kinds[i].module ? "" : "?");
    return text;
}

TEST(modules_are_found_on_the_path_and_filtered)
{
    const char *own = BUILD_DIR "/lib/psmgate", *other = format("%s/[a] b", test_dir());
    write_text(format("%s/psmgate-pigeon.so", other), "");
    assert_string_equal(listed("", ""), "psm2/hfi psm2/shm ofi/verbs ofi ");
    assert_string_equal(listed(other, ""), "psm2/hfi? psm2/shm? ofi/verbs? ofi? pigeon ");
    assert_string_equal(listed(format(":%s::%s", other, own), "^psm2"),
                        "-psm2/hfi -psm2/shm ofi/verbs ofi pigeon ");
    assert_string_equal(listed(own, " OFI, psm2/shm"), "-psm2/hfi psm2/shm ofi/verbs ofi ");
    assert_string_equal(listed(own, "psm2,^psm2/hfi"), "-psm2/hfi psm2/shm -ofi/verbs -ofi ");
    assert_string_equal(listed(own, "none"), "-psm2/hfi -psm2/shm -ofi/verbs -ofi ");
    assert_contains(listed(own, "ofi,pigeon"), "there is no transport 'pigeon'");
}

TEST(a_module_that_is_absent_or_broken_says_so)
{
    write_text(format("%s/psmgate-pigeon.so", test_dir()), "");
    must("cp %s/test-bin/libsoftware_adapter.so %s/psmgate-other.so", BUILD_DIR, test_dir());
    struct lane lane = {.kind = "ofi", .flags = format("--transport-path %s", test_dir())};
    assert_contains(at_one_end(lane, print_why_not_loaded), "transport_path");
    lane.kind = "pigeon";
    assert_contains(at_one_end(lane, print_why_not_loaded), "psmgate-pigeon.so");
    lane.kind = "other";
    assert_contains(at_one_end(lane, print_why_not_loaded), "psmgate_transport");
}
