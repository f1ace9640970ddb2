/* Text, files and processes. */
#include "base/file.h"
#include "tests/harness/internal.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

void *keep(void *memory)
{
    if (!memory)
        abort();
    test_defer(free, memory);
    return memory;
}

char *format_list(const char *format, va_list args)
{
    char *text;
    return keep(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *format(const char *format, ...)
{
    FORMAT_ARGS(text, format);
    return text;
}

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
    if (!text || (strstr(text, part) != NULL) != wanted)
        test_fail(file, line, "expected %s\"%s\" in: %s", wanted ? "" : "no ", part,
                  text ? text : "(null)");
}

const char *test_host(void)
{
    unsigned pid = (unsigned)getpid();
    return format("127.%u.%u.%u", 64 + (pid >> 16), pid >> 8 & 255, pid & 255);
}

int test_port(void)
{
    static int next = 17000;
    return next++;
}

static int create(const char *path)
{
    struct error err;
    if (!make_folders(dirname(format("%s", path)), 0755, &err))
        FAIL("%s", err.detail);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0)
        FAIL("cannot create %s: %m", path);
    return fd;
}

void write_text(const char *path, const char *text)
{
    int fd = create(path);
    assert_true(write_all(fd, text, strlen(text)));
    close(fd);
}

uint64_t next_random(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

void write_random(const char *path, size_t size, uint64_t seed)
{
    static uint64_t block[8192];
    int fd = create(path);
    for (size_t done = 0; done < size; done += sizeof block) {
        size_t length = MIN(size - done, sizeof block);
        /* Later blocks repeat the first with a new word in each page: as telling, and quicker. */
        for (size_t i = 0; i < (length + 7) / 8; i += done ? 512 : 1)
            block[i] = next_random(&seed);
        assert_true(write_all(fd, block, length));
    }
    close(fd);
}

static char *read_stream(FILE *in)
{
    char *text = NULL, block[4096];
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (size_t count; in && (count = fread(block, 1, sizeof block, in));)
        fwrite(block, 1, count, out);
    fclose(out);
    return keep(text);
}

char *read_text(const char *path)
{
    FILE *in = fopen(path, "re");
    char *text = read_stream(in);
    if (in)
        fclose(in);
    return text;
}

bool exists(const char *path)
{
    struct stat info;
    return !lstat(path, &info);
}

bool same_content(const char *path, const char *other)
{
    static char one[1 << 18], two[1 << 18];
    int first = open(path, O_RDONLY | O_CLOEXEC), second = open(other, O_RDONLY | O_CLOEXEC);
    bool same = true;
    for (ssize_t count = 1, offset = 0; same && count; offset += count) {
        count = read_at(first, one, sizeof one, offset);
        same = count >= 0 && read_at(second, two, sizeof two, offset) == count &&
               !memcmp(one, two, (size_t)count);
    }
    close_fd(&first);
    close_fd(&second);
    return same;
}

static int exit_code(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

struct output shell(const char *format_text, ...)
{
    FORMAT_ARGS(command, format_text);
    FILE *in = popen(format("exec 2>&1 </dev/null; %s", command), "re");
    if (!in)
        FAIL("cannot run %s", command);
    char *text = read_stream(in);
    return (struct output){exit_code(pclose(in)), text};
}

char *must(const char *format_text, ...)
{
    FORMAT_ARGS(command, format_text);
    struct output output = shell("%s", command);
    if (output.status)
        FAIL("`%s` exited %d: %s", command, output.status, output.text);
    return output.text;
}

pid_t spawn(const char *command, const char *log, char *const *environment, size_t count)
{
    /* The variables go through env(1), so that an LD_PRELOAD does not reach the shell. */
    char *line = "exec env";
    for (size_t i = 0; i < count; i++)
        line = format("%s '%s'", line, environment[i]);
    line = format("%s %s </dev/null >>'%s' 2>&1", line, command, log);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setsid(); /* so that we adopt its orphans from outside its session, as init would */
        execl("/bin/sh", "sh", "-c", line, NULL);
        _exit(127);
    }
    assert_true(pid > 0);
    return pid;
}

static void end_background(void *arg)
{
    pid_t pid = *(pid_t *)arg;
    siginfo_t info;
    if (!waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT)) {
        kill(-pid, SIGKILL);
        kill(pid, SIGKILL); /* it may not have made its group yet */
        waitpid(pid, NULL, 0);
    }
}

pid_t background(const char *log, const char *format_text, ...)
{
    FORMAT_ARGS(command, format_text);
    pid_t *pid = keep(malloc(sizeof *pid));
    *pid = spawn(command, log, NULL, 0);
    test_defer(end_background, pid);
    return *pid;
}

int wait_within(pid_t pid, double seconds)
{
    int status = 0;
    for (double end = clock_now() + seconds; !waitpid(pid, &status, WNOHANG); clock_sleep(0.002))
        if (clock_now() > end)
            return -1;
    return exit_code(status);
}

int wait_exit(pid_t pid)
{
    int code = wait_within(pid, 120);
    if (code < 0)
        FAIL("process %d does not exit", pid);
    return code;
}

/* A process's state letter and parent. */
static bool read_stat(const char *path, char *state, pid_t *parent)
{
    char line[512];
    struct error err;
    const char *after = file_read_text(path, line, sizeof line, &err) ? strrchr(line, ')') : NULL;
    if (!after)
        return false;
    *state = after[2];
    *parent = (pid_t)strtol(after + 4, NULL, 10);
    return true;
}

bool process_alive(pid_t pid)
{
    char state;
    pid_t parent;
    return read_stat(format("/proc/%d/stat", pid), &state, &parent) && state != 'Z';
}

bool process_frozen(pid_t pid)
{
    char state;
    pid_t parent;
    return read_stat(format("/proc/%d/stat", pid), &state, &parent) && state == 'T';
}

size_t children_of(pid_t parent, pid_t *pids, size_t most)
{
    glob_t found = {0};
    size_t count = 0;
    glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && count < most; i++) {
        char state;
        pid_t its_parent;
        if (read_stat(found.gl_pathv[i], &state, &its_parent) && its_parent == parent &&
            state != 'Z')
            pids[count++] = (pid_t)strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10);
    }
    globfree(&found);
    return count;
}

size_t descriptor_count(pid_t pid)
{
    glob_t found = {0};
    glob(format("/proc/%d/fd/*", pid), GLOB_NOSORT, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}
