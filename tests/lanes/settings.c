/* Each lane setting has its effect. */
#include "tests/copying/copying.h"

#include <sched.h>

static char *progress_task(const json_t *endpoint)
{
    return format("%d/task/%d", (int)int_of(endpoint, "pid"),
                  (int)int_of(endpoint, "progress_thread"));
}

static void assert_pinned(const json_t *endpoint, int core)
{
    assert_string_equal(dump(at(endpoint, "cpus")), format("[%d]", core));
    assert_string_equal(proc_status(progress_task(endpoint), "Cpus_allowed_list"),
                        format("%d", core));
}

TEST(prog_affinity_pins_the_progress_thread_alone)
{
    struct cluster g = cluster_new("a,b");
    int first = own_core(false), last = own_core(true);
    gateway_set(g.a, "prog_affinity", "%d:%d:2", first, first);
    gateway_env(g.b, "FI_PSM2_PROG_AFFINITY", "%ld", last - sysconf(_SC_NPROCESSORS_CONF));
    cluster_start(g);
    write_random(in(g.a, "x"), MIB, 1);
    copy(g.a, "a:data/x", "b:data/x", "");
    assert_pinned(endpoint_to(g.a, "b"), first);
    assert_pinned(endpoint_to(g.b, "a"), last);
    const char *masks = must("cat /proc/%d/task/*/status", worker_to(g.a, "b"));
    assert_contains(masks,
                    format("Cpus_allowed_list:\t%s\n", proc_status("self", "Cpus_allowed_list")));
}

TEST(without_prog_affinity_the_process_mask_holds)
{
    struct cluster g = cluster_new("a,b");
    g.a->prefix = format("taskset -c %d", own_core(true));
    cluster_start(g);
    expect(probe(g.a, "b", "latency"), 200);
    assert_pinned(endpoint_to(g.a, "b"), own_core(true));
    cpu_set_t cores;
    assert_int_equal(sched_getaffinity(0, sizeof cores, &cores), 0);
    assert_int_equal(count_of(endpoint_to(g.b, "a"), "cpus"), CPU_COUNT(&cores));
}

static long sleeps(const char *task)
{
    return strtol(proc_status(task, "voluntary_ctxt_switches"), NULL, 10);
}

/* Whether the first thread sleeps and wakes 300 times while the second does less than a third. */
static bool wakes_far_more_often(const char *quick, const char *slow)
{
    long quick_before = sleeps(quick), slow_before = sleeps(slow);
    WAIT_FOR(sleeps(quick) > quick_before + 300);
    return 3 * (sleeps(slow) - slow_before) < sleeps(quick) - quick_before;
}

TEST(prog_interval_paces_an_idle_progress_thread)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "prog_interval", "500");
    gateway_set(g.b, "prog_interval", "100000");
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    copy(g.a, "a:data/x", "b:data/x", "");
    const char *quick = progress_task(endpoint_to(g.a, "b"));
    const char *slow = progress_task(endpoint_to(g.b, "a"));
    WAIT_FOR(wakes_far_more_often(quick, slow));
    assert_true(wakes_far_more_often(quick, slow));
}

TEST(chunk_size_and_window)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "chunk_size", "1500K");
    cluster_set(g, "window", "1");
    cluster_start(g);
    copy_threshold_sizes(g, "psm2/shm");
    json_t *endpoint = endpoint_to(g.a, "b");
    CHECK(int_of(endpoint, "chunk_size") == MIB && int_of(endpoint, "window") == 1, endpoint);
}

TEST(ends_with_different_sizes_still_understand_each_other)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "chunk_size", "2M");
    gateway_set(g.a, "window", "32");
    gateway_set(g.a, "inject_size", "8192");
    gateway_set(g.b, "chunk_size", "1");
    gateway_set(g.b, "window", "2");
    gateway_set(g.b, "inject_size", "0");
    cluster_start(g);
    make_mixed_tree(in(g.a, "tree"), 9 * MIB, 1);
    copy(g.a, "a:data/tree", "b:data/tree", "");
    copy(g.b, "b:data/tree", "a:data/back", "");
    assert_same_tree(in(g.a, "tree"), in(g.a, "back"));
    assert_int_equal(int_of(endpoint_to(g.a, "b"), "chunk_size"),
                     int_of(endpoint_to(g.b, "a"), "chunk_size"));
}

TEST(delay_holds_the_endpoint_open_before_it_closes)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "lane_idle_timeout", "0.3");
    cluster_set(g, "delay", "1");
    cluster_start(g);
    write_random(in(g.a, "x"), 4 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/x", "b:data/x", KIB);
    pid_t worker = worker_to(g.a, "b");
    double start = clock_now();
    cancel(g.a, transfer);
    WAIT_FOR(!process_alive(worker));
    assert_true(clock_now() - start > 1.2);
}

/* What a's transport has counted, once it has reported every copy. */
static json_t *details_after_all_sizes(struct cluster g)
{
    cluster_start(g);
    copy_threshold_sizes(g, "psm2/shm");
    json_t *endpoint;
    int64_t sent = strtoll(must("cat %s/* | wc -c", in(g.a, "sizes")), NULL, 10);
    WAIT_FOR(int_of(endpoint = endpoint_to(g.a, "b"), "bytes_sent") == sent);
    return at(endpoint, "details");
}

TEST(sizes_around_each_threshold_arrive_by_injection_eager_send_and_rendezvous)
{
    struct cluster g = cluster_new("a,b");
    json_t *details = details_after_all_sizes(g);
    assert_int_equal(count_of(endpoints_of(g.a), ""), 1);
    assert_string_equal(staged_files(g.b), "");
    CHECK(int_of(details, "sent.inject") && int_of(details, "sent.eager") &&
              int_of(details, "sent.rendezvous") && !int_of(details, "sent.active_messages"),
          details);
    assert_string_equal(text_of(details, "tag_layout"), "tag64");
}

TEST(without_tagged_rma_or_injection_and_with_the_peers_tag60)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "tagged_rma", "no");
    gateway_env(g.a, "FI_PSM2_INJECT_SIZE", "0");
    gateway_env(g.b, "FI_PSM2_TAG_LAYOUT", "tag60");
    gateway_set(g.b, "copy_mode", "none");
    json_t *details = details_after_all_sizes(g);
    CHECK(!int_of(details, "sent.inject") && !int_of(details, "sent.rendezvous") &&
              int_of(details, "sent.active_messages"),
          details);
    assert_string_equal(text_of(details, "tag_layout"), "tag60");
    assert_string_equal(text_of(details, "copy_mode"), "none");
}

TEST(with_disconnect_a_lane_still_closes_without_a_fault)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "disconnect", "yes");
    cluster_set(g, "lane_idle_timeout", "0.05");
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    for (int i = 0; i < 3; i++) {
        assert_int_equal(int_of(copy(g.a, "a:data/x", "b:data/x", ""), "attempts"), 1);
        WAIT_FOR(!count_of(endpoints_of(g.a), "") && !count_of(endpoints_of(g.b), ""));
    }
}
