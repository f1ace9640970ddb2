/* What psm2/hfi lanes are told. No lane can open on a made-up unit, so this calls rails.h itself.
 */
#include "server/fabric/rails.h"
#include "server/events/events.h"
#include "server/fabric/fabric.h"
#include "server/journal/journal.h"
#include "tree.h"

static bool has_rails(struct rail rails[MOST_RAILS], size_t count, int free_contexts)
{
    struct error err;
    return fabric_rails(rails, &err) == count && rails[0].free_contexts == free_contexts;
}

static void stop(void *settings)
{
    fabric_stop();
    journal_stop();
    events_stop();
    settings_free(settings);
}

static void start(const struct gateway *like)
{
    struct error err;
    struct settings *settings = settings_load((int)like->flag_count, like->flags, &err);
    if (!settings || !events_start(settings, &err) || !journal_start(settings, &err) ||
        !fabric_start(settings, &err))
        FAIL("%s", err.detail);
    test_defer(stop, settings);
}

TEST(lanes_learn_the_usable_units_their_holders_and_their_congestion)
{
    struct gateway *a = gateway_with_units("a", 3);
    gateway_set(a, "sample_interval", "0.15");
    tree_do(a, "down", "hfi1_0");
    tree_set(a, "hfi1_1/device/local_cpulist", "4-5");
    tree_do(a, "congest", "hfi1_2");
    tree_run(a);
    pid_t rank = background(format("%s/rank.log", a->dir), "sleep 600 3<'%s/dev/hfi1_1'", a->dir);
    start(a);
    struct rail rails[MOST_RAILS];
    assert_true(has_rails(rails, 2, 28));
    assert_int_equal(rails[0].unit, 1);
    assert_true(CPU_COUNT(&rails[0].cpus) == 2 && CPU_ISSET(5, &rails[0].cpus));

    WAIT_FOR(fabric_congested(2) && !fabric_congested(1));
    assert_false(fabric_congested(-1));

    tree_set(a, "hfi1_1/nfreectxts", "0");
    WAIT_FOR(has_rails(rails, 2, 0));
    char holders[256], cut[8];
    WAIT_FOR((fabric_holders_text(1, holders, sizeof holders),
              strstr(holders, format("pid %d (sleep, ", rank))));
    fabric_holders_text(1, cut, sizeof cut);
    assert_true(text_starts(cut, "pid ") && strlen(cut) < sizeof cut);
    fabric_holders_text(2, holders, sizeof holders);
    assert_string_equal(holders, "processes that the gateway cannot see");

    struct error err;
    must("rm '%s'*", tree_path(a, "hfi1_"));
    WAIT_FOR(!fabric_rails(rails, &err) && err.code == STATUS_NOT_FOUND);
}
