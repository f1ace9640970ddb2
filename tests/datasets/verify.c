/* Verifies; and the copy's own options for a dataset that lives: lists, `newer`, growing logs. */
#include "tests/datasets/support.h"

#include <fcntl.h>

static void flip_one_bit(const char *path, off_t offset)
{
    struct stat before = stat_of(path);
    int fd = open(path, O_RDWR);
    char byte;
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= 4;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
    set_mtime(path, before.st_mtim.tv_sec, before.st_mtim.tv_nsec);
}

TEST(one_flipped_bit_on_one_of_16_nodes_is_found_and_named)
{
    struct cluster g = cluster_up("a,n[01-16]");
    write_random(in(g.a, "t/large"), MIB + 5, 1);
    write_random(in(g.a, "t/small"), 100, 2);
    for (size_t i = 1; i < g.count; i++)
        must("cp -a %s %s", in(g.a, "t"), g.nodes[i]->data);
    flip_one_bit(in(g.nodes[11], "t/large"), MIB);
    json_t *failed =
        await_failure(g.a, submit(g.a, "a:data/t", "n[01-16]:data/t", "'kind':'verify'"), "differs",
                      "1 path differs");
    assert_string_equal(changes_of(g.a, failed, 10), "differs n11 large\n");
    for (size_t i = 0; i < 16; i++)
        assert_true(has_state(json_array_get(at(failed, "destinations"), i),
                              i == 10 ? "failed" : "succeeded"));
    CHECK(int_of(failed, "bytes_sent") == 0, failed);
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
}

TEST(each_kind_of_difference_is_named_and_nothing_is_written)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.b, "export", "fixed=%s:ro", g.b->data);
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    make_mixed_tree(in(g.a, "t/mixed"), 2 * MIB, 1);
    shell_in(g.a, "t",
             "mkdir folder lost linked; echo abc | tee content mode type lost/f linked/f; "
             "ln -s x link");
    copy(g.a, "a:data/t", "b:data/t", "");
    json_t *same = copy(g.a, "a:data/t", "b:fixed/t", "'kind':'verify'");
    CHECK(int_of(same, "files_done") == int_of(same, "files_total") && !int_of(same, "changes"),
          same);

    flip_one_bit(in(g.b, "t/content"), 1);
    shell_in(g.b, "t",
             "chmod 600 mode; chmod 700 folder; rm -r type lost; mkdir type; ln -sfn y link; "
             "mv linked ../moved; ln -s ../moved linked; touch extra x.tmp");
    const char *state = "find . -printf '%p %i %C@\\n' | sort | md5sum";
    const char *before = shell_in(g.b, ".", state);
    json_t *failed = await_end(
        g.a, submit(g.a, "a:data/t", "b:fixed/t", "'kind':'verify','exclude':['*.tmp']"), "failed");
    const char *found = "differs b content\ndiffers b folder\ndiffers b link\ndiffers b linked\n"
                        "differs b mode\ndiffers b type\nextra b extra\nmissing b linked/f\n"
                        "missing b lost\nmissing b lost/f\n";
    assert_string_equal(changes_of(g.a, failed, 4), found);
    assert_int_equal(int_of(failed, "differences"), 10);
    assert_string_equal(changes_of(g.a, await_end(g.a, retry(g.a, failed), "failed"), 100), found);
    assert_string_equal(shell_in(g.b, ".", state), before);

    failed =
        await_end(g.a, submit(g.a, "a:data/t/mode", "b:data/no/x", "'kind':'verify'"), "failed");
    assert_string_equal(changes_of(g.a, failed, 10), "missing b .\n");
}

TEST(a_list_copies_just_its_paths_across_a_restart)
{
    struct cluster g = cluster_new("a,b,c");
    gateway_allow(g.c, WARN_TRANSFER_FAILED);
    gateway_start(g.a);
    gateway_start(g.c);
    shell_in(g.a, "t",
             "mkdir -p x/y x-z whole/sub other; chmod 750 x; ln -s other link; "
             "touch x/y/f x/y/no x/g x-z/h whole/sub/i other/j top");
    json_t *transfer = submit(g.c, "a:data/t", "b:data/t",
                              "'files':['x/y/f','./x//g','','x-z/h','whole','whole/sub/i','x/g']");
    assert_int_equal(int_of(transfer, "files_listed"), 4);
    gateway_stop(g.c);
    gateway_start(g.c);
    gateway_start(g.b);
    await_end(g.c, transfer, "succeeded");
    assert_string_equal(paths_of(g.b),
                        "t t/whole t/whole/sub t/whole/sub/i t/x t/x-z t/x-z/h t/x/g "
                        "t/x/y t/x/y/f ");
    assert_int_equal(stat_of(in(g.b, "t/x")).st_mode & 0777, 0750);

    json_t *failed = await_end(
        g.c, submit(g.c, "a:data/t", "b:data/u", "'files':['link/j','absent','top']"), "failed");
    assert_int_equal(int_of(failed, "files_failed"), 2);
    write_text(in(g.a, "t/absent"), "now");
    await_end(g.c, retry(g.c, failed), "failed");
    assert_string_equal(shell_in(g.b, "u", "ls"), "absent\ntop\n");
}

