/* Trees of real size. */
#include "tests/copying/copying.h"

TEST(this_machines_headers_and_documents_show_rsync_no_difference)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "export", "usr=/usr:ro");
    cluster_start(g);
    json_t *headers = submit(g.a, "a:usr/include", "b:data/include", "");
    json_t *documents = submit(g.b, "a:usr/share/doc", "b:data/doc", "");
    headers = await_end(g.a, headers, "succeeded");
    CHECK(int_of(headers, "files_done") > 100, headers);
    await_end(g.b, documents, "succeeded");
    assert_same_tree("/usr/include", in(g.b, "include"));
    assert_same_tree("/usr/share/doc", in(g.b, "doc"));
}

TEST(many_small_files_travel_in_bounded_memory)
{
    struct cluster g = cluster_new("a,b");
    /* The sanitizer would hold on to what was freed. */
    for (size_t i = 0; i < g.count; i++)
        gateway_env(g.nodes[i], "ASAN_OPTIONS", "quarantine_size_mb=1");
    cluster_start(g);
    make_small_files(in(g.a, "tree"), 10000, 4 * KIB);
    json_t *done = copy(g.a, "a:data/tree", "b:data/tree", "");
    assert_int_equal(int_of(done, "files_done"), 10000);
    CHECK(number_of(done, "files_per_second") > 0, done);
    const pid_t pids[] = {g.a->pid, g.b->pid, worker_to(g.a, "b"), worker_to(g.b, "a")};
    for (size_t i = 0; i < COUNT_OF(pids); i++)
        assert_in_range(peak_memory(pids[i]), 1, 128 * MIB);
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
}
