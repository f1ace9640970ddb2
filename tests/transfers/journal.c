/* The journal: what outlives a crash, and the history. */
#include "tests/faultyfs/faultyfs.h"

#include <errno.h>

static json_t *list(const struct gateway *gateway, const char *query)
{
    return at(expect(get(gateway, "/v1/transfers?%s", query), 200), "transfers");
}

TEST(history_and_errors_outlive_a_crash)
{
    struct cluster g = cluster_new("a,b");
    gateways_allow(WARN_LANE_FAILED);
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*b:data/blocked");
    cluster_start(g);
    write_random(in(g.a, "tree/x\xfe"), 4 * MIB, 1);
    write_text(in(g.b, "blocked/x\xfe/y"), "a folder is in the way");
    json_t *before[] = {
        copy(g.a, "a:data/tree", "b:data/tree", "'exclude':['*.o'],'priority':3"),
        await_end(g.a, submit(g.a, "a:data/tree", "b:data/blocked", ""), "failed"),
        cancel(g.a, submit_at(g.a, "a:data/tree", "b:data/cancelled", KIB)),
    };
    gateway_kill(g.a);
    gateway_start(g.a);
    for (size_t i = 0; i < COUNT_OF(before); i++)
        if (!json_equal(refresh(g.a, before[i]), before[i]))
            FAIL("%s became %s", dump(before[i]), dump(refresh(g.a, before[i])));
    must("rm -r %s", in(g.b, "blocked"));
    await_end(g.a, retry(g.a, before[1]), "succeeded");
    assert_same_tree(in(g.a, "tree"), in(g.b, "blocked"));
}

TEST(accepted_transfers_outlive_a_crash_with_their_options)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "max_running_transfers", "2");
    gateway_start(g.a);
    write_text(in(g.a, "tree/x"), "x");
    write_text(in(g.a, "tree/x.o"), "excluded");
    json_t *transfers[6];
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        transfers[i] = submit(g.a, "a:data/tree", format("b:data/%zu", i), "'exclude':['*.o']");
    gateway_kill(g.a);
    cluster_start((struct cluster){.nodes = {g.b, g.a}, .count = 2});
    for (size_t i = 0; i < COUNT_OF(transfers); i++) {
        await_end(g.a, transfers[i], "succeeded");
        assert_string_equal(must("ls -A %s", in(g.b, "%zu", i)), "x\n");
    }
}

TEST(history_is_paged_and_filtered)
{
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "x"), "x");
    write_random(in(g.a, "100%%_large"), 4 * MIB, 1);
    json_t *transfers[7];
    for (size_t i = 0; i < 5; i++)
        transfers[i] =
            copy(g.a, "a:data/x", format("b:data/%s/%zu", i % 2 ? "odd" : "even", i), "");
    transfers[5] = cancel(g.a, submit_at(g.a, "a:data/100%_large", "b:data/5", KIB));
    transfers[6] = submit_at(g.a, "a:data/100%_large", "b:data/6", KIB);

    size_t left = COUNT_OF(transfers);
    for (const char *cursor = ""; cursor;) {
        json_t *page = expect(get(g.a, "/v1/transfers?limit=3%s", cursor), 200);
        assert_int_equal(count_of(page, "transfers"), left < 3 ? left : 3);
        for (size_t i = 0; i < count_of(page, "transfers"); i++)
            assert_string_equal(text_of(page, format("transfers.%zu.id", i)),
                                text_of(transfers[--left], "id"));
        const char *next = json_string_value(at(page, "next_cursor"));
        cursor = next ? format("&cursor=%s", next) : NULL;
    }
    assert_int_equal(left, 0);
    assert_int_equal(count_of(list(g.a, "state=succeeded"), ""), 5);
    assert_int_equal(count_of(list(g.a, "state=queued,running,cancelled"), ""), 2);
    assert_int_equal(count_of(list(g.a, "destination=b:data/odd&state=succeeded"), ""), 2);
    assert_int_equal(count_of(list(g.a, "source=a:data/100%25_"), ""), 2);
    assert_int_equal(count_of(list(g.a, "source=a:data/%25"), ""), 0);
    assert_int_equal(count_of(list(g.a, "source=A:DATA"), ""), 0);
}

TEST(pruning_takes_the_oldest_finished_transfers_only)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "history_limit", "3");
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    write_random(in(g.a, "large"), 4 * MIB, 1);
    json_t *running = submit_at(g.a, "a:data/large", "b:data/large", KIB), *transfers[6];
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        transfers[i] = copy(g.a, "a:data/x", "b:data/x", "");
    WAIT_FOR(count_of(list(g.a, ""), "") == 4);
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        expect(get(g.a, "/v1/transfers/%s", text_of(transfers[i], "id")), i < 3 ? 404 : 200);
    assert_false(has_ended(refresh(g.a, running)));
}

