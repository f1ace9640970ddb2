/* Mounts that hang in mid-copy. The export "data" is sound, and "mnt" fails. */
#include "tests/copying/adapter.h"
#include "tests/faultyfs/faultyfs.h"

enum end {
    SOURCE,
    DESTINATION
};

struct scene {
    struct cluster g;
    struct gateway *node; /* the one whose mount fails */
    struct faulty *fs;
    const char *source, *destination; /* exports */
};

static struct scene scene_new(struct cluster g, enum end end)
{
    struct gateway *node = g.nodes[end];
    const char *mount = format("%s/mnt", node->dir);
    assert_int_equal(mkdir(mount, 0755), 0);
    struct scene scene = {g, node, faulty_mount(mount, (struct quirks){0}),
                          end == SOURCE ? "a:mnt" : "a:data", end == SOURCE ? "b:data" : "b:mnt"};
    gateway_set(node, "export", "mnt=%s", mount);
    gateway_allow(node, "the export 'mnt' on * hangs");
    cluster_set(g, "stall_timeout", "1");
    write_random(in(g.a, "x"), 6 * MIB, 1);
    write_random(format("%s/x", scene.fs->backing), end == SOURCE ? 6 * MIB : 0, 1);
    return scene;
}

/* Reads and writes hang after a file's first MiB, whatever is done to the process. */
static struct fault *hang_in_mid_copy(const struct scene *scene)
{
    return faulty_add(scene->fs, (struct fault){.calls = ON_READ | ON_WRITE,
                                                .from = 1 * MIB,
                                                .hangs = true,
                                                .unkillable = true});
}

static json_t *submit_to_hang(const struct scene *scene, int number)
{
    return submit(scene->g.a, format("%s/x", scene->source),
                  format("%s/copy%d", scene->destination, number), "");
}

static json_t *copy_sound_file(struct cluster g)
{
    json_t *done = copy(g.a, "a:data/x", "b:data/sound", "");
    assert_same_file(in(g.a, "x"), in(g.b, "sound"));
    return done;
}

static int64_t streams_on(const struct gateway *gateway)
{
    json_t *count = at(endpoints_of(gateway), "0.streams");
    return json_integer_value(count);
}

static void await_contexts_free(const struct gateway *gateway)
{
    WAIT_FOR(json_array_size(endpoints_of(gateway)) == 0);
    WAIT_FOR(int_of(expect(get(gateway, "/v1/units/hfi1_0"), 200), "contexts.free") == 16);
}

static void times_out_and_frees_the_context(enum end end)
{
    struct scene scene = scene_new(cluster_on_adapter("a,b", 1), end);
    struct cluster g = scene.g;
    cluster_set(g, "peer_timeout", "2");
    cluster_set(g, "lane_idle_timeout", "0.3");
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    struct fault *hang = hang_in_mid_copy(&scene);
    json_t *transfer = submit_to_hang(&scene, 0);
    assert_contains(text_of(await_waiting(g.a, transfer, "mnt"), "waiting"), scene.node->name);
    WAIT_FOR(find_by(at(get(scene.node, "/v1/health").json, "findings"), "code", "export_hung"));
    await_failure(g.a, transfer, "unavailable", "peer_timeout");
    await_contexts_free(g.a);
    await_contexts_free(g.b);
    assert_true(hang->waiting > 0);
    hang->lifted = true;
}

TEST(a_hung_source_is_named_times_out_and_frees_the_context)
{
    times_out_and_frees_the_context(SOURCE);
}

TEST(a_hung_destination_is_named_times_out_and_frees_the_context)
{
    times_out_and_frees_the_context(DESTINATION);
}

TEST(a_drain_frees_the_context_of_a_stuck_worker)
{
    struct scene scene = scene_new(cluster_on_adapter("a,b", 1), DESTINATION);
    struct cluster g = scene.g;
    cluster_start(g);
    struct fault *hang = hang_in_mid_copy(&scene);
    await_waiting(g.a, submit_to_hang(&scene, 0), "mnt");
    pid_t worker = worker_to(g.b, "a");
    expect(http(g.b, (struct call){.method = "POST", .path = "/v1/drain"}), 200);
    await_contexts_free(g.b);
    assert_true(hang->waiting > 0);
    hang->lifted = true;
    WAIT_FOR(!exists(format("/proc/%d/fd/0", worker)));
}

TEST(a_cancel_frees_the_context_of_a_stuck_worker)
{
    struct scene scene = scene_new(cluster_on_adapter("a,b", 1), SOURCE);
    struct cluster g = scene.g;
    cluster_set(g, "lane_idle_timeout", "0.3");
    cluster_start(g);
    struct fault *hang = hang_in_mid_copy(&scene);
    json_t *transfer = submit_to_hang(&scene, 0);
    WAIT_FOR(hang->waiting > 0);
    cancel(g.a, transfer);
    await_contexts_free(g.a);
    assert_true(hang->waiting > 0);
    hang->lifted = true;
}

TEST(a_gateway_stops_in_mid_hang_and_both_contexts_are_free)
{
    struct scene scene = scene_new(cluster_on_adapter("a,b", 1), DESTINATION);
    struct cluster g = scene.g;
    cluster_start(g);
    struct fault *hang = hang_in_mid_copy(&scene);
    await_waiting(g.a, submit_to_hang(&scene, 0), "mnt");
    gateway_stop(g.b);
    gateway_start(g.b);
    expect(http(g.b, (struct call){.method = "POST", .path = "/v1/drain"}), 200);
    await_contexts_free(g.a);
    await_contexts_free(g.b);
    assert_true(hang->waiting > 0);
    hang->lifted = true;
}

