/* The main() of every test program, and what surrounds each test. */
#include "tests/harness/internal.h"

#include <curl/curl.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    MOST_TESTS = 128
};

static struct test {
    const char *name;
    void (*body)(void);
    int line;
} tests[MOST_TESTS];
static size_t test_count;

static struct deferred {
    struct deferred *next;
    void (*fn)(void *);
    void *arg;
} * deferred;

static char folder[256];
static bool finished;

void test_register(const char *name, void (*body)(void), int line)
{
    if (test_count == MOST_TESTS)
        abort();
    tests[test_count++] = (struct test){name, body, line};
}

void test_fail(const char *file, int line, const char *format, ...)
{
    FORMAT_ARGS(message, format);
    fprintf(stderr, "%s:%d: %s\n", file, line, message);
    _fail(file, line);
    abort();
}

void test_skip(const char *reason)
{
    printf("SKIPPED: %s\n", reason);
    finished = true;
    skip();
    abort();
}

void test_defer(void (*fn)(void *), void *arg)
{
    struct deferred *entry = malloc(sizeof *entry);
    if (!entry)
        abort();
    *entry = (struct deferred){deferred, fn, arg};
    deferred = entry;
}

const char *test_dir(void)
{
    return folder;
}

static void run_deferred(void)
{
    while (deferred) {
        struct deferred *entry = deferred;
        deferred = entry->next;
        entry->fn(entry->arg);
        free(entry);
    }
}

static int set_up(void **state)
{
    (void)state;
    finished = false;
    snprintf(folder, sizeof folder, "%s/psmgate-test-XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    return !mkdtemp(folder) || chmod(folder, 0755);
}

static void run_body(void **state)
{
    ((struct test *)*state)->body();
    finished = true;
}

/* This process adopts every orphan, so whatever the test started and left is its child now. */
static bool no_process_left(void)
{
    pid_t pids[64];
    size_t count = 0;
    for (double end = clock_now() + 20; clock_now() < end; clock_sleep(0.005)) {
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        count = children_of(getpid(), pids, COUNT_OF(pids));
        if (!count)
            return true;
    }
    for (size_t i = 0; i < count; i++) {
        fprintf(stderr, "left running: %s\n", read_text(format("/proc/%d/cmdline", pids[i])));
        kill(pids[i], SIGKILL);
    }
    return false;
}

/* A segment's name holds its owner's pid. Those of other tests have a living or a new owner. */
static bool no_segment_left(const char *logs)
{
    bool clean = true;
    glob_t found = {0};
    char *prefix = format("/dev/shm/psm2_shm.%d", (int)getuid());
    glob(format("%s*", prefix), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        long pid = strtol(format("%.8s", found.gl_pathv[i] + strlen(prefix)), NULL, 16);
        if (strstr(logs, format("worker %ld ", pid))) {
            fprintf(stderr, "left in /dev/shm: %s\n", found.gl_pathv[i]);
            unlink(found.gl_pathv[i]);
            clean = false;
        }
    }
    globfree(&found);
    return clean;
}

static int tear_down(void **state)
{
    (void)state;
    bool clean = gateways_finish(!finished);
    run_deferred();
    clean &= no_process_left();
    clean &= no_segment_left(shell("cat %s/*/log", folder).text);
    if (getenv("TEST_KEEP"))
        fprintf(stderr, "kept %s\n", folder);
    else
        shell("chmod -R u+rwx %s; rm -rf %s", folder, folder);
    run_deferred();
    return !clean;
}

static int by_line(const void *a, const void *b)
{
    return ((const struct test *)a)->line - ((const struct test *)b)->line;
}

static void set_sanitizer_options(void)
{
    /* %b is the program's name. The worker's file turns function names off: every worker has the
     * suppressed leaks, and matching them would read all debugging symbols at each exit. */
    setenv("LSAN_OPTIONS",
           "print_suppressions=0:suppressions=" SOURCE_DIR "/tests/leaks.supp"
           ":include_if_exists=" SOURCE_DIR "/tests/%b.sanitizer",
           0);
    setenv("TSAN_OPTIONS", "atexit_sleep_ms=0:suppressions=" SOURCE_DIR "/tests/races.supp", 0);
    setenv("UBSAN_OPTIONS", "print_stacktrace=1", 0);
}

int main(void)
{
    static struct CMUnitTest chosen[MOST_TESTS];
    const char *filter = getenv("TEST_FILTER");
    size_t count = 0;
    qsort(tests, test_count, sizeof *tests, by_line);
    for (size_t i = 0; i < test_count; i++)
        if (!filter || !fnmatch(filter, tests[i].name, FNM_EXTMATCH))
            chosen[count++] =
                (struct CMUnitTest){tests[i].name, run_body, set_up, tear_down, &tests[i]};

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGPIPE, SIG_IGN);
    umask(022);
    set_sanitizer_options();
    curl_global_init(CURL_GLOBAL_DEFAULT);
    int failed = _cmocka_run_group_tests("psmgate", chosen, count, NULL, NULL);
    curl_global_cleanup();
    return failed != 0;
}
