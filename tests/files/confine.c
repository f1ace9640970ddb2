/* Paths stay inside their export, and inside it they lead where the kernel would lead. */
#include "storage/confine.h"

#include "tests/harness/harness.h"

#include <fcntl.h>
#include <sys/stat.h>

static struct root root;

static void close_root(void *arg)
{
    root_close(arg);
}

/* The export's name is the start of its neighbour's, to catch a comparison of prefixes. */
static void make_export(const char *commands)
{
    struct error err;
    char folder[PATH_MAX];
    write_text(format("%s/export-not/f", test_dir()), "outside");
    write_text(format("%s/export/a/b/f", test_dir()), "inside");
    assert_non_null(realpath(format("%s/export", test_dir()), folder));
    must("cd %s && %s", folder, commands);
    assert_true(root_open(&root, folder, &err));
    test_defer(close_root, &root);
}

/* The file's text, or the code of the refusal. */
static const char *read_through(const char *path)
{
    static char text[16];
    struct error err;
    int fd = root_open_path(&root, path, O_RDONLY, &err);
    if (fd < 0)
        return status_code(err.code);
    ssize_t length = read(fd, text, sizeof text - 1);
    text[length > 0 ? length : 0] = '\0';
    close(fd);
    return text;
}

TEST(cleaning_drops_noise_and_refuses_dot_dot)
{
    static const char *const cases[][2] = {
        {"", ""},     {"/./", ""},    {"//a/./b//", "a/b"}, {".../..a/a..", ".../..a/a.."},
        {"..", NULL}, {"a/..", NULL}, {"a/../a", NULL},     {"/../", NULL}};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *path = format("%s", cases[i][0]);
        assert_int_equal(path_clean(path, &err), cases[i][1] != NULL);
        if (cases[i][1])
            assert_string_equal(path, cases[i][1]);
        else
            assert_int_equal(err.code, STATUS_PATH_ESCAPES);
    }
    assert_true(path_clean(format("%0255d", 0), &err));
    assert_false(path_clean(format("%0256d", 0), &err));
}

TEST(links_are_followed_inside_and_refused_outside)
{
    static const char *const cases[][2] = {
        {"relative/f", "inside"},      {"absolute/b/f", "inside"},
        {"a/b/back/b/f", "inside"},    {"chain", "inside"},
        {"relative/../b/f", "inside"}, {"..", "path_escapes"},
        {"a/../../x", "path_escapes"}, {"up/export-not/f", "path_escapes"},
        {"near/f", "path_escapes"},    {"out-and-in/a/b/f", "path_escapes"},
        {"dotted/f", "path_escapes"},  {"top", "path_escapes"},
        {"loop", "invalid_request"},   {"dangling", "not_found"},
        {"a/b/f/g", "wrong_file_type"}};
    make_export("ln -s a/b relative && ln -s $PWD/a absolute && ln -s .. a/b/back && "
                "ln -s relative/f chain && ln -s .. up && ln -s $PWD-not near && "
                "ln -s ../export out-and-in && ln -s $PWD/../export-not dotted && ln -s / top && "
                "ln -s loop loop && ln -s nothing dangling");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (strcmp(read_through(cases[i][0]), cases[i][1]))
            FAIL("%s gives %s", cases[i][0], read_through(cases[i][0]));
}

TEST(parents_are_made_only_inside)
{
    struct place place;
    struct error err;
    make_export("ln -s ../export-not/new out && ln -s a/new in");
    assert_false(root_locate(&root, "out/x/f", MAKE_PARENTS, &place, &err));
    assert_false(exists(format("%s/export-not/new", test_dir())));
    assert_true(root_locate(&root, "in/x/f", MAKE_PARENTS, &place, &err));
    close(place.folder);
    assert_string_equal(place.path, "a/new/x/f");
    assert_true(exists(format("%s/a/new/x", root.folder)));
}

static char *random_path(uint64_t *seed)
{
    static const char *const names[] = {"a", "b", "f", "..", "..",
                                        ".", "0", "1", "2",  "export-not"};
    char *path = format("%s", names[next_random(seed) % COUNT_OF(names)]);
    for (uint64_t more = next_random(seed) % 4; more; more--)
        path = format("%s/%s", path, names[next_random(seed) % COUNT_OF(names)]);
    return path;
}

static void scatter_links(uint64_t *seed)
{
    static const char *const folders[] = {".", "a", "a/b"};
    for (int i = 0; i < 9; i++) {
        const char *link = format("%s/%d", folders[i / 3], i % 3), *target = random_path(seed);
        if (next_random(seed) % 4 == 0)
            target = format("%s/%s", root.folder, target);
        unlinkat(root.fd, link, 0);
        assert_int_equal(symlinkat(target, root.fd, link), 0);
    }
}

TEST(random_mazes_agree_with_the_kernel)
{
    uint64_t seed = 7;
    int reached = 0, refused = 0;
    make_export("true");
    for (int round = 0; round < 5000; round++) {
        if (round % 50 == 0)
            scatter_links(&seed);
        char real[PATH_MAX], *path = random_path(&seed);
        struct place place;
        struct error err;
        if (!realpath(format("%s/%s", root.folder, path), real))
            continue;
        bool found = root_locate(&root, path, FOLLOW_LAST, &place, &err);
        assert_int_equal(found, path_within(real, root.folder));
        if (found) {
            close(place.folder);
            assert_string_equal(real,
                                format("%s%s%s", root.folder, *place.path ? "/" : "", place.path));
        }
        reached += found;
        refused += !found;
    }
    assert_true(reached > 200 && refused > 200);
}

/* Reads `path` over and over while another process keeps swapping two names. */
static void race(const char *one, const char *other, const char *path)
{
    pid_t mover = fork();
    if (!mover) {
        alarm(60);
        while (!renameat2(root.fd, one, root.fd, other, RENAME_EXCHANGE))
            continue;
        _exit(1);
    }
    int inside = 0, refused = 0, outside = 0;
    for (double end = clock_now() + 30;
         (inside < 2000 || refused < 2000) && process_alive(mover) && clock_now() < end;) {
        for (int i = 0; i < 100; i++) {
            const char *text = read_through(path);
            inside += !strcmp(text, "inside");
            outside += !strcmp(text, "outside");
            refused += strcmp(text, "inside") != 0;
        }
    }
    kill(mover, SIGKILL);
    if (wait_exit(mover) == 1)
        test_skip("this file system cannot swap two names");
    assert_int_equal(outside, 0);
    assert_true(inside > 0 && refused > 0);
}

TEST(a_folder_swapped_for_a_link_in_mid_walk_leads_nowhere)
{
    make_export("ln -s ../../export-not a/link");
    race("a/b", "a/link", "a/b/f");
}

TEST(a_file_swapped_for_a_link_in_mid_walk_leads_nowhere)
{
    make_export("ln -s ../../../export-not/f a/b/link");
    race("a/b/f", "a/b/link", "a/b/f");
}

/* From the moved folder, the kernel's own ".." is outside. */
TEST(a_folder_moved_out_in_mid_walk_is_no_way_up)
{
    make_export("printf inside > a/f && ln -s ../f a/b/up && mkdir ../export-not/b");
    race("a/b", "../export-not/b", "a/b/up");
}
