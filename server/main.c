/* The psmgate program: its commands, and the order in which a gateway starts and stops. */
#include "api/routes/api.h"
#include "base/audit.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/state_folder.h"
#include "cli/cli.h"
#include "server/cluster/cluster.h"
#include "server/control/control.h"
#include "server/doctor/doctor.h"
#include "server/events/events.h"
#include "server/exports/exports.h"
#include "server/fabric/fabric.h"
#include "server/files/files.h"
#include "server/history/history.h"
#include "server/init/init.h"
#include "server/jobs/jobs.h"
#include "server/journal/journal.h"
#include "server/lanes/lanes.h"
#include "server/linktest/linktest.h"
#include "server/names/names.h"
#include "server/outbox/outbox.h"
#include "server/paths/paths.h"
#include "server/peers/peers.h"
#include "server/reload.h"
#include "server/report/report.h"
#include "server/transfers/transfers.h"
#include "server/users/users.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2
};

/*
 * In order of start. To stop, the API and the peers first fall silent; then each subject's `stop`
 * runs in reverse order, also that of one whose `start` failed halfway.
 */
static const struct subject {
    bool (*start)(const struct settings *settings, struct error *err);
    void (*stop)(void); /* optional */
} subjects[] = {
    {events_start, events_stop},
    {journal_start, journal_stop},
    {exports_start, exports_stop},
    {audit_start, audit_stop},
    {peers_start, peers_stop},
    {files_start, NULL},
    {users_start, users_stop},
    {api_start, api_stop},
    {fabric_start, fabric_stop},
    {control_start, control_stop},
    {outbox_start, outbox_stop},
    {jobs_start, jobs_stop},
    {lanes_start, lanes_stop},
    {transfers_start, transfers_stop},
    {paths_start, paths_stop},
    {names_start, names_stop},
    {doctor_start, NULL},
    {cluster_start, cluster_stop},
    {history_start, history_stop},
    {report_start, report_stop},
    {linktest_start, linktest_stop},
};

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit)) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Returns the signal to stop. systemd's watchdog is fed only while every loop turns. */
static int watch_over(const sigset_t *signals)
{
    uint64_t microseconds = 0;
    bool watched = sd_watchdog_enabled(0, &microseconds) > 0;
    double pause = watched ? (double)microseconds / 4e6 : 10;
    struct timespec timeout = clock_timespec(pause);
    for (sd_notify(0, "READY=1");;) {
        int number = sigtimedwait(signals, NULL, &timeout);
        if (number == SIGTERM || number == SIGINT)
            return number;
        if (number == SIGHUP)
            reload_on_signal();
        const char *stuck = loop_find_stuck(pause);
        if (stuck)
            log_warn("core", "the %s thread has not answered for %.1f s", stuck, pause);
        else if (watched)
            sd_notify(0, "WATCHDOG=1");
    }
}

static bool run_gateway(int argc, char **argv, const struct settings *settings, struct error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    raise_descriptor_limit();

    size_t started = 0;
    bool ok = true;
    while (ok && started < COUNT_OF(subjects))
        ok = subjects[started++].start(settings, err);
    ok = ok && reload_start(argc, argv, settings, err) && api_open(reload, err);
    if (ok) {
        int number = watch_over(&signals);
        sd_notify(0, "STOPPING=1");
        log_trace("core", "stopping: %s", strsignal(number));
    }
    lanes_hang_up();
    api_close();
    reload_stop();
    exports_hang_up();
    peers_hang_up();
    while (started)
        if (subjects[--started].stop)
            subjects[started].stop();
    control_free();
    return ok;
}

/* The sanitizers find leaked memory; a build with them reports leaked descriptors too. */
static int count_descriptors(void)
{
    int count = 0;
#ifdef PSMGATE_SANITIZED
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
#endif
    return count;
}

static struct settings *load_settings(int argc, char **argv, struct error *err)
{
    struct settings *settings = settings_load(argc, argv, err);
    if (!settings || settings->origins[SETTING_state_dir] != ORIGIN_DEFAULT)
        return settings;
    state_folder_claim(settings->node_name);
    settings_free(settings);
    return settings_load(argc, argv, err);
}

/* The unit does not restart after EXIT_USAGE. A port that is taken or a full disk may pass. */
static int exit_status_of(const struct error *err)
{
    bool lasting = err->code == STATUS_INVALID || err->code == STATUS_NOT_FOUND ||
                   err->code == STATUS_PERMISSION || err->code == STATUS_WRONG_TYPE ||
                   err->code == STATUS_TOO_LARGE || err->code == STATUS_UNSUPPORTED;
    return lasting ? EXIT_USAGE : EXIT_FAILURE;
}

static int serve(int argc, char **argv)
{
    for (int i = 0; i < argc; i++) {
        if (strcmp(argv[i], "--help") && strcmp(argv[i], "-h"))
            continue;
        puts("Usage: psmgate serve [--SETTING VALUE]...\n\n"
             "Runs this node's gateway. Each setting some_key is a flag --some-key, a variable\n"
             "PSMGATE_SOME_KEY and a line in the INI file, in that order of precedence.");
        settings_print_help(stdout);
        return EXIT_SUCCESS;
    }
    struct error err;
    struct settings *settings = load_settings(argc, argv, &err);
    if (!settings) {
        fprintf(stderr, "psmgate: %s\n", err.detail);
        return EXIT_USAGE;
    }
    log_configure(settings);
    int descriptors = count_descriptors();
    bool ok = run_gateway(argc, argv, settings, &err);
    if (!ok)
        fprintf(stderr, "psmgate: %s\n", err.detail);
    int status = ok ? EXIT_SUCCESS : exit_status_of(&err);
    if (exports_left_threads()) /* they may wake, so nothing more is freed or checked */
        _exit(status);
    if (count_descriptors() > descriptors)
        log_warn("core", "%d descriptors were leaked", count_descriptors() - descriptors);
    settings_free(settings);
    return status;
}

/* Prints the tables that the reference pages and the tests are made from. */
static int reference(const char *table)
{
    if (!strcmp(table, "settings")) {
        settings_print_reference(stdout);
    } else if (!strcmp(table, "routes")) {
        api_print_routes(stdout);
    } else if (!strcmp(table, "manual")) {
        cli_print_manual();
    } else {
        fputs("Usage: psmgate reference settings|routes|manual\n", stderr);
        return EXIT_USAGE;
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    const char *command = argc > 1 ? argv[1] : "";
    if (!strcmp(command, "serve"))
        return serve(argc - 2, argv + 2);
    if (!strcmp(command, "init"))
        return init_main(argc - 2, argv + 2);
    if (!strcmp(command, "reference"))
        return reference(argc > 2 ? argv[2] : "");
    return cli_main(argc, argv);
}
