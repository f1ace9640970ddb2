/*
 * Kills and freezes workers and servers at random during copies of a mixed tree. With
 * TEST_ON_ADAPTER, half of the faults are the fabric's: outages, loss, stalls and congestion.
 *
 * Rounds are played until CHAOS_FAULTS (8) faults have struck an unfinished copy. Round n uses the
 * seed CHAOS_SEED (1) + n alone, so that one round can be repeated by itself.
 */
#include "tests/copying/adapter.h"

#include <inttypes.h>

static void pause_up_to(double seconds, uint64_t *random)
{
    clock_sleep(seconds * (double)(next_random(random) % 1000) / 1000);
}

static void signal_worker(const struct gateway *gateway, int signal_number, uint64_t pick)
{
    pid_t pids[16];
    size_t count = gateway_children(gateway, pids, COUNT_OF(pids));
    /* Mostly one with a lane, since there is always a spare one too. */
    json_t *endpoints = endpoints_of(gateway);
    size_t lanes = json_array_size(endpoints);
    json_int_t pid =
        lanes ? json_integer_value(at(json_array_get(endpoints, pick % lanes), "pid")) : 0;
    if (count && (pid <= 1 || pick % 7 == 0))
        pid = pids[pick % count];
    if (pid > 1)
        kill((pid_t)pid, signal_number);
}

static bool on_adapter(void)
{
    return getenv("TEST_ON_ADAPTER");
}

static void strike_fabric(const struct gateway *victim, uint64_t *random)
{
    static const struct {
        const char *name;
        int value;
    } switches[] = {{"loss", 1},           {"loss", 10},          {"loss", 200},
                    {"stall", STALL_HOLD}, {"stall", STALL_LOSE}, {"fecn", 2}};
    size_t kind = next_random(random) % (COUNT_OF(switches) + 2);
    if (kind >= COUNT_OF(switches)) {
        printf(" outage at %s;", victim->name);
        adapter_link(victim, 0, false);
        pause_up_to(2, random);
        adapter_link(victim, 0, true);
        return;
    }
    printf(" %s %d at %s;", switches[kind].name, switches[kind].value, victim->name);
    adapter_switch(victim, 0, switches[kind].name, switches[kind].value);
    pause_up_to(2, random);
    adapter_switch(victim, 0, switches[kind].name, 0);
}

static void strike_process(struct gateway *victim, uint64_t *random)
{
    unsigned kind = next_random(random) % 7;
    if (kind < 3) {
        printf(" %s a worker of %s;", kind ? "kill" : "freeze", victim->name);
        signal_worker(victim, kind ? SIGKILL : SIGSTOP, next_random(random));
    } else if (kind == 3) {
        printf(" freeze %s;", victim->name);
        kill(victim->pid, SIGSTOP);
        pause_up_to(1.5, random);
        kill(victim->pid, SIGCONT);
    } else {
        printf(" %s %s;", kind == 4 ? "stop" : "kill", victim->name);
        (kind == 4 ? gateway_stop : gateway_kill)(victim);
        pause_up_to(0.2, random);
        gateway_start(victim);
    }
}

static void strike(struct gateway *victim, uint64_t *random)
{
    if (on_adapter() && next_random(random) % 2)
        strike_fabric(victim, random);
    else
        strike_process(victim, random);
    fflush(stdout);
}

/* Whatever has its real name is whole, at any moment. */
static void assert_no_wrong_byte(const struct gateway *source, const struct gateway *destination)
{
    const char *check = "cd %s 2>/dev/null || exit 0; find . -type f ! -name '.psmgate-*' "
                        "2>/dev/null | xargs -r md5sum | (cd %s && md5sum --quiet -c - 2>&1) | "
                        "grep FAILED";
    assert_string_equal(shell(check, in(destination, "tree"), in(source, "tree")).text, "");
}

/* Returns the number of faults. */
static uint64_t play_round(struct cluster g, uint64_t seed)
{
    uint64_t random = seed, faults = 0;
    struct gateway *asked = g.nodes[next_random(&random) % g.count];
    size_t destinations = 1 + next_random(&random) % 2;
    printf("seed %" PRIu64 ": ask %s, %zu destinations;", seed, asked->name, destinations);
    make_mixed_tree(in(g.a, "tree"), 18 * MIB, seed);
    json_t *transfer = submit_at(asked, "a:data/tree",
                                 destinations == 1 ? "b:data/tree" : "b,c:data/tree", 24 * MIB);
    for (uint64_t most = 1 + next_random(&random) % 8; faults < most; faults++) {
        pause_up_to(0.5, &random);
        if (has_ended(refresh(asked, transfer)))
            break;
        size_t node = next_random(&random) % (destinations + 2);
        strike(node <= destinations ? g.nodes[node] : asked, &random);
        assert_no_wrong_byte(g.a, g.nodes[destinations]);
    }
    json_t *done = await_end(asked, transfer, "succeeded");
    printf(" %" PRId64 " attempts\n", int_of(done, "attempts"));
    CHECK(int_of(done, "files_done") == int_of(done, "files_total"), done);
    for (size_t i = 1; i <= destinations; i++)
        assert_same_tree(in(g.a, "tree"), in(g.nodes[i], "tree"));
    must("cd %s && chmod -R u+w */data && rm -rf */data/tree", test_dir());
    return faults;
}

/* Once idle, a gateway has only its spare worker, and holds no context. */
static void await_rest(struct cluster g)
{
    for (size_t i = 0; i < g.count; i++) {
        WAIT_FOR(!count_of(endpoints_of(g.nodes[i]), "") && child_count(g.nodes[i]) == 1);
        WAIT_FOR(!on_adapter() ||
                 int_of(expect(get(g.nodes[i], "/v1/units/hfi1_0"), 200), "contexts.free") == 16);
    }
}

TEST(no_wrong_byte_no_false_success_no_hang_and_no_leak)
{
    struct cluster g = cluster_new("a,b,c");
    uint64_t wanted = number_from("CHAOS_FAULTS", 8), seed = number_from("CHAOS_SEED", 1);
    cluster_set(g, "stall_timeout", "1");
    cluster_set(g, "conn_timeout", "5");
    cluster_set(g, "lane_idle_timeout", "0.5");
    cluster_set(g, "lanes_per_peer", "2");
    cluster_set(g, "encrypt_lanes", number_from("CHAOS_ENCRYPT", 0) ? "yes" : "no");
    gateways_allow(WARN_LANE_FAILED);
    gateways_allow("link event on hfi1_0 port 1: ");
    gateways_allow("the spare worker is lost: * ended by signal 9");
    gateways_allow("the * thread has not answered"); /* of a server that was frozen */
    cluster_start(g);
    await_rest(g);
    size_t descriptors = descriptor_count(g.a->pid);
    for (uint64_t faults = 0; faults < wanted; seed++)
        faults += play_round(g, seed);
    await_rest(g);
    /* Connections between the gateways stay open. Each also checks its own count as it stops. */
    for (size_t i = 0; i < g.count; i++) {
        WAIT_FOR(descriptor_count(g.nodes[i]->pid) <= descriptors + 32);
        assert_string_equal(must("ls -A %s", g.nodes[i]->data), "");
    }
}
