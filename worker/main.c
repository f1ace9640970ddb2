/*
 * psmgate-worker: one end of one lane, started by a gateway. The main thread loads the transport
 * and reads the server's messages; the progress thread does the rest.
 */
#include "base/fields.h"
#include "base/log.h"
#include "base/text.h"
#include "transport/output.h"
#include "worker/worker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

static void load(struct worker *worker, const json_t *message)
{
    struct error err;
    struct transport_kind kind = {0};
    struct transport_info info = {0};
    COPY_TEXT(kind.name, text_at(message, "kind"));
    bytes_at(message, "module", kind.module, sizeof kind.module);
    worker->settings = settings_unpack(json_object_get(message, "settings"), &err);
    if (!worker->settings)
        control_fail(&err);
    /* Acting as a user would do this in mid-copy, after cross-memory access had been agreed. */
    if (*worker->settings->user_exports)
        prctl(PR_SET_DUMPABLE, 0);
    log_unpack(json_object_get(message, "log"));
    log_set_transport(kind.name);
    /* Not for libfabric, which returns its errors, and whose own log should stay whole. */
    if (text_starts(kind.name, "psm2/") && !output_capture(control_fail, &err))
        control_fail(&err);
    worker->module = transport_load(worker->settings, &kind, &info, &err);
    if (!worker->module)
        control_fail(&err);
    log_set_transport(info.name);
    control_send("loaded", json_pack("{ss ss}", "name", info.name, "library", info.library));
}

/* The kernel checks permission before the address, so a write to address 0 tells and does no harm.
 */
static void check_cross_memory(const json_t *message)
{
    char byte = 0;
    struct iovec local = {&byte, 1}, remote = {NULL, 1};
    bool allowed = process_vm_writev((pid_t)int_at(message, "pid"), &local, 1, &remote, 1, 0) < 0 &&
                   errno == EFAULT;
    control_send("checked", json_pack("{sb}", "cross_memory", allowed));
}

static void start_progress_thread(struct worker *worker)
{
    struct error err;
    pthread_t thread;
    errno = pthread_create(&thread, NULL, progress_run, worker);
    if (errno) {
        error_set_errno(&err, "cannot start the progress thread");
        control_fail(&err);
    }
    pthread_detach(thread);
}

/* libcurl's sockets survive exec, and would stay open here after the server had closed them. */
static void close_inherited(void)
{
    DIR *list = opendir("/proc/self/fd");
    if (!list)
        return;
    for (const struct dirent *item; (item = readdir(list));) {
        int fd = (int)strtol(item->d_name, NULL, 10);
        if (fd > WORKER_BUCKET && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
    closedir(list);
}

int main(void)
{
    if (fcntl(WORKER_SOCKET, F_SETFD, FD_CLOEXEC) != 0) {
        fputs("psmgate-worker is started by psmgate serve\n", stderr);
        return 2;
    }
    close_inherited();
    /* The socket's end ends this process. One that is stopped must first be woken to see it. */
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    struct worker worker = {.mailbox = MAILBOX_EMPTY};
    for (;;) {
        json_t *message = control_receive();
        const char *op = text_at(message, "op");
        if (!strcmp(op, "open"))
            start_progress_thread(&worker);
        if (!strcmp(op, "load"))
            load(&worker, message);
        else if (!strcmp(op, "check"))
            check_cross_memory(message);
        else if (!strcmp(op, "log"))
            log_unpack(message);
        else {
            mailbox_post(&worker.mailbox, message);
            continue;
        }
        json_decref(message);
    }
}
