#include "server/lanes/process.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/file.h"
#include "base/log.h"
#include "server/lanes/lanes.h"
#include "server/lanes/streams.h"
#include "transport/segments.h"
#include "worker/messages/messages.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

static const struct settings *settings;
static struct process *processes;
static int bucket = -1;
static int marks = -1; /* a folder with an empty file for each worker that may have a segment */

static void sweep_marks(const char *folder)
{
    DIR *list = opendir(folder);
    for (const struct dirent *item; list && (item = readdir(list));) {
        pid_t pid = (pid_t)strtol(item->d_name, NULL, 10);
        /* If the pid lives, it may be somebody's job by now. */
        if (pid > 0 && kill(pid, 0) != 0 && errno == ESRCH)
            segment_remove(pid);
        unlinkat(marks, item->d_name, 0);
    }
    if (list)
        closedir(list);
}

bool processes_start(const struct settings *loaded, struct error *err)
{
    char folder[PATH_MAX];
    settings = loaded;
    snprintf(folder, sizeof folder, "%s/workers", settings->state_dir);
    if (!make_folders(folder, 0700, err))
        return false;
    marks = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int page = memfd_create("psmgate-rate", MFD_CLOEXEC);
    bucket = fcntl(page, F_DUPFD_CLOEXEC, WORKER_BUCKET + 1); /* clear of the numbers it goes to */
    close_fd(&page);
    if (marks < 0 || bucket < 0 || ftruncate(bucket, sizeof(double)) != 0)
        return fail_errno(err, "cannot prepare for workers");
    sweep_marks(folder);
    return true;
}

void process_mark(struct process *process)
{
    char name[16];
    snprintf(name, sizeof name, "%d", (int)process->pid);
    process->marked = !mknodat(marks, name, S_IFREG | 0600, 0);
}

/* The segment goes while the pid is still ours. */
static void bury(struct process *process, const char *how)
{
    char name[16];
    snprintf(name, sizeof name, "%d", (int)process->pid);
    segment_remove(process->pid);
    if (process->marked)
        unlinkat(marks, name, 0);
    waitpid(process->pid, NULL, WNOHANG);
    if (process->calls)
        process->calls->gone(process->owner, how);
    DL_DELETE(processes, process);
    json_decref(process->outbox);
    free(process);
}

static bool has_exited(const struct process *process, char *how, size_t size)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    if (info.si_code == CLD_EXITED)
        snprintf(how, size, "exited with status %d", info.si_status);
    else
        snprintf(how, size, "ended by signal %d", info.si_status);
    return info.si_pid;
}

/* Linux 4.18 has no descriptor for a process, and an exit follows the socket's end closely. */
static void reap(void *arg)
{
    struct process *process = arg;
    char how[64];
    if (!has_exited(process, how, sizeof how)) {
        timer_set(control_loop(), &process->reaper, fmin(1, (clock_now() - process->ending_at) / 4),
                  reap, process);
        return;
    }
    bury(process, how);
}

void process_kill(struct process *process)
{
    if (process->watch.fd < 0)
        return;
    kill(process->pid, SIGKILL);
    watch_cancel(control_loop(), &process->watch);
    close_fd(&process->watch.fd);
    process->ending_at = clock_now();
    timer_set(control_loop(), &process->reaper, 0, reap, process);
}

static void flush(struct process *process, bool was_waiting)
{
    struct error ignored;
    for (const json_t *text; (text = json_array_get(process->outbox, 0));) {
        if (send(process->watch.fd, json_string_value(text), json_string_length(text),
                 MSG_NOSIGNAL | MSG_DONTWAIT) < 0 &&
            errno == EAGAIN)
            break;
        json_array_remove(process->outbox, 0); /* any other fault shows as the socket's end */
    }
    bool waits = json_array_size(process->outbox);
    if (waits != was_waiting)
        watch_set(control_loop(), &process->watch, EPOLLIN | (waits ? EPOLLOUT : 0), &ignored);
}

void process_send(struct process *process, const char *op, json_t *message)
{
    message = message ? message : json_object();
    json_object_set_new(message, "op", json_string(op));
    char *text = json_dumps(message, JSON_COMPACT);
    bool was_waiting = json_array_size(process->outbox);
    json_decref(message);
    if (!text || json_array_append_new(process->outbox, json_string_nocheck(text)))
        process_kill(process);
    free(text);
    if (process->watch.fd >= 0)
        flush(process, was_waiting);
}

static void socket_ready(void *arg)
{
    static char text[LARGEST_MESSAGE];
    struct process *process = arg;
    if (json_array_size(process->outbox))
        flush(process, true);
    ssize_t size = recv(process->watch.fd, text, sizeof text, MSG_DONTWAIT);
    /* A worker that left with mail unread resets the socket; its last words are still there. */
    if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return;
    json_t *message = size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
    if (!message)
        process_kill(process);
    else if (process->calls)
        process->calls->heard(process->owner, text_at(message, "op"), message);
    json_decref(message);
}

static bool spawn(pid_t *pid, int socket, struct error *err)
{
    char program[PATH_MAX];
    if (!private_path("psmgate-worker", program, sizeof program, err))
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    /*
     * A worker has a process group of its own. So a terminal's signals are the server's to act on,
     * and the kernel wakes one that is stopped when it is orphaned, even before its main() has run.
     */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGHUP);
    sigaddset(&blocked, SIGTTOU);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, WORKER_SOCKET);
    posix_spawn_file_actions_adddup2(&actions, bucket, WORKER_BUCKET);
    int number =
        posix_spawn(pid, program, &actions, &attributes, (char *[]){program, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = number;
    return !number || fail_errno(err, "cannot start %s", program);
}

struct process *process_start(const struct transport_kind *kind, struct error *err)
{
    int pair[2] = {-1, -1};
    struct process *process = calloc(1, sizeof *process);
    bool ok = (process || fail_memory(err)) &&
              (!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) ||
               fail_errno(err, "cannot start a worker")) &&
              spawn(&process->pid, pair[1], err);
    close_fd(&pair[1]);
    if (!ok) {
        close_fd(&pair[0]);
        free(process);
        return NULL;
    }
    DL_APPEND(processes, process);
    process->outbox = json_array();
    process->watch = (struct watch){pair[0], socket_ready, process};
    if (!watch_set(control_loop(), &process->watch, EPOLLIN, err)) {
        process_kill(process);
        return NULL;
    }
    process_send(process, "load",
                 json_pack("{so so ss so}", "settings", settings_pack(settings), "log", log_pack(),
                           "kind", kind->name, "module", json_bytes(kind->module)));
    return process;
}

static void send_log_filters(json_t *args, struct callback callback)
{
    (void)args;
    for (struct process *process = processes; process; process = process->next)
        process_send(process, "log", log_pack());
    callback_ok(callback, json_null());
}

void lanes_pass_on_log_filters(void)
{
    loop_call(control_loop(), send_log_filters, NULL, NO_CALLBACK);
}

void processes_stop(void)
{
    char how[64];
    for (struct process *process = processes; process; process = process->next) {
        process->calls = NULL;
        process_kill(process);
        timer_cancel(control_loop(), &process->reaper);
    }
    /* One that is stuck in the kernel, on a dead file server say, is left to init. */
    for (double end = clock_now() + 5; processes;) {
        if (has_exited(processes, how, sizeof how) || clock_now() > end)
            bury(processes, how);
        else
            clock_sleep(0.001);
    }
    close_fd(&bucket);
    close_fd(&marks);
}
