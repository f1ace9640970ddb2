/* What the name of a source or a destination means: a last slash, and a symlink. */
#include "tests/copying/copying.h"

TEST(a_file_sent_to_a_name_with_a_last_slash_goes_into_that_folder)
{
    struct cluster g = cluster_up("a,b,c");
    write_text(in(g.a, "from/f"), "new");
    write_text(in(g.b, "folder/other"), "other");
    write_text(in(g.b, "file"), "old");
    copy(g.a, "a:data/from/f", "b:data/folder/", "");
    copy(g.a, "a:data/from/f", "b:data/", "");
    copy(g.a, "a:data/from/f", "a,b,c:data/made/", "");
    assert_string_equal(must("cd %s && cat folder/f f made/f", g.b->data), "newnewnew");
    assert_string_equal(read_text(in(g.c, "made/f")), "new");
    expect_problem(post_transfer(g.a, "a:data/from/f", "b:data/file/", ""), 409, "wrong_file_type",
                   "file");
    assert_string_equal(read_text(in(g.b, "file")), "old");

    copy(g.a, "a:data/from", "b:data/tree/", "");
    assert_same_tree(in(g.a, "from"), in(g.b, "tree"));
}

TEST(a_last_slash_keeps_its_meaning_across_a_restart)
{
    struct cluster g = cluster_new("a,b");
    gateway_start(g.a);
    write_text(in(g.a, "f"), "new");
    json_t *transfer = submit(g.a, "a:data/f", "b:data/x/", "");
    gateway_stop(g.a);
    cluster_start(g);
    await_end(g.a, transfer, "succeeded");
    assert_string_equal(read_text(in(g.b, "x/f")), "new");
}

TEST(links_to_different_places_at_both_ends_are_warned_of)
{
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "app/v2/f"), "two");
    write_text(in(g.b, "app/v1/f"), "one");
    must("ln -s v2 %s; ln -s v1 %s", in(g.a, "app/current"), in(g.b, "app/current"));
    json_t *done = copy(g.a, "a:data/app/current", "b:data/app/current", "'dry_run':true");
    assert_string_equal(text_of(done, "warnings.0.code"), "links_differ");
    assert_contains(text_of(done, "warnings.0.detail"), "'v2' goes into 'v1' on b");
    assert_int_equal(int_of(done, "warnings.0.count"), 1);

    must("mkdir %s; ln -sfn %s %s", in(g.b, "app/v2"), in(g.b, "app/v2"), in(g.b, "app/current"));
    done = copy(g.a, "a:data/app/current", "b:data/app/current", "");
    assert_int_equal(count_of(done, "warnings"), 0);
    assert_string_equal(must("cd %s && cat v1/f v2/f", in(g.b, "app")), "onetwo");
}
