/* The commands that move data: cp, transfers, cancel, retry, probe and drain. */
#include "run.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/stat.h>

static struct gateway *a, *b;

/* At this rate, the file outlasts any test. */
#define SLOW_COPY "cp --rate-limit 1M a:data/big b:data/big"

static void start_two(void)
{
    a = gateway_new("a");
    b = gateway_new("b");
    gateway_link(a, b);
    gateway_start(b);
    gateway_start(a);
}

static void make_big_file(void)
{
    write_random(format("%s/piece", a->dir), 1 << 20, 1);
    must("for i in $(seq 64); do cat %s/piece; done > %s/big", a->dir, a->data);
}

static json_t *newest(void)
{
    return at(expect(get(a, "/v1/transfers?limit=1"), 200), "transfers.0");
}

static pid_t start_command(const char *log, const char *words)
{
    return background(log, "%s " PSMGATE " %s", pointing_at(a), words);
}

TEST(cp_copies_and_says_what_it_did)
{
    start_two();
    write_random(format("%s/run/one", a->data), 3 << 20, 1);
    write_text(format("%s/run/%s", a->data, NASTY_NAME), "odd");
    write_text(format("%s/run/skip.tmp", a->data), "x");
    write_text(format("%s/run/skip.log", a->data), "x");
    const char *options = "--exclude '*.tmp' --exclude '*.log'";
    const char *plan = psmgate(0, a, "cp -n %s a:data/run b:data/copy", options).out;
    assert_contains(plan, "create   b  " NASTY_NAME_SHOWN "\n");
    assert_contains(plan, "\nWould copy 2 files (3.0 MiB)\n");
    assert_false(exists(format("%s/copy", b->data)));

    const char *told = psmgate(0, a, "cp %s a:data/run b:data/copy", options).out;
    assert_contains(told, "Copied 2 files (3.0 MiB) in ");
    assert_contains(told, "/s over psm2/shm\n");
    must("diff -r -x 'skip.*' %s/run %s/copy", a->data, b->data);
    assert_false(exists(format("%s/copy/skip.log", b->data)));
    told = psmgate(0, a, "cp --existing Update a:data/run/ b:data/copy/").out;
    assert_contains(told, "Copied 2 files (2 B) in ");
    assert_contains(told, "; 2 already there\n");

    struct result quiet = psmgate(0, b, "cp -q 'a:data/run/%s' b:data/into/", NASTY_NAME);
    assert_string_equal(format("%s%s", quiet.out, quiet.err), "");
    assert_string_equal(read_text(format("%s/into/%s", b->data, NASTY_NAME)), "odd");
    const char *history = psmgate(0, b, "transfers").out;
    assert_contains(history, "a:data/run/" NASTY_NAME_SHOWN);
    assert_harmless(history);

    assert_contains(psmgate(0, a, "cp a:data/run/one a,b:data/many").out, " to 2 nodes");
    assert_contains(psmgate(0, a, "transfers %s", text_of(newest(), "id")).out,
                    "\nb     succeeded");
    assert_int_equal(count_of(parsed(psmgate(0, a, "transfers -j --limit 3")), "transfers"), 3);
    assert_int_equal(count_of(parsed(psmgate(0, a, "transfers -j --state failed")), "transfers"),
                     0);
}

TEST(cp_passes_its_options_on)
{
    start_two();
    write_text(format("%s/f", a->data), "x");
    char *deadline = must("date -d '2 years' +%%Y-01-31T18:00:00 | tr -d '\n'");
    const char *command = format("cp --json --rate-limit 2M --priority -7 --no-fallback --deadline "
                                 "%sZ --idempotency-key once a:data/f b:data/f",
                                 deadline);
    json_t *transfer = parsed(psmgate(0, a, "%s", command));
    assert_int_equal(int_of(transfer, "rate_limit"), 2 << 20);
    assert_int_equal(int_of(transfer, "priority"), -7);
    assert_true(json_is_false(at(transfer, "allow_fallback")));
    assert_contains(text_of(transfer, "deadline"), deadline);
    assert_string_equal(text_of(parsed(psmgate(0, a, "%s", command)), "id"),
                        text_of(transfer, "id"));
    assert_contains(psmgate(3, a, "cp a:data/absent b:data/f").err, "absent");
    psmgate(3, a, "cp a:data/f c:data/f");
    psmgate(4, a, "cp a:data/../token b:data/f");
    make_big_file();
    gateway_allow(a, "deadline");
    assert_contains(psmgate(1, a, SLOW_COPY " --deadline 200ms").err, "deadline");
}

TEST(failed_files_are_named_and_retry_mends_them)
{
    start_two();
    gateway_allow(a, "failed");
    write_text(format("%s/run/good", a->data), "good");
    write_text(format("%s/run/%s", a->data, NASTY_NAME), "odd");
    assert_int_equal(mkfifo(format("%s/run/pipe", a->data), 0644), 0);
    write_text(format("%s/run/%s/in-the-way", b->data, NASTY_NAME), "");
    const char *complaint = psmgate(1, a, "cp a:data/run b:data/run").err;
    const char *id = text_of(newest(), "id");
    assert_contains(complaint, "error: b: " NASTY_NAME_SHOWN ": ");
    assert_contains(complaint, "pipe: ");
    assert_contains(complaint,
                    format("1 file done and 1 failed; to go on: psmgate retry %s\n", id));
    assert_harmless(complaint);
    const char *detail = psmgate(0, a, "transfers %s", id).out;
    assert_contains(detail, "error: b: " NASTY_NAME_SHOWN);
    assert_contains(detail, "destination disk");
    psmgate(1, a, "transfers --follow %s", id);

    must("rm -r %s/run/x*", b->data);
    psmgate(0, a, "retry %s", id);
    assert_string_equal(read_text(format("%s/run/%s", b->data, NASTY_NAME)), "odd");
    psmgate(1, a, "retry %s", id);
}

