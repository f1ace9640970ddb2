/* Trees and queues of real size. */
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

static char *curl_command(const struct gateway *gateway)
{
    return format("curl -sS --noproxy '*' -H 'Authorization: Bearer %s'", gateway->token);
}

/* Follows the list to its end, and leaves the ids in a file, sorted. Returns their number. */
static int64_t list_ids(const struct gateway *gateway, const char *states, const char *file)
{
    return strtoll(
        must("cd %s && cursor= && while %s -o page \"%s/v1/transfers?limit=1000&state=%s$cursor\" "
             "&& jq -r '.transfers[].id' page && cursor=$(jq -er '\"&cursor=\" + (.next_cursor "
             "// empty)' page); do :; done | sort -u | tee %s | wc -l",
             test_dir(), curl_command(gateway), gateway->url, states, file),
        NULL, 10);
}

/* QUEUE_FINISH=10000 waits for the whole queue. */
TEST(ten_thousand_queued_transfers_outlive_a_crash_and_more_are_refused)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "max_queued_transfers", "10000");
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    expect(http(g.a, (struct call){"POST", "/v1/drain", .body = ""}), 200);
    const char *replies =
        must("cd %s && seq 10040 | sed 's|.*|next\\nurl %s/v1/transfers\\nnoproxy *\\n"
             "header \"Authorization: Bearer %s\"\\n"
             "data {\"source\":\"a:data/x\",\"destination\":\"b:data/&\"}|' | sed 1d | "
             "curl -sS -Z --no-progress-meter -K - >replies && "
             "jq -r '.id // empty' replies | sort >accepted && wc -l <accepted && "
             "jq -r '.code // empty' replies | uniq -c | xargs",
             test_dir(), g.a->url, g.a->token);
    assert_string_equal(replies, "10000\n40 limit_reached\n");
    expect_problem(post_transfer(g.a, "a:data/x", "b:data/y", ""), 429, "limit_reached",
                   "max_queued_transfers");
    expect(get(g.a, "/healthz"), 200);

    gateway_kill(g.a);
    gateway_start(g.a);
    assert_int_equal(list_ids(g.a, "queued,running", "kept"), 10000);
    must("cd %s && cmp accepted kept", test_dir());
    expect(http(g.a, (struct call){.method = "DELETE", .path = "/v1/drain"}), 200);
    int64_t wanted = (int64_t)number_from("QUEUE_FINISH", 100);
    for (int64_t done = 0, before = 0; done < wanted; before = done)
        WAIT_FOR((clock_sleep(0.2), done = list_ids(g.a, "succeeded", "done")) > before);
    assert_int_equal(list_ids(g.a, "failed,cancelled", "lost"), 0);
    assert_true(strtoll(must("cat %s/* | wc -c", g.b->data), NULL, 10) >= wanted);
    copy(g.a, "a:data/x", "b:data/urgent", "'priority':1");
}
