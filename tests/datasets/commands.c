/* sync, verify, rm and the hostlists of the other commands. */
#include "tests/cli/run.h"
#include "tests/datasets/support.h"

TEST(a_dataset_is_planned_mirrored_verified_gathered_and_removed)
{
    struct cluster g = cluster_up("a,n1,n2");
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    shell_in(g.a, "t", "echo 1 | tee x y z");
    assert_contains(psmgate(0, g.a, "cp -r a:data/t/x a:data/t/y a:data/t/z n1:data/t").out,
                    "Copied");
    shell_in(g.b, "t", "touch old");
    const char *plan = psmgate(0, g.a, "sync -n a:data/t 'n[1-2]:data/'").out;
    assert_contains(plan, "create   n2  x\n");
    assert_contains(plan, "delete   n1  old\n");
    assert_contains(plan, "Would copy 3 files (6 B) in all, to 1 of 2 nodes; 3 already there; "
                          "would delete 1 entry in all\n");
    assert_contains(psmgate(1, g.a, "verify a:data/t n1:data/t").out, "extra    n1  old\n");
    assert_contains(psmgate(1, g.a, "sync --max-delete 0 a:data/t n1:data/t").err, "max_delete");
    const char *id = text_of(parsed(psmgate(0, g.a, "sync --json a:data/t 'n[1-2]:data/t'")), "id");
    assert_string_equal(psmgate(0, g.a, "transfers --changes %s", id).out, "delete   n1  old\n");
    assert_contains(psmgate(0, g.a, "verify a:data/t 'n[1-2]:data/t'").out, "The same on 2 nodes");
    assert_contains(psmgate(0, g.a, "cp 'n[1-2]:data/t' 'a:data/{node}'").out,
                    "Copied 6 files (12 B) from 2 nodes");
    assert_contains(psmgate(0, g.a, "rm -r 'n[1-2]:data/t'").out, "Removed 8 entries from 2 nodes");
    psmgate(3, g.a, "rm n1:data/t");
    psmgate(0, g.a, "rm -rf 'n[1-2]:data/t'");
    assert_contains(psmgate(0, g.a, "transfers").out, "succeeded (remove)");
    assert_contains(psmgate(0, g.a, "transfers --passing --node n1").out, "DRIVER");

    shell_in(g.a, "w", "mkdir -p in/real; touch in/real/f; ln -s real in/link");
    const char *here = format("-C %s %s", in(g.a, "w/in"), pointing_at(g.a));
    exits(2, run_with(here, "rm -r .."));
    assert_contains(exits(1, run_with(here, "rm link/f")).err, "follows no symlink");
    exits(0, run_with(here, "rm -r ../in/link/"));
    assert_string_equal(shell_in(g.a, "w/in", "find . -mindepth 1"), "./real\n./real/f\n");
    psmgate(2, g.a, "sync a:data n1:data/keep/");

    const char *list = format("%s/list", test_dir());
    write_text(list, "\xef\xbb\xbf./x\r\n\r\n  y \r\nx\r\n");
    psmgate(0, g.a, "cp --files-from %s a:data/t n1:data/some", list);
    must("printf 'z\\0' >%s", list);
    assert_contains(psmgate(2, g.a, "cp --files-from - a:data/t n2:data/some <%s", list).err,
                    "--null");
    psmgate(0, g.a, "cp --files-from - --null a:data/t n2:data/some <%s", list);
    assert_string_equal(format("%s%s", paths_of(g.b), paths_of(g.c)),
                        "some some/x some/y some some/z ");
}

TEST(equal_answers_of_a_hostlist_are_folded_together)
{
    struct cluster g = cluster_new("a,n[08-11]");
    cluster_set(g, "transports", "none");
    gateway_set(g.nodes[3], "max_endpoints", "7");
    cluster_start(g);
    const char *out = psmgate(0, g.a, "config --node 'n[08-11]' max_endpoints").out;
    assert_contains(out, "---------------\nn[08-09,11] (3)\n---------------\n");
    assert_contains(out, "---------------\nn10\n---------------\n7\n");
    assert_contains(psmgate(0, g.a, "drain --node 'n[08-09]'").out,
                    "n[08-09] (2)\n---------------\nDrained");
    expect_problem(get(g.nodes[2], "/readyz"), 503, "draining", "psmgate drain --undo");
    assert_contains(read_text(format("%s/audit.log", g.nodes[2]->state)), "/v1/drain");
    psmgate(0, g.a, "drain --undo --node 'n[08-09]'");
    assert_contains(psmgate(0, g.a, "reload --node n08,n11").out, "n[08,11] (2)");
    assert_contains(psmgate(0, g.a, "ls 'n[08-09]:data'").out, "n[08-09] (2)");
    assert_contains(psmgate(0, g.a, "ls n08:").out, "FREE");
    CHECK(int_of(expect(get(g.a, "/v1/files"), 200), "exports.0.bytes_free") > 0, json_null());
    expect_problem(send_json(g.a, "POST", "/v1/cluster/nodes/n08?route=/v1/transfers", " "), 400,
                   "invalid_request", "no other change");

    gateway_stop(g.nodes[4]);
    assert_contains(psmgate(3, g.a, "check --timeout 30 --node 'n[09-11]'").out, "n[09-10] (2)");
    json_t *all = parsed(psmgate(1, g.a, "doctor --json --node 'n[10-11]'"));
    assert_non_null(at(all, "nodes.0.reply.checks"));
    assert_string_equal(text_of(all, "nodes.1.reply.error.code"), "peer_unreachable");
}
