/* A journal that is damaged, or that refuses writes. */
#include "node.h"

#define SET_ASIDE "the journal was damaged"
#define FAILED "the journal in state_dir failed"

static struct gateway *a;

static struct response put_name(const char *name)
{
    return send_json(a, "PUT", format("/v1/names/%s", name),
                     "{'address': 'fi_addr_psmx2://50b02:0', 'metadata': {'note': 'NEEDLE'}}");
}

static void start(void)
{
    a = gateway_new("a");
    gateway_set(a, "transports", "none");
    gateway_start(a);
    expect(put_name("kept"), 201);
}

static void assert_untroubled(void)
{
    assert_string_equal(text_of(expect(get(a, "/v1/health"), 200), "status"), "ok");
    assert_check(a, "journal", "ok", "takes writes");
}

/* Damages the stopped gateway's journal with a command, and starts it. */
static void assert_set_aside(const char *command, const char *reason)
{
    const char *sums = "cksum journal.db journal.db-wal 2>/dev/null | grep -v ' 0 .*wal'; true";
    const char *before = must("cd %s && %s && %s", a->state, command, sums);
    gateway_allow(a, SET_ASIDE);
    gateway_start(a);
    json_t *found = finding(a, "journal_damaged");
    if (!found)
        FAIL("no finding after: %s", command);
    assert_contains(text_of(found, "summary"), reason);
    assert_string_equal(must("cd %s/journal-damaged-* && %s", a->state, sums), before);
    expect(put_name("kept"), 201);
}

TEST(damage_at_rest_is_reported_and_the_files_are_kept)
{
    static const char *const cases[][2] = {
        {"rm journal.db", "removed"},
        {": > journal.db", "emptied"},
        {"truncate -s -100 journal.db", "cut short"},
        {"truncate -s -4096 journal.db", "corrupt"},
        {"echo rubbish | dd of=journal.db conv=notrunc status=none", "not a database"},
        {"dd if=/dev/zero of=journal.db bs=4096 seek=3 count=1 conv=notrunc status=none",
         "corrupt"},
        {"LC_ALL=C sed -i 's/NEEDLE\"/NEEDLE!/' journal.db", "garbled"},
        /* As release 410dccf leaves the folder, with no mark. */
        {"rm journal.mark journal.db", "removed"},
    };
    start();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gateway_stop(a);
        must("rm -rf %s/journal-damaged-*", a->state);
        assert_set_aside(cases[i][0], cases[i][1]);
    }
}

TEST(a_crash_raises_no_alarm_but_damage_to_the_log_after_it_does)
{
    static const char *const commands[] = {
        "rm journal.db-wal", "truncate -s -100 journal.db-wal",
        "echo rubbish | dd of=journal.db-wal bs=1 seek=5000 conv=notrunc status=none"};
    start();
    gateway_kill(a);
    gateway_start(a);
    assert_untroubled();
    expect(get(a, "/v1/names/kept"), 200);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        expect(put_name("last"), 201);
        gateway_kill(a);
        must("rm -rf %s/journal-damaged-*", a->state);
        assert_set_aside(commands[i], "commits are gone");
    }
}

TEST(the_finding_lasts_until_the_damaged_journal_is_removed_or_put_back)
{
    start();
    gateway_stop(a);
    must("cp %s/journal.db %s/backup", a->state, a->dir);
    assert_set_aside(": > journal.db", "journal-damaged-2");
    gateway_stop(a);
    must("cd %s && rm -f journal.* && cp %s/backup journal.db", a->state, a->dir);
    gateway_start(a);
    expect(get(a, "/v1/names/kept"), 200);
    assert_check(a, "journal", "warning", "emptied");
    must("rm -r %s/journal-damaged-*", a->state);
    WAIT_FOR(!finding(a, "journal_damaged"));
    assert_untroubled();
}

static void shift_format(int steps)
{
    must("sqlite3 %s/journal.db \"UPDATE versions SET version = version %+d "
         "WHERE subject = 'transfers'\"",
         a->state, steps);
}

TEST(a_journal_of_a_later_release_stops_start_up_for_good_and_is_kept)
{
    start();
    gateway_stop(a);
    shift_format(1);
    struct output output =
        shell("timeout 20 " PSMGATE " serve --listen %s:0 --state-dir %s --transports none",
              test_host(), a->state);
    assert_contains(output.text, "run the later release");
    assert_int_equal(output.status, 2); /* on which the unit does not restart */
    shift_format(-1);
    gateway_start(a);
    assert_untroubled();
    expect(get(a, "/v1/names/kept"), 200);
}

static void assert_failing(const char *part)
{
    assert_string_equal(text_of(await_finding(a, "journal_failing", part), "severity"), "critical");
    expect_problem(get(a, "/readyz"), 503, "unavailable", part);
    assert_check(a, "journal", "failed", part);
    expect(get(a, "/healthz"), 200);
}

TEST(a_full_disk_is_told_until_there_is_room)
{
    a = gateway_new("a");
    mount_tmpfs(a->state, "size=2m,mode=700");
    gateway_allow(a, FAILED);
    gateway_allow(a, "audit");
    gateway_start(a);
    expect(put_name("kept"), 201);
    shell("cat /dev/zero > %s/filler", a->state);
    assert_failing("disk is full");
    struct response reply;
    int number = 0;
    WAIT_FOR((reply = put_name(format("n%d", ++number))).status != 201);
    expect_problem(reply, 507, "no_space", "disk is full");
    expect(get(a, "/v1/names/n%d", number), 404);
    expect(http(a, (struct call){"DELETE", .path = "/v1/names/kept"}), 507);
    expect(get(a, "/v1/names/kept"), 200);
    must("rm %s/filler", a->state);
    WAIT_FOR(get(a, "/readyz").status == 200);
    assert_untroubled();
    gateway_kill(a);
    gateway_start(a);
    assert_untroubled();
}

TEST(a_journal_that_is_removed_under_the_gateway_takes_no_more_writes)
{
    start();
    gateway_allow(a, FAILED);
    must("rm %s/journal.db", a->state);
    expect_problem(put_name("lost"), 500, "io_error", "restart the gateway");
    assert_failing("removed");
    gateway_stop(a);
    assert_set_aside("true", "removed");
}

TEST(a_journal_that_is_garbled_under_the_gateway_is_told)
{
    start();
    gateway_stop(a);
    gateway_start(a);
    gateway_allow(a, FAILED);
    must("cd %s && cp journal.db ../sound && tr '\\0' x < ../sound | "
         "dd of=journal.db conv=notrunc status=none",
         a->state);
    expect_problem(get(a, "/v1/transfers"), 500, "io_error", "restart the gateway");
    assert_failing("restart the gateway");
    must("cd %s && dd if=../sound of=journal.db conv=notrunc status=none", a->state);
    WAIT_FOR(!finding(a, "journal_failing"));
    expect(put_name("later"), 201);
}