static void close_terminal(void *fd)
{
    close(*(int *)fd);
}

/* All that the terminal has shown so far. */
static const char *screen(int terminal)
{
    static char shown[1 << 16];
    size_t used = strlen(shown);
    while (read(terminal, shown + used, sizeof shown - used - 1) > 0)
        used = strlen(shown);
    return shown;
}

TEST(a_terminal_gets_a_bar_and_ctrl_c_cancels)
{
    static int terminal;
    start_two();
    make_big_file();
    const char *command = format("exec env TERM=xterm %s " PSMGATE " " SLOW_COPY, pointing_at(a));
    pid_t pid = forkpty(&terminal, NULL, NULL, &(struct winsize){.ws_row = 24, .ws_col = 80});
    if (!pid) {
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    assert_true(pid > 0);
    test_defer(close_terminal, &terminal);
    fcntl(terminal, F_SETFL, O_NONBLOCK);
    WAIT_FOR(strstr(screen(terminal), " left"));
    assert_contains(screen(terminal), ".....] ");
    assert_contains(screen(terminal), " of 64.0 MiB, ");
    assert_contains(screen(terminal), "iB/s, ");
    for (const char *line = screen(terminal); (line = strstr(line, "\r[")); line++)
        assert_in_range(strcspn(line + 1, "\033"), 1, 79);

    assert_int_equal(write(terminal, "\003", 1), 1);
    assert_int_equal(wait_exit(pid), 130);
    assert_contains(screen(terminal), "was cancelled");
    assert_string_equal(text_of(newest(), "state"), "cancelled");
    WAIT_FOR(!*must("ls -A %s", b->data));
}

TEST(a_log_gets_plain_lines_and_a_hang_up_cancels_nothing)
{
    start_two();
    make_big_file();
    const char *log = format("%s/cp.log", test_dir());
    pid_t pid = start_command(log, SLOW_COPY);
    WAIT_FOR(strstr(read_text(log), " of 64.0 MiB"));
    assert_harmless(read_text(log));
    const char *id = text_of(newest(), "id");
    assert_contains(read_text(log), format("Transfer %s\n", id));
    kill(pid, SIGHUP);
    wait_exit(pid);
    assert_contains(psmgate(0, a, "transfers --state running").out, id);
    assert_string_equal(psmgate(0, a, "--complete 'psmgate cancel '").out, format("%s\n", id));
    assert_contains(psmgate(3, a, "cancel unknown %s", id).out, id);
    assert_string_equal(text_of(get(a, "/v1/transfers/%s?wait=60", id).json, "state"), "cancelled");

    assert_string_equal(psmgate(0, a, "retry --detach %s", id).out, format("%s\n", id));
    pid = start_command(log, format("transfers --follow %s", id));
    psmgate(0, a, "cancel %s", id);
    assert_int_equal(wait_exit(pid), 1);
}

TEST(cp_outlives_a_restart_of_its_gateway)
{
    start_two();
    gateways_allow(WARN_LANE_FAILED);
    write_text(format("%s/f", a->data), "patient");
    assert_contains(psmgate(0, a, "drain").out, "Drained");
    psmgate(1, a, "ping --ready");
    const char *log = format("%s/cp.log", test_dir()), *other = format("%s/other.log", test_dir());
    pid_t patient = start_command(log, "cp a:data/f b:data/f");
    pid_t hasty = start_command(other, "cp a:data/f b:data/g --timeout 1");
    WAIT_FOR(strstr(read_text(log), "waiting: ") && strstr(read_text(other), "Transfer "));
    gateway_kill(a);
    assert_int_equal(wait_exit(hasty), 5);
    assert_contains(read_text(other), "may go on");
    gateway_start(a);
    assert_contains(psmgate(0, a, "drain --undo").out, "Not drained");
    assert_int_equal(wait_exit(patient), 0);
    assert_string_equal(read_text(format("%s/f", b->data)), "patient");
}

TEST(probe_names_its_transport_and_doctor_its_fixes)
{
    start_two();
    assert_contains(psmgate(0, a, "probe b").out, "latency to b over psm2/shm: ");
    assert_contains(psmgate(0, a, "probe b --kind bandwidth").out, " Gb/s)\n");
    psmgate(3, a, "probe c");
    gateway_allow(a, "b");
    gateway_stop(b);
    const char *report = psmgate(1, a, "doctor b").out;
    assert_contains(report, "\nFAILED ");
    assert_contains(report, " fix:  ");
    bool failed = !strcmp(text_of(get(a, "/v1/doctor").json, "status"), "failed");
    assert_contains(psmgate(failed, a, "doctor").out, "\nok  ");
}
