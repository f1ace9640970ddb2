/* The parts below the API: hostlists, CPU sets, text, loops, pools, the events' ring, the journal.
 */
#include "base/cpuset.h"
#include "base/loop.h"
#include "base/pool.h"
#include "server/events/events.h"
#include "server/journal/journal.h"
#include "tests/harness/harness.h"

#include <inttypes.h>
#include <stdatomic.h>

/* The names with spaces between them, or the error. */
static const char *expanded(const char *hostlist)
{
    struct error err;
    struct strings names = {0};
    if (!hostlist_expand(hostlist, &names, &err))
        return format("%s", err.detail);
    const char *text = "";
    for (size_t i = 0; i < names.count; i++)
        text = format("%s%s%s", text, i ? " " : "", names.items[i]);
    strings_free(&names);
    return text;
}

TEST(hostlists_expand_as_in_slurm)
{
    assert_string_equal(expanded("a"), "a");
    assert_string_equal(expanded("n[08-11]"), "n08 n09 n10 n11");
    assert_string_equal(expanded("n[9-10,007],login1"), "n9 n10 n007 login1");
    assert_string_equal(expanded("r[1-2]n[1-2]-opa"), "r1n1-opa r1n2-opa r2n1-opa r2n2-opa");
    assert_string_equal(expanded(" b , n[ 1 - 2 ] , b,n2 "), "b n1 n2");
}

TEST(a_bad_hostlist_is_refused_with_the_reason)
{
    assert_contains(expanded("n[1-4"), "never closed");
    assert_contains(expanded("n[4-1]"), "backwards");
    assert_contains(expanded("n[a-c]"), "numbers and ranges");
    assert_contains(expanded("n[]"), "numbers and ranges");
    assert_contains(expanded("n[1-99999999999]"), "numbers and ranges");
    assert_contains(expanded("a,,b"), "not a node name");
    assert_contains(expanded("a/b"), "not a node name");
    assert_contains(expanded(format("%060d[1000-1001]", 0)), "not a node name");
    assert_contains(expanded("n[0-999999999]"), "limit of 4096");
}

TEST(a_pattern_takes_a_nodes_name_and_number)
{
    char text[24];
    assert_true(hostlist_fill("{node}-opa/10.0.0.{number}", "n007", text, sizeof text));
    assert_string_equal(text, "n007-opa/10.0.0.7");
    assert_false(hostlist_fill("{node}{node}", "twelve-bytes", text, sizeof text));
}

static const char *cores(const char *text)
{
    struct error err;
    cpu_set_t cpus;
    if (!cpuset_parse(text, 8, &cpus, &err))
        return format("%s", err.detail);
    json_t *list = cpuset_to_json(&cpus);
    const char *shown = dump(list);
    json_decref(list);
    return shown;
}

TEST(cpu_sets_follow_libfabrics_syntax)
{
    assert_string_equal(cores("3"), "[3]");
    assert_string_equal(cores("0:2, 6"), "[0,1,2,6]");
    assert_string_equal(cores("1:7:3"), "[1,4,7]");
    assert_string_equal(cores("-1"), "[7]");
    assert_string_equal(cores("-4:-1:2"), "[4,6]");
    assert_string_equal(cores("0:7:9223372036854775807"), "[0]");
    assert_contains(cores("8"), "no core 8: the cores are 0 to 7");
    assert_contains(cores("-9"), "no core -9");
    assert_contains(cores("3:1"), "upwards");
    assert_contains(cores("0:3:0"), "stride");
    const char *malformed[] = {"", "0-3", "1,", "1:", "1:2:3:4", "all"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_contains(cores(malformed[i]), "start[:end[:stride]]");
}

TEST(any_bytes_pass_through_json_unchanged)
{
    static const unsigned char alphabet[] = {'a',  '"',  0xc3, 0xa9, 0xee,
                                             0xbe, 0xbf, 0x80, 0xf0, 0xff};
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char bytes[9] = "", back[32];
        for (size_t i = next_random(&seed) % sizeof bytes; i--;)
            bytes[i] = (char)alphabet[next_random(&seed) % sizeof alphabet];
        json_t *object = json_pack("{so}", "name", json_bytes(bytes));
        assert_true(bytes_at(object, "name", back, sizeof back));
        assert_string_equal(back, bytes);
        json_decref(object);
    }
}

TEST(filters_include_and_exclude)
{
    assert_true(filter_passes("", "ofi"));
    assert_true(filter_passes("api, PSM2", "psm2/shm"));
    assert_false(filter_passes("psm", "psm2"));
    assert_false(filter_passes("^api,peers", "peers"));
    assert_true(filter_passes("^api,peers", "core"));
    assert_true(filter_passes("psm2,^psm2/shm", "psm2/hfi"));
    assert_false(filter_passes("psm2,^psm2/shm", "psm2/shm"));
}

static struct loop *loop;
static atomic_int fired, given, stopping;
static atomic_bool released;

