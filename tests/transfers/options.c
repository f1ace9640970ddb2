/* A request's options, and cancelling. */
#include "tests/copying/copying.h"

static char *listing(const char *folder)
{
    return must("cd %s && find . -mindepth 1 -printf '%%P\\n' | LC_ALL=C sort | xargs", folder);
}

static double time_of(const json_t *transfer, const char *field)
{
    double time;
    assert_true(clock_parse(text_of(transfer, field), &time));
    return time;
}

TEST(exclude_matches_names_paths_and_folders)
{
    static const char *const files[] = {"a.c",       "a.o",    "sub/b.o", "sub/b.c",   "sub/cache",
                                        "cache/big", "logs/1", "logs/x",  "sub/logs/1"};
    struct cluster g = cluster_up("a,b");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_text(in(g.a, "tree/%s", files[i]), "x");
    json_t *done =
        copy(g.b, "a:data/tree", "b:data/tree", "'exclude':['*.o','cache/','logs/[0-9]']");
    assert_string_equal(listing(in(g.b, "tree")),
                        "a.c logs logs/x sub sub/b.c sub/cache sub/logs sub/logs/1\n");
    assert_int_equal(int_of(done, "files_total"), 5);
    assert_int_equal(int_of(done, "bytes_total"), 5);
}

TEST(only_two_stars_cross_slashes)
{
    static const char *const files[] = {"top.o",     "a/b/deep.o",    "a/tmp/1",
                                        "a/b/tmp/1", "a/b/x/y/z.log", "a/b/z.log"};
    struct cluster g = cluster_up("a,b");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_text(in(g.a, "tree/%s", files[i]), "x");
    copy(g.a, "a:data/tree", "b:data/tree", "'exclude':['**/*.o','*/tmp/**','a/**/x/**.log']");
    assert_string_equal(listing(in(g.b, "tree")),
                        "a a/b a/b/tmp a/b/tmp/1 a/b/x a/b/x/y a/b/z.log a/tmp\n");
}

TEST(a_dry_run_counts_and_writes_nothing)
{
    struct cluster g = cluster_up("a,b");
    make_mixed_tree(in(g.a, "tree"), MIB, 1);
    json_t *dry = copy(g.a, "a:data/tree", "b:data/new/tree", "'dry_run':true");
    assert_string_equal(listing(g.b->data), "\n");
    assert_int_equal(int_of(dry, "bytes_sent"), 0);
    json_t *real = copy(g.a, "a:data/tree", "b:data/new/tree", "");
    assert_int_equal(int_of(dry, "files_total"), int_of(real, "files_total"));
    assert_int_equal(int_of(dry, "bytes_total"), int_of(real, "bytes_total"));

    make_small_files(in(g.a, "plain"), 5, 10);
    copy(g.a, "a:data/plain", "b:data/plain", "");
    write_text(in(g.a, "plain/0/1"), "changed");
    must("chmod 700 %s", in(g.a, "plain/0"));
    const char *look = format("find %s -printf '%%p %%m %%T@ %%C@\\n'", g.b->data);
    const char *before = must("%s", look);
    dry = copy(g.a, "a:data/plain", "b:data/plain", "'dry_run':true,'existing':'update'");
    assert_int_equal(int_of(dry, "files_skipped"), 4);
    assert_string_equal(must("%s", look), before);
}

/* Only the least time is checked: a busy machine may take any longer. */
TEST(a_rate_limit_holds_for_large_and_small_files)
{
    struct cluster g = cluster_up("a,b");
    write_random(in(g.a, "x"), 8 * MIB, 1);
    make_small_files(in(g.a, "tree"), 256, 32 * KIB);
    json_t *transfers[] = {submit_at(g.a, "a:data/x", "b:data/x", 8 * MIB),
                           submit_at(g.a, "a:data/tree", "b:data/tree", 8 * MIB)};
    for (size_t i = 0; i < COUNT_OF(transfers); i++) {
        json_t *done = await_end(g.a, transfers[i], "succeeded");
        CHECK(time_of(done, "finished_at") - time_of(done, "created_at") > 0.75, done);
        CHECK(number_of(done, "bytes_per_second") < 11 * MIB, done);
    }
}

