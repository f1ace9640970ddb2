/* Making and comparing files and trees. */
#include "base/file.h"
#include "tests/copying/copying.h"

#include <fcntl.h>
#include <sys/param.h>

struct stat stat_of(const char *path)
{
    struct stat info;
    if (lstat(path, &info))
        FAIL("cannot stat %s: %m", path);
    return info;
}

void set_mtime(const char *path, time_t seconds, long nanoseconds)
{
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {seconds, nanoseconds}};
    assert_int_equal(utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW), 0);
}

void write_extent(const char *path, off_t offset, size_t size, uint64_t seed)
{
    static uint64_t block[8192];
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    for (size_t done = 0; done < size; done += sizeof block) {
        for (size_t i = 0; i < COUNT_OF(block); i++)
            block[i] = next_random(&seed);
        assert_true(write_at(fd, block, MIN(size - done, sizeof block), offset + (off_t)done));
    }
    close(fd);
}

void make_small_files(const char *folder, int count, size_t size)
{
    for (int i = 0; i < count; i++)
        write_random(format("%s/%d/%d", folder, i / 100, i), size, (uint64_t)i);
}

void make_mixed_tree(const char *folder, size_t large, uint64_t seed)
{
    for (int i = 0; i < 48; i++) {
        const char *path = format("%s/d%d/e%d/f%d", folder, i % 4, i % 3, i);
        size_t size = next_random(&seed) % (i % 8 ? 8 * KIB : 300 * KIB);
        write_random(path, size, seed);
        set_mtime(path, 1500000000 + i, (long)(next_random(&seed) % 1000000000));
    }
    write_random(format("%s/large", folder), large, seed);
    write_extent(format("%s/sparse", folder), MIB + 17, 100 * KIB, seed);
    write_text(format("%s/nothing", folder), "");
    write_text(format("%s/locked/inside", folder), "in a read-only folder");
    must("cd '%s' && truncate -s 3M sparse && mkdir -p empty/emptier && ln -s d0/e0/f0 link && "
         "ln -s absent dangling && ln d1/e1/f1 twin && ln d0/e2/f8 d3/twin && "
         "chmod 600 d0/e0/f0 && chmod 751 d2/e2/f2 && chmod 444 locked/inside && chmod 555 locked",
         folder);
}

/* Compares the two wherever `one` has data. */
static bool data_matches(int one, int other)
{
    static char first[1 << 18], second[1 << 18];
    for (off_t offset = 0; (offset = lseek(one, offset, SEEK_DATA)) >= 0;) {
        ssize_t count = read_at(one, first, sizeof first, offset);
        if (count <= 0 || read_at(other, second, sizeof second, offset) != count ||
            memcmp(first, second, (size_t)count))
            return false;
        offset += count;
    }
    return true;
}

void assert_same_file(const char *source, const char *copied)
{
    struct stat wanted = stat_of(source), got = stat_of(copied);
    if (got.st_size != wanted.st_size || got.st_mode != wanted.st_mode ||
        got.st_mtim.tv_sec != wanted.st_mtim.tv_sec ||
        got.st_mtim.tv_nsec != wanted.st_mtim.tv_nsec)
        FAIL("the copy differs:\n%s", shell("ls -ld --full-time '%s' '%s'", source, copied).text);
    int one = open(source, O_RDONLY | O_CLOEXEC), other = open(copied, O_RDONLY | O_CLOEXEC);
    bool same = one >= 0 && other >= 0 && data_matches(one, other) && data_matches(other, one);
    close_fd(&one);
    close_fd(&other);
    if (!same)
        FAIL("the content of %s is not that of %s", copied, source);
}

void assert_same_tree(const char *source, const char *copied)
{
    const char *differences =
        must("rsync -nrlptHci --modify-window=-1 --delete '%s/' '%s/'", source, copied);
    if (*differences)
        FAIL("%s differs from %s:\n%.3000s", copied, source, differences);
}

char *staged_files(const struct gateway *gateway)
{
    return shell("find '%s' -name '.psmgate-*.part' 2>/dev/null", gateway->data).text;
}

void copy_threshold_sizes(struct cluster cluster, const char *transport)
{
    /* Injection, an active message, eager sending, small files, chunks, a stripe. */
    static const int64_t thresholds[] = {1, 64, 8128, 16000, 64 * KIB, 256 * KIB, MIB, 8 * MIB};
    json_t *transfers[COUNT_OF(thresholds) * 3];
    for (size_t i = 0; i < COUNT_OF(transfers); i++) {
        write_random(in(cluster.a, "sizes/%zu", i), (size_t)thresholds[i / 3] + i % 3 - 1, i);
        transfers[i] =
            submit(cluster.a, format("a:data/sizes/%zu", i), format("b:data/%zu", i), "");
    }
    for (size_t i = 0; i < COUNT_OF(transfers); i++) {
        json_t *done = await_end(cluster.a, transfers[i], "succeeded");
        int64_t size = stat_of(in(cluster.a, "sizes/%zu", i)).st_size;
        assert_same_file(in(cluster.a, "sizes/%zu", i), in(cluster.b, "%zu", i));
        assert_string_equal(text_of(done, "transport"), transport);
        CHECK(int_of(done, "bytes_total") == size && int_of(done, "bytes_done") == size, done);
        CHECK(int_of(done, "bytes_sent") == size && int_of(done, "chunks_resent") == 0, done);
        CHECK(int_of(done, "files_total") == 1 && int_of(done, "files_done") == 1, done);
    }
}