static void note_firing(void *digit)
{
    fired = fired * 10 + *(const char *)digit - '0';
}

static void set_timers(void)
{
    static struct timer timers[4];
    timer_set(loop, &timers[0], 0.02, note_firing, "1");
    timer_set(loop, &timers[1], 0, note_firing, "9");
    timer_set(loop, &timers[2], 3600, note_firing, "2");
    timer_set(loop, &timers[3], 0.04, note_firing, "3");
    timer_cancel(loop, &timers[1]);
    timer_set(loop, &timers[2], 0.03, note_firing, "2");
    timer_set(loop, &timers[3], 0.04, note_firing, "3");
}

static void block(json_t *args, struct callback callback)
{
    (void)args;
    while (!released)
        clock_sleep(0.001);
    callback_ok(callback, json_null());
}

static void count_answer(void *arg, json_t *result, const struct error *err)
{
    (void)arg;
    json_decref(result);
    given += !err;
    stopping += err && err->code == STATUS_STOPPING;
}

TEST(a_loop_keeps_time_shows_when_it_is_stuck_and_answers_every_call)
{
    struct error err;
    loop = loop_start("subject", &err);
    loop_run(loop, set_timers);
    WAIT_FOR(fired > 100);
    assert_int_equal(fired, 123);

    for (int i = 0; i < 100; i++)
        loop_call(loop, block, json_object(), (struct callback){count_answer, NULL});
    WAIT_FOR(loop_find_stuck(0.01));
    assert_string_equal(loop_find_stuck(0.01), "subject");
    released = true;
    loop_stop(loop);
    assert_null(loop_find_stuck(0));
    loop_call(loop, block, json_object(), (struct callback){count_answer, NULL});
    loop_free(loop);
    assert_int_equal(given, 100);
    assert_int_equal(stopping, 1);
}

static struct job jobs[200];
static size_t next_job; /* only the group's order protects it */
static atomic_int out_of_order;

static void run_in_turn(struct job *job)
{
    out_of_order += job != &jobs[next_job++];
}

TEST(a_pool_runs_a_narrow_group_in_order)
{
    struct error err;
    struct job_group group = {.width = 1};
    struct pool *pool = pool_start("jobs", 4, &err);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        jobs[i] = (struct job){.run = run_in_turn, .group = &group};
        pool_submit(pool, &jobs[i]);
    }
    pool_stop(pool);
    assert_int_equal(next_job, COUNT_OF(jobs));
    assert_int_equal(out_of_order, 0);
}

static const char *next_event(uint64_t *id)
{
    char *block = events_next(id, "");
    test_defer(free, block);
    return block;
}

TEST(a_reader_that_falls_behind_the_ring_is_told_and_goes_on)
{
    struct error err;
    assert_true(events_start(NULL, &err));
    uint64_t slow = events_last_id(), quick = slow + 1;
    for (int i = 0; i < 4097; i++)
        events_publish("count", json_pack("[i]", i));
    assert_contains(next_event(&quick), "event: count\ndata: [1]\n\n");
    assert_contains(next_event(&slow), "event: reset\n");
    assert_null(next_event(&slow));
    events_publish("large", json_pack("[s]", format("%*s", 4 << 20, "")));
    assert_contains(next_event(&quick), "event: reset\n");
    assert_contains(next_event(&slow), "event: large\n");
    events_stop();
}

static json_t *insert_twice(json_t *args, struct error *err)
{
    const char *sql = "INSERT INTO things VALUES (?)";
    bool ok = journal_execute(sql, json_pack("[O]", json_array_get(args, 0)), err) &&
              journal_execute(sql, json_pack("[O]", json_array_get(args, 1)), err);
    return ok ? json_null() : NULL;
}

static json_t *list_things(json_t *args, struct error *err)
{
    (void)args;
    return journal_query("SELECT n FROM things ORDER BY n", NULL, err);
}

TEST(a_job_of_the_journal_is_whole_or_undone_and_later_formats_are_refused)
{
    struct error err;
    const char *steps[] = {"CREATE TABLE things (n UNIQUE)", "CREATE INDEX by_n ON things (n)"};
    assert_true(
        journal_start(&(struct settings){.state_dir = format("%s/state", test_dir())}, &err));
    assert_true(journal_migrate("things", steps, 2, &err));
    journal_call(insert_twice, json_pack("[ii]", 1, 2), NO_CALLBACK);
    journal_call(insert_twice, json_pack("[ii]", 3, 1), NO_CALLBACK);
    journal_call(insert_twice, json_pack("[ii]", 4, 5), NO_CALLBACK);
    json_t *things = journal_run(list_things, NULL, &err);
    assert_string_equal(dump(things), "[{\"n\":1},{\"n\":2},{\"n\":4},{\"n\":5}]");
    json_decref(things);
    assert_false(journal_migrate("things", steps, 1, &err));
    assert_contains(err.detail, "format 2");
    journal_stop();
}