TEST(the_nodes_rate_limit_is_shared_by_its_lanes)
{
    struct cluster g = cluster_new("a,b,c");
    gateway_set(g.a, "rate_limit", "8M");
    cluster_start(g);
    write_random(in(g.a, "x"), 6 * MIB, 1);
    expect(probe(g.a, "b", "latency"), 200);
    expect(probe(g.a, "c", "latency"), 200);
    double start = clock_now();
    json_t *push = submit(g.a, "a:data/x", "b:data/x", "");
    json_t *pull = submit(g.c, "a:data/x", "c:data/x", "");
    await_end(g.a, push, "succeeded");
    await_end(g.c, pull, "succeeded");
    assert_true(clock_now() - start > 1.1);
}

TEST(waiting_transfers_start_by_priority_then_by_age)
{
    static const int priorities[] = {-5, 0, 7, 0, 100}, order[] = {4, 2, 1, 3, 0};
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "max_running_transfers", "1");
    cluster_start(g);
    write_random(in(g.a, "x"), 4 * MIB, 1);
    json_t *blocker = submit_at(g.a, "a:data/x", "b:data/blocker", KIB), *transfers[5];
    WAIT_FOR(has_state(refresh(g.a, blocker), "running"));
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        transfers[i] = submit(g.a, "a:data/x", format("b:data/%zu", i),
                              format("'priority':%d", priorities[i]));
    CHECK(has_state(await_waiting(g.a, transfers[4], "max_running_transfers"), "queued"), blocker);
    cancel(g.a, blocker);
    double last = 0;
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        json_t *done = await_end(g.a, transfers[order[i]], "succeeded");
        CHECK(time_of(done, "started_at") >= last, done);
        last = time_of(done, "finished_at");
    }
}

TEST(a_deadline_fails_a_running_or_a_queued_transfer)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "max_running_transfers", "1");
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*deadline");
    cluster_start(g);
    write_random(in(g.a, "x"), 4 * MIB, 1);
    json_t *late = submit(g.a, "a:data/x", "b:data/x", "'rate_limit':1000,'deadline':0.7");
    late = await_failure(g.a, late, "deadline_exceeded", "deadline");
    CHECK(time_of(late, "finished_at") >= time_of(late, "deadline") - 0.01, late);
    assert_false(exists(in(g.b, "x")));

    json_t *blocker = submit_at(g.a, "a:data/x", "b:data/x", KIB);
    WAIT_FOR(has_state(refresh(g.a, blocker), "running"));
    json_t *queued = submit(g.a, "a:data/x", "b:data/y", "'deadline':0.1");
    await_failure(g.a, queued, "deadline_exceeded", "deadline");
    cancel(g.a, blocker);
    await_end(g.a, retry(g.a, queued), "succeeded");
    char *year = must("date -d '2 years' +%%Y | tr -d '\n'");
    json_t *timely =
        copy(g.a, "a:data/x", "b:data/z", format("'deadline':'%s-01-01T02:00:00+02:00'", year));
    assert_contains(text_of(timely, "deadline"), format("%s-01-01T00:00:00", year));
}

static struct response post_with_key(struct gateway *gateway, const char *key, const char *name)
{
    const char *body = format("{\"source\":\"a:data/x\",\"destination\":\"b:data/%s\"}", name);
    return http(gateway, (struct call){"POST", "/v1/transfers?wait=100", body,
                                       .headers = {format("Idempotency-Key: %s", key)}});
}

TEST(an_idempotency_key_gives_the_same_transfer_even_after_a_restart)
{
    struct cluster g = cluster_new("a,b");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    const char *id = text_of(expect(post_with_key(g.a, "job 7", "x"), 200), "id");
    assert_string_equal(text_of(expect(post_with_key(g.a, "job 7", "x"), 200), "id"), id);
    assert_string_not_equal(text_of(expect(post_with_key(g.a, "job 8", "x"), 200), "id"), id);
    expect_problem(post_with_key(g.a, "job 7", "y"), 422, "idempotency_key_reused", "");
    expect_problem(post_with_key(g.a, format("%0256d", 0), "y"), 400, "invalid_request", "255");
    gateway_kill(g.a);
    must("rm %s %s", in(g.a, "x"), in(g.b, "x"));
    gateway_start(g.a);
    assert_string_equal(text_of(expect(post_with_key(g.a, "job 7", "x"), 200), "id"), id);
    assert_false(exists(in(g.b, "x")));
}

