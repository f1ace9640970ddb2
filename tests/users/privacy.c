/* No user can read, list, overwrite, delete or learn the file names of another. */
#include "tests/users/support.h"

static struct cluster start_with_secret(const char *hostlist)
{
    struct cluster g = cluster_for_users(hostlist);
    gateways_allow(WARN_TRANSFER_FAILED);
    cluster_start(g);
    for (size_t i = 0; i < g.count; i++) {
        write_text(in(g.nodes[i], "alice/plans/secret-name"), "secret-text");
        give_to("alice", in(g.nodes[i], "alice"));
        write_text(in(g.nodes[i], "bob/x"), "bob's");
        give_to("bob", in(g.nodes[i], "bob"));
    }
    return g;
}

static void assert_secret_kept(struct cluster g)
{
    for (size_t i = 0; i < g.count; i++) {
        assert_string_equal(
            must("cd %s && find . -type f | xargs grep -r .", in(g.nodes[i], "alice")),
            "secret-text\n");
        assert_string_equal(must("find %s -name secret-name | wc -l", g.nodes[i]->data), "1\n");
        assert_string_equal(
            shell("grep -rl secret-text %s --exclude-dir alice", g.nodes[i]->data).text, "");
    }
}

TEST(anothers_folder_is_closed_by_every_route_and_by_a_symlink)
{
    struct cluster g = start_with_secret("a,b");
    struct gateway *bob = seen_by("bob", g.a), *carol = seen_by("carol", g.a);
    for (size_t i = 0; i < g.count; i++)
        must("ln -s ../alice/plans %s", in(g.nodes[i], "bob/link"));
    static const char *const closed[] = {"alice/plans", "alice/plans/secret-name", "alice/plans/no",
                                         "bob/link", "bob/link/secret-name"};
    for (size_t i = 0; i < COUNT_OF(closed); i++) {
        const char *path = closed[i];
        expect_problem(get(bob, "/v1/files/data/%s", path), 403, "permission_denied", "");
        expect_problem(get(bob, "/v1/files/data/%s?node=b", path), 403, "permission_denied", "");
        expect(http(bob, (struct call){"PUT", format("/v1/files/data/%s", path), .body = "x"}),
               403);
        expect_problem(post_transfer(bob, format("a:data/%s", path), "b:data/bob/got", ""), 403,
                       "permission_denied", "source on a");
        expect_problem(post_transfer(bob, "a:data/bob/x", format("b:data/%s", path), ""), 403,
                       "permission_denied", path);
    }
    expect_problem(post_transfer(bob, "a:data/alice", "b:data/bob/got", ""), 403,
                   "permission_denied", "alice");
    expect_problem(post_transfer(bob, "a:data/bob/x", "b:data/new/deep", ""), 403,
                   "permission_denied", "destination on b");
    expect_problem(get(carol, "/v1/files/data/project"), 403, "permission_denied", "");
    copy(bob, "a:data/bob/x", "b:data/project/x", "");

    expect_problem(get(bob, "/v1/files/data/alice?user=alice"), 403, "forbidden", "administrator");
    expect_problem(post_transfer(bob, "a:data/alice", "b:data/tmp/got", "'user':'alice'"), 403,
                   "forbidden", "administrator");
    expect_problem(get(bob, "/v1/files/own"), 403, "forbidden", "user_exports");
    expect_problem(post_transfer(bob, "a:data/bob/x", "b:own/x", ""), 403, "forbidden", "own");
    expect_problem(get(bob, "/v1/cluster/nodes/b?route=/v1/files/data/alice"), 403,
                   "permission_denied", "");
    expect_problem(get(bob, "/v1/cluster/nodes/b?route=/v1/files/own"), 403, "forbidden", "own");
    expect_problem(send_json(bob, "POST", "/v1/drain", " "), 403, "forbidden", "administrators");
    assert_secret_kept(g);
}

TEST(links_inside_a_tree_give_nothing)
{
    struct cluster g = start_with_secret("a,b,c");
    struct gateway *bob = seen_by("bob", g.a);
    write_text(in(g.a, "bob/t/plans/secret-name"), "bob's");
    must("cd %s && chown -R bob: . && chmod 600 ../../alice/plans/secret-name && "
         "ln ../../alice/plans/secret-name hard",
         in(g.a, "bob/t"));
    must("cd %s && install -d -o bob t && ln -s ../../alice/plans t/plans", in(g.b, "bob"));
    json_t *failed = await_end(bob, submit(bob, "a:data/bob/t", "b,c:data/bob/t", ""), "failed");
    for (size_t i = 0; i < count_of(failed, "errors"); i++)
        assert_string_equal(text_of(failed, format("errors.%zu.code", i)), "permission_denied");
    assert_string_equal(read_text(in(g.c, "bob/t/plans/secret-name")), "bob's");
    assert_false(exists(in(g.b, "bob/t/hard")) || exists(in(g.c, "bob/t/hard")));
    must("rm -r %s %s", in(g.a, "bob/t"), in(g.c, "bob/t"));
    assert_secret_kept(g);
}

TEST(a_folder_that_is_swapped_in_mid_copy_leads_nowhere)
{
    struct cluster g = start_with_secret("a,b");
    struct gateway *bob = seen_by("bob", g.a);
    for (int i = 0; i < 40; i++)
        write_random(in(g.a, "bob/t/%d", i), 70 * KIB, (uint64_t)i);
    give_to("bob", in(g.a, "bob"));
    for (size_t end = 0; end < g.count; end++) {
        const struct gateway *node = g.nodes[1 - end];
        json_t *transfer = await_bytes(bob, submit_at(bob, "a:data/bob/t", "b:data/bob/t", MIB), 1);
        must("cd %s && mv t moved && ln -s ../alice/plans t", in(node, "bob"));
        assert_lacks(dump(await_end(bob, transfer, "failed")), "secret-name");
        must("rm %s", in(node, "bob/t"));
    }
    assert_secret_kept(g);
}

