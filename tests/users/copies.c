/* Copies that are made as the caller. */
#include "tests/users/support.h"

static void assert_all_owned(const char *folder, const char *user)
{
    assert_string_equal(must("find %s ! -user %s", folder, user), "");
}

TEST(a_user_broadcasts_a_tree_with_no_token_and_owns_every_copy)
{
    struct cluster g = cluster_for_users("a,b,c");
    for (size_t i = 0; i < g.count; i++) /* as Lustre, which refuses the gateway's own uid */
        must("chmod 750 %s; chgrp project %s", g.nodes[i]->data, g.nodes[i]->data);
    cluster_start(g);
    make_mixed_tree(in(g.a, "alice/tree"), 3 * MIB, 1);
    give_to("alice", in(g.a, "alice"));
    const char *json =
        run_as(0, "alice", g.a, "cp --json %s b,c:data/alice/", in(g.a, "alice/tree"));
    assert_contains(json, "\"chain\"");
    for (size_t i = 1; i < g.count; i++) {
        assert_same_tree(in(g.a, "alice/tree"), in(g.nodes[i], "alice/tree"));
        assert_all_owned(in(g.nodes[i], "alice"), "alice");
        assert_contains(read_text(format("%s/audit.log", g.nodes[i]->state)), "\"user\":\"alice\"");
    }
    assert_contains(read_text(format("%s/audit.log", g.a->state)), "\"user\":\"alice\"");
    assert_string_equal(text_of(expect(get(g.a, "/v1/transfers"), 200), "transfers.0.user"),
                        "alice");
    assert_string_equal(text_of(expect(get(g.b, "/v1/health"), 200), "status"), "ok");
}

TEST(a_restart_resumes_and_a_cancel_clears_up_as_the_user)
{
    struct cluster g = cluster_for_users("a,b");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    write_random(in(g.a, "bob/x"), 6 * MIB, 1);
    give_to("bob", in(g.a, "bob"));
    struct gateway *bob = seen_by("bob", g.a);
    json_t *resumed = submit_at(bob, "a:data/bob/x", "b:data/bob/x", 3 * MIB);
    json_t *cancelled = submit_at(bob, "a:data/bob/x", "b:data/bob/y", MIB / 2);
    await_bytes(bob, resumed, 1);
    await_bytes(bob, cancelled, 1);
    gateway_kill(g.a);
    gateway_kill(g.b);
    cluster_start(g);
    cancel(bob, cancelled);
    await_end(bob, resumed, "succeeded");
    assert_same_file(in(g.a, "bob/x"), in(g.b, "bob/x"));
    WAIT_FOR(!strcmp(must("ls -A %s", in(g.b, "bob")), "x\n"));
    assert_all_owned(in(g.b, "bob"), "bob");
}

TEST(a_cancel_clears_up_in_a_folder_that_is_also_a_user_export)
{
    struct cluster g = cluster_for_users("a,b");
    gateway_set(g.b, "export", "plain=%s", g.b->data);
    cluster_start(g);
    write_random(format("%s/own/x", g.a->dir), 6 * MIB, 1);
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:own/x", "b:plain/tmp/x", MIB), 1);
    cancel(g.a, transfer);
    WAIT_FOR(!*must("ls -A %s", in(g.b, "tmp")));
}

TEST(even_a_small_upload_counts_in_its_users_share_of_the_connections)
{
    struct cluster g = cluster_for_users("a");
    gateway_set(g.a, "max_connections", "32");
    cluster_start(g);
    struct gateway *alice = seen_by("alice", g.a), *bob = seen_by("bob", g.a);
    for (int i = 0; i < 32 / 8; i++) {
        char *stream = format("%s/stream%d", test_dir(), i);
        background(stream, "curl -sN -H 'Authorization: Bearer %s' %s/v1/events", alice->token,
                   g.a->url);
        WAIT_FOR(*read_text(stream));
    }
    struct call upload = {"PUT", "/v1/files/data/project/f", .body = "small"};
    expect_problem(http(alice, upload), 503, "busy", "one user's share");
    expect(http(bob, upload), 201);
}

TEST(files_go_up_and_down_and_are_listed_as_the_user)
{
    struct cluster g = cluster_for_users("a,b");
    cluster_start(g);
    struct gateway *alice = seen_by("alice", g.a), *bob = seen_by("bob", g.a);
    expect(http(alice, (struct call){"PUT", "/v1/files/data/project/new/f", .body = "ours"}), 201);
    assert_string_equal(ownership(in(g.a, "project/new/f")), "alice:project 644");
    assert_string_equal(get(bob, "/v1/files/data/project/new/f").body, "ours");
    assert_string_equal(get(g.a, "/v1/files/data/project/new/f?user=bob").body, "ours");
    assert_contains(run_as(0, "bob", g.b, "ls a:data/project/new"), " f\n");
    assert_lacks(run_as(0, "bob", g.b, "ls a:"), "own");
    assert_string_equal(must("ls %s/uploads-v1", g.a->state), "");
}