TEST(one_server_at_a_time_holds_a_state_folder)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.b, "state_dir", "%s", g.a->state);
    gateway_allow(g.b, g.a->state);
    gateway_start(g.a);
    assert_contains(gateway_refuses(g.b), g.a->state);
    expect(get(g.a, "/v1/transfers"), 200);
}

TEST(partial_files_of_an_abandoned_transfer_are_removed)
{
    struct cluster g = cluster_new("a,b");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    write_random(in(g.a, "tree/sub/x"), 32 * MIB, 1);
    write_text(in(g.b, "tree/sub/.hidden.part"), "somebody else's");
    await_bytes(g.a, submit_at(g.a, "a:data/tree", "b:data/tree", MIB), 1);
    gateway_kill(g.a);
    gateway_kill(g.b);
    assert_string_not_equal(staged_files(g.b), "");
    gateway_set(g.b, "staging_timeout", "0.3");
    gateway_start(g.b);
    WAIT_FOR(!*staged_files(g.b));
    assert_string_equal(must("ls -A %s", in(g.b, "tree/sub")), ".hidden.part\n");
}

TEST(a_slow_transfer_is_not_taken_for_an_abandoned_one)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.b, "staging_timeout", "0.2");
    cluster_start(g);
    write_random(in(g.a, "x"), 3 * MIB, 1);
    json_t *done = copy(g.a, "a:data/x", "b:data/x", "'rate_limit':2500000");
    assert_int_equal(int_of(done, "bytes_sent"), 3 * MIB);
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

TEST(a_destination_that_missed_a_cancel_is_told_when_it_returns)
{
    struct cluster g = cluster_new("a,b");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    write_random(in(g.a, "x"), 32 * MIB, 1);
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:data/x", MIB), 1);
    gateway_kill(g.b);
    CHECK(has_state(cancel(g.a, transfer), "cancelled"), transfer);
    gateway_stop(g.a);
    gateway_start(g.a);
    assert_string_not_equal(staged_files(g.b), "");
    gateway_start(g.b);
    WAIT_FOR(!*must("ls -A %s", g.b->data));
}

static struct response copy_with_short_wait(const struct gateway *gateway)
{
    return http(gateway,
                (struct call){.method = "POST",
                              .path = "/v1/transfers?wait=0.05",
                              .body = "{\"source\":\"a:data/x\", \"destination\":\"b:data/x\"}",
                              .headers = {"Idempotency-Key: k"}});
}

static struct faulty *start_on_faulty_state(struct cluster g)
{
    must("mkdir -p -m 700 %s", g.a->state);
    struct faulty *state = faulty_mount(g.a->state, (struct quirks){0});
    cluster_start(g);
    write_text(in(g.a, "x"), "small");
    return state;
}

static int syncs_of_a_copy(const struct gateway *gateway, struct fault *syncs)
{
    syncs->matched = 0;
    json_t *transfer = expect(send_json(gateway, "POST", "/v1/transfers?wait=60",
                                        "{'source':'a:data/x', 'destination':'b:data/x'}"),
                              200);
    CHECK(has_state(transfer, "succeeded"), transfer);
    return (int)syncs->matched;
}

TEST(a_small_copy_that_is_waited_for_syncs_the_journal_once_and_before_any_reply)
{
    struct cluster g = cluster_new("a,b");
    struct faulty *state = start_on_faulty_state(g);
    struct fault *syncs = faulty_add(state, (struct fault){.calls = ON_SYNC, .glob = "*-wal"});
    /* One that is slow, as on a cold lane, is synced for its first event too. */
    WAIT_FOR(syncs_of_a_copy(g.a, syncs) == 1);
    const char *events = follow_events(g.a, NULL);
    syncs_of_a_copy(g.a, syncs);
    WAIT_FOR(strstr(read_text(events), "\"state\":\"succeeded\",\"source\""));
    assert_contains(read_text(events), "\"state\":\"running\",\"source\"");

    expect(send_json(g.b, "POST", "/v1/drain", " "), 200);
    assert_true(has_state(expect(copy_with_short_wait(g.a), 202), "running"));
    assert_true(syncs->matched >= 2);
}

TEST(no_event_or_repeated_request_tells_of_a_small_copy_before_it_is_synced)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, "warn  journal: ");
    struct faulty *state = start_on_faulty_state(g);
    expect(send_json(g.b, "POST", "/v1/drain", " "), 200);
    const char *events = follow_events(g.a, NULL);
    struct fault *failure =
        faulty_add(state, (struct fault){.calls = ON_SYNC, .glob = "*-wal", .error = EIO});
    expect_problem(copy_with_short_wait(g.a), 500, "io_error", "journal");
    assert_null(strstr(read_text(events), "event: transfer"));
    expect_problem(copy_with_short_wait(g.a), 500, "io_error", "journal");

    failure->lifted = true;
    WAIT_FOR(strstr(read_text(events), "event: transfer"));
    assert_true(has_state(expect(copy_with_short_wait(g.a), 202), "running"));
}
