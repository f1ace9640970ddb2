/* With `dereference` false, neither end follows a link that the transfer names. */
#include "../cli/run.h"
#include "tests/copying/copying.h"

#define AS_LINK "'dereference':false"

static struct cluster with_releases(const char *hostlist)
{
    struct cluster g = cluster_new(hostlist);
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    write_text(in(g.a, "v2/x"), "second");
    write_random(in(g.a, "v2/large"), MIB, 1);
    write_text(in(g.b, "v1/x"), "first");
    must("ln -s v2 %s && ln -s v1 %s", in(g.a, "current"), in(g.b, "current"));
    return g;
}

static void assert_first_release_untouched(struct cluster g)
{
    assert_string_equal(must("cd %s && ls -A && cat x", in(g.b, "v1")), "x\nfirst");
}

TEST(a_link_is_copied_itself_and_replaces_a_link)
{
    struct cluster g = with_releases("a,b,c");
    copy(g.a, "a:data/current", "b,c:data/current", AS_LINK);
    assert_string_equal(must("readlink %s %s", in(g.b, "current"), in(g.c, "current")), "v2\nv2\n");
    assert_first_release_untouched(g);
}

TEST(a_file_replaces_a_link_and_a_folder_does_not_go_through_one)
{
    struct cluster g = with_releases("a,b");
    await_failure(g.a, submit(g.a, "a:data/v2", "b:data/current", AS_LINK ",'dry_run':true"),
                  "wrong_file_type", "symlink");
    await_failure(g.a, submit(g.a, "a:data/v2", "b:data/current", AS_LINK), "wrong_file_type",
                  "symlink");
    copy(g.a, "a:data/current/large", "b:data/current", AS_LINK);
    assert_same_file(in(g.a, "v2/large"), in(g.b, "current"));
    assert_first_release_untouched(g);
}

TEST(cp_warns_of_links_to_different_places_and_can_copy_the_link)
{
    struct cluster g = with_releases("a,b");
    assert_contains(psmgate(0, g.a, "cp --dry-run --quiet a:data/current b:data/current").err,
                    "--no-dereference");
    assert_lacks(psmgate(0, g.a, "cp --no-dereference a:data/current b:data/current").err,
                 "warning");
    assert_string_equal(must("readlink %s", in(g.b, "current")), "v2\n");
    assert_first_release_untouched(g);
}
