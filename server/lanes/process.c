#include "server/lanes/process.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "transport/segments.h"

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

static void sweep_marks(int marks, const char *folder)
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

bool processes_start(struct processes *all, struct error *err)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/workers", all->settings->state_dir);
    if (!make_folders(folder, 0700, err))
        return false;
    all->marks = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int page = memfd_create("psmgate-rate", MFD_CLOEXEC);
    /* Above the numbers that a worker gets, so that dup2 overwrites nothing that it needs. */
    all->bucket = fcntl(page, F_DUPFD_CLOEXEC, WORKER_BUCKET + 1);
    close_fd(&page);
    if (all->marks < 0 || all->bucket < 0 || ftruncate(all->bucket, sizeof(double)) != 0)
        return fail_errno(err, "cannot prepare for workers");
    sweep_marks(all->marks, folder);
    return true;
}

void process_mark(struct process *process)
{
    char name[16];
    snprintf(name, sizeof name, "%d", (int)process->pid);
    process->marked = !mknodat(process->all->marks, name, S_IFREG | 0600, 0);
}

/* The segment is removed before waitpid, after which another process could have the pid. */
static void bury(struct process *process, const char *how)
{
    char name[16];
    snprintf(name, sizeof name, "%d", (int)process->pid);
    segment_remove(process->pid);
    if (process->marked)
        unlinkat(process->all->marks, name, 0);
    waitpid(process->pid, NULL, WNOHANG);
    if (process->calls)
        process->calls->gone(process->owner, how);
    DL_DELETE(process->all->list, process);
    json_decref(process->outbox);
    free(process);
}

static bool has_exited(struct process *process, char *how, size_t size)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    if (info.si_code == CLD_EXITED)
        snprintf(how, size, "exited with status %d", info.si_status);
    else
        snprintf(how, size, "ended by signal %d", info.si_status);
    process->crashed =
        info.si_code == CLD_EXITED || (info.si_status != SIGKILL && info.si_status != SIGTERM);
    return info.si_pid;
}

/* Linux 4.18 has no descriptor for a process, and an exit follows the socket's end closely. */
static void reap(void *arg)
{
    struct process *process = arg;
    char how[64];
    if (!has_exited(process, how, sizeof how)) {
        timer_set(process->all->loop, &process->reaper,
                  fmin(1, (clock_now() - process->ending_at) / 4), reap, process);
        return;
    }
    bury(process, how);
}

void process_kill(struct process *process)
{
    if (process->watch.fd < 0)
        return;
    kill(process->pid, SIGKILL);
    watch_cancel(process->all->loop, &process->watch);
    close_fd(&process->watch.fd);
    process->ending_at = clock_now();
    timer_set(process->all->loop, &process->reaper, 0, reap, process);
}

void process_abandon(struct process *process)
{
    process->calls = NULL;
    process_kill(process);
}

static void flush(struct process *process, bool was_waiting)
{
    struct error ignored;
    while (json_array_size(process->outbox)) {
        const json_t *text = json_array_get(process->outbox, 0);
        ssize_t sent = send(process->watch.fd, json_string_value(text), json_string_length(text),
                            MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && errno == EAGAIN)
            break;
        json_array_remove(process->outbox, 0); /* any other fault shows as the socket's end */
    }
    bool waits = json_array_size(process->outbox);
    if (waits != was_waiting)
        watch_set(process->all->loop, &process->watch, EPOLLIN | (waits ? EPOLLOUT : 0), &ignored);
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
    struct process *process = arg;
    char *text = process->all->received;
    if (json_array_size(process->outbox))
        flush(process, true);
    ssize_t size = recv(process->watch.fd, text, LARGEST_MESSAGE, MSG_DONTWAIT);
    /* A worker that exits with messages unread resets the socket. What it sent can still be read.
     */
    if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return;
    json_t *message = size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
    if (!message)
        process_kill(process);
    else if (process->calls)
        process->calls->heard(process->owner, text_at(message, "op"), message);
    json_decref(message);
}

static bool spawn(pid_t *pid, int socket, int bucket, struct error *err)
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

struct process *process_start(struct processes *all, const struct transport_kind *transport,
                              struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0) {
        error_set_errno(err, "cannot start a worker");
        return NULL;
    }
    struct process *process = calloc(1, sizeof *process);
    bool started = process ? spawn(&process->pid, pair[1], all->bucket, err) : fail_memory(err);
    close_fd(&pair[1]);
    if (!started) {
        close_fd(&pair[0]);
        free(process);
        return NULL;
    }
    process->all = all;
    DL_APPEND(all->list, process);
    process->outbox = json_array();
    process->watch = (struct watch){pair[0], socket_ready, process};
    if (!watch_set(process->all->loop, &process->watch, EPOLLIN, err)) {
        process_kill(process);
        return NULL;
    }
    process_send(process, "load",
                 json_pack("{so so ss so}", "settings", settings_pack(all->settings), "log",
                           log_pack(), "kind", transport->name, "module",
                           json_bytes(transport->module)));
    return process;
}

void processes_send_log_filters(struct processes *all)
{
    for (struct process *process = all->list; process; process = process->next)
        process_send(process, "log", log_pack());
}

void processes_stop(struct processes *all)
{
    char how[64];
    struct process *process, *after;
    DL_FOREACH(all->list, process) {
        process_abandon(process);
        timer_cancel(all->loop, &process->reaper);
    }
    /* One that is stuck in the kernel, on a dead file server say, is left to init. */
    double end = clock_now() + 1;
    DL_FOREACH_SAFE(all->list, process, after) {
        while (!has_exited(process, how, sizeof how) && clock_now() < end)
            clock_sleep(0.001);
        bury(process, how);
    }
    close_fd(&all->bucket);
    close_fd(&all->marks);
}
