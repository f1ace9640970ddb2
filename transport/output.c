#include "transport/output.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define RECENT_SECONDS 5.0 /* libpsm2 sleeps for 3 s between its last words and its end */

/* A process has one stdout, and a signal handler takes no argument. */
static struct {
    pthread_mutex_t lock;
    char recent[320]; /* the first lines of the last burst, since those have the cause */
    double printed_at;
    void (*fatal)(const struct error *err);
} output = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void forget_old_lines(void)
{
    if (clock_now() - output.printed_at > RECENT_SECONDS)
        *output.recent = '\0';
}

static void take_line(const char *line)
{
    log_trace("transport", "the library says: %s", line);
    pthread_mutex_lock(&output.lock);
    forget_old_lines();
    size_t used = strlen(output.recent);
    snprintf(output.recent + used, sizeof output.recent - used, "%s%s", used ? "; " : "", line);
    output.printed_at = clock_now();
    pthread_mutex_unlock(&output.lock);
}

static ssize_t take_lines(void *cookie, const char *bytes, size_t size)
{
    (void)cookie;
    char text[BUFSIZ], *rest = text;
    int number = errno; /* libpsm2 reads it after printing */
    snprintf(text, sizeof text, "%.*s", (int)size, bytes);
    for (char *line; (line = strtok_r(rest, "\n", &rest));)
        take_line(line);
    errno = number;
    return (ssize_t)size;
}

/* A context's buffers are mapped with MAP_LOCKED, which gives EAGAIN above the limit. */
static void explain_locked_memory(struct error *err)
{
    struct rlimit limit;
    if (!strstr(output.recent, "mmap of") || !strstr(output.recent, strerror(EAGAIN)))
        return;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    error_set(err, STATUS_INVALID,
              "the memlock limit of %llu KiB is too low for a context: raise it with `ulimit -l` "
              "or LimitMEMLOCK=infinity",
              (unsigned long long)limit.rlim_cur / 1024);
}

static bool add_recent_lines(struct error *err)
{
    pthread_mutex_lock(&output.lock);
    forget_old_lines();
    bool any = *output.recent;
    if (any) {
        explain_locked_memory(err);
        size_t used = strlen(err->detail);
        snprintf(err->detail + used, sizeof err->detail - used, " (the library said: %s)",
                 output.recent);
        *output.recent = '\0';
    }
    pthread_mutex_unlock(&output.lock);
    return any;
}

void output_explain(struct error *err)
{
    add_recent_lines(err);
}

static void report_end(void)
{
    struct error err = {STATUS_LANE_FAILED, "the transport's library ended the worker"};
    if (add_recent_lines(&err))
        output.fatal(&err);
}

/* A library that has just printed called abort() itself, so it is safe to allocate here. */
static void on_abort(int number)
{
    report_end();
    raise(number);
}

static void on_exit_call(int status, void *unused)
{
    (void)unused;
    if (status != EXIT_SUCCESS)
        report_end();
}

bool output_capture(void (*fatal)(const struct error *err), struct error *err)
{
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = take_lines});
    if (!stream || on_exit(on_exit_call, NULL) != 0)
        return fail_memory(err);
    setlinebuf(stream);
    stdout = stderr = stream;
    output.fatal = fatal;
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort, .sa_flags = SA_RESETHAND}, NULL);
    return true;
}