TEST(a_staged_name_that_another_has_taken_is_never_written)
{
    struct cluster g = start_with_secret("a,b");
    struct gateway *alice = seen_by("alice", g.a);
    write_random(in(g.a, "tmp/x"), 4 * MIB, 1);
    json_t *transfer = await_bytes(alice, submit_at(alice, "a:data/tmp/x", "b:data/tmp/x", MIB), 1);
    char *staged = text_trim(must("find %s -name '*.part'", g.b->data));
    assert_string_equal(ownership(staged), "alice:alice 600");
    cancel(alice, transfer);
    WAIT_FOR(!exists(staged));
    must("install -o bob -g bob -m 666 /dev/null %s", staged);
    await_end(alice, retry(alice, transfer), "failed");
    assert_int_equal(stat_of(staged).st_size, 0);
    assert_false(exists(in(g.b, "tmp/x")));
}

TEST(two_users_on_one_lane_each_stay_themselves)
{
    struct cluster g = start_with_secret("a,b");
    static const char *const names[] = {"alice", "carol"};
    json_t *transfers[2];
    make_small_files(in(g.a, "tmp/t"), 400, 3000);
    for (size_t i = 0; i < 2; i++)
        transfers[i] = submit_at(seen_by(names[i], g.a), "a:data/tmp/t",
                                 format("b:data/tmp/%s", names[i]), MIB);
    for (size_t i = 0; i < 2; i++) {
        await_end(g.a, transfers[i], "succeeded");
        assert_string_equal(must("find %s ! -user %s", in(g.b, "tmp/%s", names[i]), names[i]), "");
    }
    assert_int_equal(connected_count(g.a), 1);
}

TEST(anothers_transfers_do_not_exist_in_lists_events_keys_or_retries)
{
    struct cluster g = start_with_secret("a,b");
    struct gateway *alice = seen_by("alice", g.a), *bob = seen_by("bob", g.a);
    const char *events = follow_events(bob, NULL);
    write_random(in(g.a, "alice/secret-large"), 8 * MIB, 1);
    json_t *running = submit_at(alice, "a:data/alice/secret-large", "b:data/tmp/l", 64 * KIB);
    json_t *ended =
        cancel(alice, submit_at(alice, "a:data/alice/secret-large", "b:data/tmp/m", KIB));
    for (size_t i = 0; i < 2; i++) {
        const char *path = format("/v1/transfers/%s", text_of(i ? ended : running, "id"));
        expect(get(alice, "%s", path), 200);
        expect(get(bob, "%s", path), 404);
        expect(send_json(bob, "DELETE", path, " "), 404);
        expect(send_json(bob, "POST", format("%s/retry", path), " "), 404);
        expect(get(seen_by("bob", g.b), "/v1/cluster/nodes/a?route=%s", path), 404);
    }
    CHECK(has_state(refresh(alice, running), "running"), running);

    struct call keyed = {"POST", "/v1/transfers?wait=60", .headers = {"Idempotency-Key: same"}};
    keyed.body = "{\"source\":\"a:data/alice/plans\",\"destination\":\"b:data/alice/plans\"}";
    expect(http(alice, keyed), 200);
    expect_problem(http(bob, keyed), 403, "permission_denied", "");
    keyed.body = "{\"source\":\"a:data/bob/x\",\"destination\":\"b:data/bob/y\"}";
    const char *own = text_of(expect(http(bob, keyed), 200), "id");
    assert_string_equal(text_of(expect(http(bob, keyed), 200), "id"), own);
    assert_int_equal(count_of(expect(get(bob, "/v1/transfers"), 200), "transfers"), 1);
    assert_lacks(run_as(0, "bob", g.a, "transfers"), "alice");
    assert_int_equal(count_of(expect(get(g.a, "/v1/transfers"), 200), "transfers"), 4);
    WAIT_FOR(strstr(read_text(events), own));
    assert_lacks(read_text(events), "alice");

    json_t *for_bob = submit(g.a, "a:data/bob/x", "b:own/x", "'user':'bob','deadline':0.0001");
    WAIT_FOR(has_ended(refresh(bob, for_bob)));
    expect_problem(
        send_json(bob, "POST", format("/v1/transfers/%s/retry", text_of(for_bob, "id")), " "), 403,
        "forbidden", "administrator");
}

TEST(anothers_transfers_do_not_push_ones_own_out_of_the_history)
{
    struct cluster g = cluster_for_users("a");
    gateway_set(g.a, "history_limit", "2");
    cluster_start(g);
    write_text(in(g.a, "tmp/x"), "x");
    struct gateway *alice = seen_by("alice", g.a), *bob = seen_by("bob", g.a);
    copy(alice, "a:data/tmp/x", "a:data/alice/x", "");
    for (int i = 0; i < 4; i++)
        copy(bob, "a:data/tmp/x", "a:data/bob/x", "");
    assert_int_equal(count_of(expect(get(bob, "/v1/transfers"), 200), "transfers"), 2);
    assert_int_equal(count_of(expect(get(alice, "/v1/transfers"), 200), "transfers"), 1);
}

TEST(what_an_administrator_compared_for_a_user_is_not_listed_to_them)
{
    struct cluster g = start_with_secret("a");
    const char *id =
        text_of(copy(g.a, "a:own", "a:data/bob/got", "'user':'bob','dry_run':true"), "id");
    expect(get(g.a, "/v1/transfers/%s/changes", id), 200);
    expect_problem(get(seen_by("bob", g.a), "/v1/transfers/%s/changes", id), 403, "forbidden",
                   "administrator");
}
