/* The faulty file system itself: the other tests mean nothing unless it does what it is told. */
#include "tests/faultyfs/faultyfs.h"

TEST(it_has_the_quirks_and_faults_that_it_is_given)
{
    char *folder = format("%s/mount", test_dir()), *file = format("%s/file", folder);
    struct faulty *fs = faulty_mount(
        folder, (struct quirks){.whole_seconds = true, .no_flock = true, .sizes_read_zero = true});
    write_text(file, "content");
    assert_string_equal(read_text(format("%s/file", fs->backing)), "content");
    assert_string_equal(read_text(file), "content");
    assert_int_equal(stat_of(file).st_size, 0);
    assert_int_equal(stat_of(file).st_ctim.tv_nsec, 0);
    assert_contains(shell("flock %s true", file).text, "not implemented");

    faulty_add(fs, (struct fault){.calls = ON_SYNC, .glob = "/file", .times = 1, .error = EIO});
    assert_contains(shell("sync %s", file).text, "Input/output error");
    must("sync %s", file);
}

TEST(a_hang_lasts_until_it_is_lifted_or_the_caller_is_killed)
{
    char *folder = format("%s/mount", test_dir()), *log = format("%s/output", test_dir());
    struct faulty *fs = faulty_mount(folder, (struct quirks){0});
    write_text(format("%s/file", fs->backing), "content");
    struct fault *hang = faulty_hang(fs);
    pid_t killed = background(log, "cat %s/file", folder);
    WAIT_FOR(hang->waiting == 1);
    kill(killed, SIGKILL);
    assert_int_equal(wait_exit(killed), 128 + SIGKILL);

    pid_t patient = background(log, "cat %s/file", folder);
    WAIT_FOR(hang->hits == 2);
    hang->lifted = true;
    assert_int_equal(wait_exit(patient), 0);
    assert_string_equal(read_text(log), "content");
}
