/* What each form of an exclude matches, and which forms are refused. */
#include "storage/excludes.h"
#include "tests/copying/copying.h"

static bool matches(const char *glob, const char *path, bool is_folder)
{
    struct excludes excludes = {0};
    struct error err;
    if (!excludes_add(&excludes, glob, &err))
        FAIL("%s", err.detail);
    bool found = excludes_match(&excludes, path, is_folder);
    excludes_free(&excludes);
    return found;
}

TEST(each_form_matches_what_was_meant)
{
    static const struct {
        const char *glob, *matched, *unmatched;
    } cases[] = {
        {"./logs", "logs", "sub/logs"},
        {"/logs", "logs", "sub/logs"},
        {"logs", "sub/logs", "sub/logs2"},
        {"./a//b/./c", "a/b/c", "x/a/b/c"},
        {"./**/x", "x", "ax"},
        {"*.{a,b}", "sub/x.b", "x.c"},
        {"{a,b/{c,d}}", "b/d", "x/b/d"},
        {"{a,b}{1,2}", "b1", "ab"},
        {"x{,.bak}", "x", "x."},
        {"{a}", "{a}", "a"},
        {"\\{a,b}", "{a,b}", "a"},
        {"[{]a,b}", "{a,b}", "a"},
        {"{[,}],b}", ",", "["},
        {"*core*", "a.core.1", "cor"},
        {"a*[]x]y*z", "a]yz", "ayz"},
        {"*[[:digit:]]x", "a1x", "a]x"},
        {"a\\*b", "a*b", "axb"},
        {"a[b", "a[b", "ab"},
        {"\\!x", "!x", "x"},
        {"*a-run-of-over-sixteen-bytes*", "a-run-of-over-sixteen-bytes", "a-run-of-over-sixteen"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!matches(cases[i].glob, cases[i].matched, false) ||
            matches(cases[i].glob, cases[i].unmatched, false))
            FAIL("wrong for %s", cases[i].glob);
    assert_true(matches("./cache/", "cache", true) && !matches("./cache/", "cache", false));
    assert_true(matches("{a,b}/", "x/b", true) && !matches("{a/,b}", "a", false));
}

TEST(a_glob_that_cannot_do_what_was_meant_is_refused_with_the_reason)
{
    const char *const cases[][2] = {
        {"", "names nothing"},
        {"./", "names nothing"},
        {"{a,}", "names nothing"},
        {"../x", "'..'"},
        {"*.{a,b", "not closed"},
        {"run{1..3}", "range"},
        {"!keep", "negate"},
        {"x\\", "backslash"},
        {"{a,b,c}{a,b,c}{a,b,c}{a,b,c}{a,b,c}{a,b,c}", "256 alternatives"},
        {format("%05000d", 1), "longer"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        assert_false(exclude_check(cases[i][0], &err));
        assert_int_equal(err.code, STATUS_INVALID);
        assert_contains(err.detail, cases[i][1]);
    }
}

TEST(a_copy_leaves_out_a_dotted_path_and_each_alternative)
{
    static const char *const files[] = {"logs/1", "sub/logs/1", "x.a", "sub/x.b", "x.c"};
    struct cluster g = cluster_up("a,b");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_text(in(g.a, "tree/%s", files[i]), "x");
    copy(g.a, "a:data/tree", "b:data/tree", "'exclude':['./logs','*.{a,b}']");
    assert_string_equal(must("cd %s && find * -type f | sort", in(g.b, "tree")),
                        "sub/logs/1\nx.c\n");
}
