/* Paths as people type them. */
#include "tests/cli/run.h"
#include "tests/copying/copying.h"

static struct result run_in(const char *folder, const struct gateway *gateway, const char *words)
{
    return run_with(format("-C %s %s", folder, pointing_at(gateway)), words);
}

TEST(an_absolute_path_finds_its_export_on_each_node)
{
    struct cluster g = cluster_new("a,b");
    must("mkdir %s; ln -s data %s/alias", in(g.b, "inner"), g.b->dir);
    gateway_set(g.b, "export", "inner=%s/alias/inner:ro", g.b->dir);
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    copy(g.b, format("a:%s", in(g.a, "x")), format("b:%s/", g.b->data), "");
    assert_string_equal(read_text(in(g.b, "x")), "x");
    expect_problem(post_transfer(g.a, "a:data/x", format("b:%s/alias/inner/y", g.b->dir), ""), 403,
                   "read_only_export", "inner");
    expect_problem(post_transfer(g.a, "a:data/x", format("b:%s2/x", g.b->data), ""), 404,
                   "unknown_export", format("those are %s (data)", g.b->data));
    expect_problem(post_transfer(g.a, format("a:%s/../token", g.a->data), "b:data/t", ""), 403,
                   "path_escapes", "..");
    assert_contains(psmgate(0, g.a, "ls b:%s", g.b->data).out, "inner/");
    assert_contains(psmgate(0, g.a, "ls b:/data").out, "inner/");
}

TEST(a_path_with_no_node_is_local)
{
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "work/run:1/f"), "f");
    write_text(in(g.b, "g"), "g");
    const char *work = in(g.a, "work");
    exits(0, run_in(work, g.a, "cp ./run:1 b:data/"));
    exits(0, run_in(work, g.a, "cp . b:data/all"));
    exits(0, run_in(work, g.a, "cp b:data/g ."));
    exits(0, run_in(work, g.a, "cp b:data/g ../new/deep/h"));
    assert_string_equal(must("cat %s %s %s %s", in(g.b, "run:1/f"), in(g.b, "all/run:1/f"),
                             in(g.a, "work/g"), in(g.a, "new/deep/h")),
                        "ffgg");
    assert_contains(exits(0, run_in(work, g.a, "ls .")).out, "run:1/");
    assert_contains(exits(0, run_in(work, g.a, "ls data")).out, "work/");
    assert_contains(exits(3, run_in("/", g.a, "cp etc/passwd b:data/")).err, "(data)");
}