TEST(a_list_may_have_100000_paths_and_a_plan_says_when_it_is_cut)
{
    struct cluster g = cluster_up("a,b");
    const char *list = format("%s/list", test_dir());
    shell_in(g.a, "t", "touch a-rather-long-name-000007 a-rather-long-name-099999");
    must("seq -f a-rather-long-name-%%06g 0 99999 >%s", list);
    const char *command =
        format("PSMGATE_URL=%s PSMGATE_TOKEN=%s " PSMGATE " cp -q --exclude "
               "'*[0-68]' --exclude '*[0-8][9]' --exclude '*[1-9]7' --files-from %s "
               "a:data/t b:data/t",
               g.a->url, g.a->token, list);
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    assert_contains(shell("%s", command).text, "1998 failed");
    assert_string_equal(shell_in(g.b, "t", "ls | wc -l"), "2\n");
    assert_contains(shell("echo more >>%s; %s", list, command).text, "at most 100000 paths");

    mount_tmpfs(in(g.b, "many"), "");
    gateway_stop(g.b);
    gateway_start(g.b);
    shell_in(g.b, "many/t", "seq 100002 | xargs touch");
    json_t *plan = await_end(
        g.a, expect(post_remove(g.a, "b:data/many/t", "'recursive':true,'dry_run':true"), 202),
        "succeeded");
    CHECK(int_of(plan, "deleted") == 100003 && int_of(plan, "changes") == 100000, plan);
    assert_true(json_is_true(
        at(expect(get(g.a, "/v1/transfers/%s/changes?limit=1", text_of(plan, "id")), 200), "cut")));
}

TEST(newer_leaves_a_later_file_alone)
{
    struct cluster g = cluster_up("a,b");
    shell_in(g.a, "t", "echo source | tee older newer same absent; touch -d @2000 *");
    shell_in(g.b, "t",
             "echo theirs | tee older newer same; touch -d @1000 older; "
             "touch -d @2000 same; touch -d @3000 newer");
    json_t *done = copy(g.a, "a:data/t", "b:data/t", "'existing':'newer'");
    assert_string_equal(shell_in(g.b, "t", "cat older newer same absent"),
                        "source\ntheirs\ntheirs\nsource\n");
    CHECK(int_of(done, "files_skipped") == 2 && int_of(done, "bytes_skipped") == 14, done);
    assert_true(number_of(copy(g.a, "a:data/t", "b:data/t", "'existing':'newer'"),
                          "bytes_per_second") == 0);
}

TEST(a_log_that_grows_arrives_as_it_was_and_one_that_is_also_rewritten_is_sent_again)
{
    struct cluster g = cluster_up("a,b,c");
    const char *log = in(g.a, "t/log"), *out = format("%s/out", test_dir());
    write_random(log, 2 * MIB, 1);
    write_text(in(g.a, "t/short"), "");
    pid_t writer = background(out,
                              "bash -c 'while :; do echo $((i++)) >>%s; echo $i >>%s; "
                              "read -t 0.001 <> <(:); done'",
                              log, in(g.a, "t/short"));
    WAIT_FOR(stat_of(log).st_size > 2 * MIB);
    json_t *done = copy(g.a, "a:data/t", "b,c:data/t", "'rate_limit':8000000");
    assert_string_equal(text_of(done, "warnings.0.code"), "source_grew");
    for (size_t i = 1; i < g.count; i++) {
        off_t size = stat_of(in(g.nodes[i], "t/log")).st_size;
        assert_true(size > 2 * MIB && size < stat_of(log).st_size);
        must("cmp -n %jd %s %s", (intmax_t)size, log, in(g.nodes[i], "t/log"));
        assert_true(text_starts(read_text(in(g.nodes[i], "t/short")), "1\n"));
    }
    kill(writer, SIGKILL);
    wait_exit(writer);

    off_t size = stat_of(log).st_size;
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/t/log", "b:data/mixed", MIB), 1);
    write_extent(log, size, 1, 2);
    write_extent(log, 0, 64, 3);
    await_end(g.a, transfer, "succeeded");
    assert_same_file(log, in(g.b, "mixed"));
}