/* More copies than a lane has slots. */
static void many_hang(enum end end)
{
    json_t *transfers[40];
    struct scene scene = scene_new(cluster_new("a,b"), end);
    struct cluster g = scene.g;
    cluster_set(g, "stall_timeout", "2");
    gateways_allow(WARN_LANE_FAILED "*stuck in storage");
    cluster_start(g);
    struct fault *hang = faulty_add(
        scene.fs, (struct fault){.calls = ON_READ | ON_WRITE, .hangs = true, .unkillable = true});
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        transfers[i] = submit_to_hang(&scene, (int)i);
    WAIT_FOR(streams_on(g.a) == COUNT_OF(transfers));
    await_waiting(g.a, transfers[0], "mnt");
    json_t *done = copy_sound_file(g);
    CHECK(int_of(done, "attempts") == 1, done);

    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        cancel(g.a, transfers[i]);
    WAIT_FOR(streams_on(g.a) == 0 && streams_on(g.b) == 0);
    copy_sound_file(g);
    hang->lifted = true;
}

TEST(forty_copies_from_a_hung_source_leave_room_for_others)
{
    many_hang(SOURCE);
}

TEST(forty_copies_to_a_hung_destination_leave_room_for_others)
{
    many_hang(DESTINATION);
}

TEST(cancelled_copies_cannot_use_a_lane_up)
{
    struct scene scene = scene_new(cluster_new("a,b"), SOURCE);
    struct cluster g = scene.g;
    gateways_allow(WARN_LANE_FAILED "*stuck in storage");
    cluster_start(g);
    write_random(format("%s/sound", scene.fs->backing), 1 * MIB, 2);
    struct fault *hang =
        faulty_add(scene.fs, (struct fault){.calls = ON_READ, .glob = "/x*", .hangs = true});
    for (int i = 0; i < 34; i++) {
        int before = hang->hits;
        write_random(format("%s/x%d", scene.fs->backing, i), 100 * KIB, 1);
        json_t *transfer = submit(g.a, format("a:mnt/x%d", i), format("b:data/x%d", i), "");
        WAIT_FOR(hang->hits > before);
        cancel(g.a, transfer);
    }
    copy(g.a, "a:mnt/sound", "b:data/sound", "");
    assert_contains(gateway_log(g.a), "stuck in storage");
    hang->lifted = true;
}

static void wakes_after_a_cancel(size_t size)
{
    struct scene scene = scene_new(cluster_new("a,b"), DESTINATION);
    struct cluster g = scene.g;
    const char *copied = format("%s/copy0", scene.fs->backing);
    cluster_start(g);
    write_random(in(g.a, "x"), size, 1);
    struct fault *hang =
        faulty_add(scene.fs, (struct fault){.calls = ON_SYNC, .times = 1, .hangs = true});
    json_t *transfer = submit_to_hang(&scene, 0);
    WAIT_FOR(hang->waiting > 0);
    cancel(g.a, transfer);
    WAIT_FOR(streams_on(g.b) == 0);
    write_text(copied, "written since");
    hang->lifted = true;
    WAIT_FOR(!*must("find %s -name '.psmgate*'", scene.fs->backing));
    assert_string_equal(read_text(copied), "written since");
}

TEST(a_large_file_whose_sync_returns_after_a_cancel_is_not_put_in_place)
{
    wakes_after_a_cancel(1 * MIB);
}

TEST(a_small_file_whose_sync_returns_after_a_cancel_is_not_put_in_place)
{
    wakes_after_a_cancel(1 * KIB);
}

/* The progress thread would fall silent if it made one of these calls, and the lane be replaced. */
static void outlasts(enum end end, unsigned calls, const char *glob)
{
    struct scene scene = scene_new(cluster_new("a,b"), end);
    struct fault slow = {.calls = calls, .hangs = true};
    COPY_TEXT(slow.glob, glob);
    cluster_start(scene.g);
    struct fault *hang = faulty_add(scene.fs, slow);
    json_t *transfer = submit_to_hang(&scene, 0);
    WAIT_FOR(hang->waiting > 0);
    json_t *beside = submit_at(scene.g.a, "a:data/x", "b:data/sound", 3 * MIB);
    CHECK(int_of(await_end(scene.g.a, beside, "succeeded"), "attempts") == 1, beside);
    hang->lifted = true;
    json_t *done = await_end(scene.g.a, transfer, "succeeded");
    CHECK(int_of(done, "attempts") == 1, done);
}

TEST(a_long_sync_is_waited_for)
{
    outlasts(DESTINATION, ON_SYNC, "");
}

TEST(a_slow_write_is_waited_for)
{
    outlasts(DESTINATION, ON_WRITE, "");
}

TEST(a_close_that_hangs_holds_up_no_lane)
{
    outlasts(SOURCE, ON_CLOSE, "/x");
}

TEST(a_destination_that_hangs_at_its_opening_is_named)
{
    struct scene scene = scene_new(cluster_new("a,b"), DESTINATION);
    struct cluster g = scene.g;
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:mnt/copy", 4 * MIB), 1);

    struct fault *hang =
        faulty_add(scene.fs, (struct fault){.calls = ON_STAT, .glob = "/copy", .hangs = true});
    kill(worker_to(g.b, "a"), SIGKILL);
    await_waiting(g.a, transfer, "the export 'mnt' does not answer");
    hang->lifted = true;
    await_end(g.a, transfer, "succeeded");
    assert_same_file(in(g.a, "x"), format("%s/copy", scene.fs->backing));
}
