/* Slurm's hooks and the holds that they leave, without Slurm. tests/slurm has the real one. */
#include "tests/users/support.h"

/* With an empty PATH but for psmgate, so that no Slurm command could be found. */
static void hook(const struct gateway *gateway, const char *script, int job, const char *user)
{
    must("PATH=" BUILD_DIR "/bin PSMGATE_URL=unix:%s/socket PSMGATE_JOB_DIR=%s/jobs "
         "SLURM_JOB_ID=%d SLURM_JOB_USER=%s " SOURCE_DIR "/deploy/slurm/%s",
         gateway->dir, gateway->dir, job, user, script);
}

static char *holds_of(const struct gateway *gateway)
{
    json_t *holds = at(expect(get(gateway, "/v1/drain"), 200), "holds");
    char *list = "";
    for (size_t i = 0; i < json_array_size(holds); i++) {
        const char *job = json_string_value(at(json_array_get(holds, i), "job"));
        list = format("%s%s ", list, job ? job : "administrator");
    }
    return list;
}

TEST(only_a_jobs_own_transfers_run_and_they_leave_no_context_taken)
{
    struct cluster g = cluster_for_users("a,b,c");
    cluster_start(g);
    write_random(in(g.a, "tmp/x"), 2 * MIB, 1);
    struct gateway *alice = seen_by("alice", g.a), *bob = seen_by("bob", g.a);
    copy(bob, "a:data/tmp/x", "b:data/bob/x", "");
    hook(g.b, "prolog", 7, "alice");
    hook(g.c, "prolog", 7, "alice");
    assert_int_equal(json_array_size(endpoints_of(g.b)), 0);
    json_t *waiting[] = {submit(bob, "a:data/tmp/x", "b:data/bob/y", ""),
                         submit(bob, "a:data/tmp/x", "b:data/bob/z", "'job':7")};
    for (size_t i = 0; i < COUNT_OF(waiting); i++)
        await_waiting(bob, waiting[i], "the job 7 holds b");

    json_t *done = copy(alice, "a:data/tmp/x", "b,c:data/alice/x", "'job':'7'");
    assert_int_equal(json_array_size(endpoints_of(g.b)) + json_array_size(endpoints_of(g.c)), 0);
    assert_string_equal(text_of(done, "job"), "7");
    assert_false(exists(in(g.b, "bob/y")) || exists(in(g.b, "bob/z")));
    hook(g.b, "epilog", 7, "alice");
    await_end(bob, waiting[0], "succeeded");
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*the job 7 has ended");
    await_failure(bob, waiting[1], "cancelled", "the job 7 has ended on b");
}

TEST(each_hold_has_its_owner)
{
    struct cluster g = cluster_for_users("a");
    cluster_start(g);
    hook(g.a, "prolog", 1, "alice");
    run_as(0, "root", g.a, "drain");
    hook(g.a, "prolog", 2, "bob");
    hook(g.a, "epilog", 2, "bob");
    hook(g.a, "epilog", 3, "carol"); /* which had no prolog here */
    assert_string_equal(holds_of(g.a), "administrator 1 ");
    assert_contains(run_as(0, "bob", g.a, "drain --show"), "alice");
    assert_contains(shell("%s " PSMGATE " check --timeout 30", as("bob", g.a)).text, "drained");
    run_as(4, "bob", g.a, "drain --undo");
    assert_contains(run_as(0, "root", g.a, "drain --undo"), "held by jobs");
    assert_string_equal(holds_of(g.a), "1 ");
}

TEST(a_gateway_that_was_down_finds_which_jobs_began_and_ended)
{
    struct cluster g = cluster_for_users("a,b");
    cluster_start(g);
    write_random(in(g.a, "tmp/x"), 8 * MIB, 1);
    struct gateway *alice = seen_by("alice", g.a);
    hook(g.a, "prolog", 1, "alice");
    json_t *transfer =
        submit(alice, "a:data/tmp/x", "b:data/alice/x", "'job':1,'rate_limit':500000");
    await_bytes(alice, transfer, 1);
    gateway_stop(g.a);
    hook(g.a, "epilog", 1, "alice");
    hook(g.a, "prolog", 2, "bob");
    gateway_start(g.a);
    assert_string_equal(holds_of(g.a), "2 ");
    assert_contains(text_of(await_end(alice, transfer, "cancelled"), "errors.0.detail"),
                    "the job 1 has ended");
    WAIT_FOR(!*staged_files(g.b));
    expect_problem(post_transfer(alice, "a:data/tmp/x", "b:data/alice/x", "'job':1"), 409,
                   "cancelled", "has ended");
}

TEST(a_copy_ends_with_its_job_though_the_driver_is_outside_and_a_retry_has_no_job)
{
    struct cluster g = cluster_for_users("a,b");
    gateways_allow(WARN_TRANSFER_FAILED "*the job 8 has ended");
    cluster_start(g);
    write_random(in(g.a, "tmp/x"), 3 * MIB, 1);
    struct gateway *alice = seen_by("alice", g.a);
    hook(g.b, "prolog", 8, "alice");
    json_t *transfer =
        submit(alice, "a:data/tmp/x", "b:data/alice/x", "'job':8,'rate_limit':1000000");
    await_bytes(alice, transfer, 1);
    hook(g.b, "epilog", 8, "alice");
    await_failure(alice, transfer, "cancelled", "the job 8 has ended on b");
    transfer = await_end(alice, retry(alice, transfer), "succeeded");
    CHECK(json_is_null(at(transfer, "job")), transfer);
}

TEST(transfers_that_wait_for_a_job_keep_out_neither_the_job_nor_other_users)
{
    struct cluster g = cluster_for_users("a,b,c,d");
    gateway_set(g.a, "max_running_transfers", "1");
    cluster_start(g);
    write_text(in(g.a, "tmp/x"), "x");
    struct gateway *alice = seen_by("alice", g.a), *bob = seen_by("bob", g.a);
    hook(g.b, "prolog", 7, "alice");
    hook(g.c, "prolog", 7, "alice");
    await_waiting(alice, submit(alice, "a:data/tmp/x", "b:data/alice/y", ""), "holds b");
    await_waiting(alice, submit(alice, "a:data/tmp/x", "c:data/alice/y", ""), "holds c");
    copy(alice, "a:data/tmp/x", "b:data/alice/x", "'job':7");
    copy(bob, "a:data/tmp/x", "d:data/bob/x", "");
}