TEST(an_administrator_acts_for_a_user_but_never_as_the_gateway_or_root)
{
    struct cluster g = cluster_for_users("a,b");
    cluster_start(g);
    write_text(format("%s/own/x", g.a->dir), "x");
    json_t *done = copy(g.a, "a:own/x", "b:data/carol/x", "'user':'carol','priority':9");
    assert_string_equal(text_of(done, "user"), "carol");
    assert_string_equal(ownership(in(g.b, "carol/x")), "carol:carol 644");
    CHECK(json_is_null(at(copy(g.a, "a:own/x", "b:own/x", ""), "user")), done);

    static const char *const rows[][2] = {{"", "only as a user"},
                                          {"'user':'root'", "root_squash"},
                                          {"'user':'service'", "min_uid"},
                                          {"'user':'dave'", "knows no user"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_problem(post_transfer(g.a, "a:own/x", "b:data/tmp/x", rows[i][0]), 403, "forbidden",
                       rows[i][1]);
    expect_problem(get(g.a, "/v1/files/data/tmp"), 403, "forbidden", "only as a user");
    expect_problem(post_transfer(g.a, "a:own/x", "b:data/tmp/x", "'user':'a\\nb'"), 400,
                   "invalid_request", "user");
    assert_contains(run_as(4, "root", g.a, "cp a:own/x b:data/tmp/x"), "root_squash");
    assert_contains(run_as(4, "service", g.a, "ls a:data"), "min_uid");
    run_as(0, "root", g.a, "cp a:own/x b:own/y");
    assert_false(exists(in(g.b, "tmp/x")));
}

TEST(groups_and_acls_are_kept_and_what_cannot_be_is_reported)
{
    struct cluster g = cluster_for_users("a,b");
    cluster_start(g);
    write_text(in(g.a, "alice/t/sub/small"), "x");
    write_random(in(g.a, "alice/t/large"), MIB, 1);
    write_text(in(g.a, "alice/t/foreign"), "x");
    must("cd %s && ln -s large link && chown -hR alice:project . && chgrp carol foreign && "
         "chmod 600 large && setfacl -m u:carol:rw large sub/small && setfacl -d -m g:project:rwx "
         "sub",
         in(g.a, "alice/t"));
    const char *list = "find . ! -name foreign | sort | xargs getfacl -P; stat -c %G link";
    struct gateway *alice = seen_by("alice", g.a);
    const char *options = "'preserve':['group','ACL','owner'],'existing':'update'";
    for (int round = 0; round < 2; round++) {
        json_t *done = copy(alice, "a:data/alice/t", "b:data/alice/t", options);
        assert_string_equal(must("cd %s; %s", in(g.b, "alice/t"), list),
                            must("cd %s; %s", in(g.a, "alice/t"), list));
        CHECK(count_of(done, "warnings") == 1 && int_of(done, "warnings.0.count") == 1, done);
        assert_string_equal(text_of(done, "warnings.0.code"), "group_lost");
        CHECK(!round || int_of(done, "bytes_sent") == 0, done);
        must("setfacl -x u:carol -m u:bob:rw %s", in(g.a, "alice/t/large"));
    }
    expect_problem(post_transfer(alice, "a:data/alice/t", "b:data/alice/t", "'preserve':['all']"),
                   400, "invalid_request", "preserve");
}

TEST(root_keeps_owners_where_it_is_not_squashed_and_users_gain_nothing_from_it)
{
    struct cluster g = cluster_for_users("a,b");
    for (size_t i = 0; i < g.count; i++) {
        g.nodes[i]->prefix = "";
        must("chown root %s/token %s/cluster.key", g.nodes[i]->dir, test_dir());
    }
    cluster_set(g, "root_squash", "no");
    cluster_start(g);
    write_text(in(g.a, "bob/x"), "x");
    give_to("bob", in(g.a, "bob"));
    run_as(0, "root", g.a, "cp --preserve owner,group a:data/bob b:data/tmp/saved");
    assert_string_equal(ownership(in(g.b, "tmp/saved/x")), "bob:bob 644");
    assert_contains(run_as(4, "alice", g.a, "cp a:data/bob/x b:data/alice/x"), "ermission denied");
}

TEST(user_exports_need_privilege_and_a_name_that_exists)
{
    struct cluster g = cluster_for_users("a");
    gateway_set(g.a, "user_exports", "data, dtaa");
    assert_contains(gateway_refuses(g.a), "no export named 'dtaa'");
    gateway_set(g.a, "user_exports", "data");
    g.a->prefix = format("setpriv --reuid %d --regid %d --clear-groups", GATEWAY, GATEWAY);
    assert_contains(gateway_refuses(g.a), "CAP_SETUID");
}

TEST(one_users_flood_neither_fills_the_queue_nor_holds_another_up)
{
    struct cluster g = cluster_for_users("a,b");
    gateway_set(g.a, "max_running_transfers", "2");
    gateway_set(g.a, "max_queued_transfers", "40");
    cluster_start(g);
    write_random(in(g.a, "tmp/x"), 8 * MIB, 1);
    write_text(in(g.a, "tmp/tree/f"), "f");
    struct gateway *alice = seen_by("alice", g.a), *bob = seen_by("bob", g.a);
    for (int i = 0; i < 20; i++)
        submit_at(alice, "a:data/tmp/x", format("b:data/tmp/%d", i), 64 * KIB);
    expect_problem(post_transfer(alice, "a:data/tmp/x", "b:data/tmp/y", ""), 429, "limit_reached",
                   "your share");
    expect_problem(post_transfer(bob, "a:data/tmp/x", "b:data/bob/x", "'priority':1"), 403,
                   "forbidden", "priority");
    copy(bob, "a:data/tmp/x", "b:data/bob/x", "");
    copy(bob, "a:data/tmp/tree", "b:data/tmp", ""); /* the folder that alice's go into */
    assert_int_equal(count_of(expect(get(alice, "/v1/transfers?state=queued"), 200), "transfers"),
                     18);
}