TEST(simultaneous_requests_with_one_key_make_one_transfer)
{
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "x"), "x");
    must("curl -sS --noproxy '*' -Z --parallel-immediate -H 'Authorization: Bearer %s' "
         "-H 'Idempotency-Key: k' -d '{\"source\":\"a:data/x\",\"destination\":\"b:data/x\"}' "
         "'%s/v1/transfers?wait=[101-112]'",
         g.a->token, g.a->url);
    json_t *list = expect(get(g.a, "/v1/transfers"), 200);
    CHECK(count_of(list, "transfers") == 1, list);
}

TEST(cancelling_removes_partial_files_and_leaves_the_lane_usable)
{
    struct cluster g = cluster_up("a,b");
    write_random(in(g.a, "x"), 32 * MIB, 1);
    write_text(in(g.b, "x"), "the old content");
    json_t *transfer = submit_at(g.a, "a:data/x", "b:data/x", MIB);
    await_bytes(g.a, transfer, 1);
    assert_string_not_equal(staged_files(g.b), "");
    pid_t worker = worker_to(g.a, "b");
    CHECK(has_state(cancel(g.a, transfer), "cancelled"), transfer);
    WAIT_FOR(!*staged_files(g.b));
    assert_string_equal(read_text(in(g.b, "x")), "the old content");

    json_t *done = copy(g.a, "a:data/x", "b:data/x", "");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    assert_int_equal(worker_to(g.a, "b"), worker);
    CHECK(has_state(cancel(g.a, done), "succeeded"), done);
    CHECK(has_state(cancel(g.a, transfer), "cancelled"), transfer);
}

TEST(cancelling_at_any_moment_leaves_nothing_behind)
{
    struct cluster g = cluster_up("a,b");
    make_mixed_tree(in(g.a, "tree"), 4 * MIB, 1);
    uint64_t seed = 1;
    json_t *transfer = NULL;
    for (size_t i = 0; i < 20; i++) {
        transfer = submit_at(g.a, "a:data/tree", format("b:data/%zu", i), 64 * MIB);
        clock_sleep((double)(next_random(&seed) % 60) / 1000);
        transfer = cancel(g.a, transfer);
        CHECK(has_ended(transfer), transfer);
    }
    WAIT_FOR(!*staged_files(g.b));
    if (has_state(transfer, "cancelled"))
        await_end(g.a, retry(g.a, transfer), "succeeded");
    assert_same_tree(in(g.a, "tree"), in(g.b, "19"));
    WAIT_FOR(int_of(endpoint_to(g.a, "b"), "streams") == 0);
}

TEST(transfers_that_wait_for_a_drained_node_hold_up_no_others)
{
    struct cluster g = cluster_new("a,b,c");
    gateway_set(g.a, "max_running_transfers", "2");
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    expect(http(g.b, (struct call){"POST", "/v1/drain", .body = ""}), 200);
    json_t *held[3], *passing[3];
    for (size_t i = 0; i < COUNT_OF(held); i++)
        held[i] = submit(g.a, "a:data/x", format("b:data/%zu", i), "");
    for (size_t i = 0; i < COUNT_OF(passing); i++)
        passing[i] = submit(g.a, "a:data/x", format("c:data/%zu", i), "");
    for (size_t i = 0; i < COUNT_OF(passing); i++)
        await_end(g.a, passing[i], "succeeded");
    CHECK(has_state(refresh(g.a, held[2]), "queued"), held[2]);
    expect(http(g.b, (struct call){.method = "DELETE", .path = "/v1/drain"}), 200);
    for (size_t i = 0; i < COUNT_OF(held); i++)
        await_end(g.a, held[i], "succeeded");
}

TEST(a_second_transfer_to_one_path_waits_for_the_first)
{
    struct cluster g = cluster_up("a,b");
    write_random(in(g.a, "x"), 8 * MIB, 1);
    write_text(in(g.a, "y"), "second");
    json_t *first = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:data/x", 500 * KIB), 1),
           *second = submit(g.a, "a:data/y", "b:data/x", "");
    await_waiting(g.a, second, "is writing to the same path");
    cancel(g.a, first);
    await_end(g.a, second, "succeeded");
    assert_string_equal(read_text(in(g.b, "x")), "second");
}
