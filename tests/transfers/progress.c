/* What a user sees of a transfer while it runs. */
#include "tests/copying/copying.h"

#include <math.h>

TEST(a_running_transfer_shows_its_rate_and_why_it_is_slow)
{
    struct cluster g = cluster_up("a,b,c");
    write_random(in(g.a, "x"), 64 * MIB, 1);
    json_t *transfer = submit_at(g.c, "a:data/x", "b:data/x", MIB);
    CHECK(json_is_null(at(transfer, "finished_at")), transfer);
    json_t *now = await_bytes(g.c, transfer, 3 * MIB / 2);
    CHECK(has_state(now, "running") && int_of(now, "bytes_total") == 64 * MIB, now);
    CHECK(int_of(now, "files_total") == 1 && int_of(now, "files_done") == 0, now);
    CHECK(number_of(now, "bytes_per_second") > 0, now);
    CHECK(number_of(now, "bytes_per_second") < 4 * MIB && number_of(now, "seconds_left") > 15, now);
    assert_string_equal(text_of(now, "transport"), "psm2/shm");
    WAIT_FOR((now = at(refresh(g.c, transfer), "time_spent"),
              number_of(now, "throttle") > number_of(now, "source_disk") +
                                               number_of(now, "transport") +
                                               number_of(now, "destination_disk")));
}

struct event {
    const char *id;
    json_t *data;
};

static void release(void *json)
{
    json_decref(json);
}

/* The whole events of one type in a stream's file. */
static size_t read_events(const char *path, const char *type, struct event *events, size_t most)
{
    size_t count = 0;
    for (char *block = read_text(path), *end; (end = strstr(block, "\n\n")); block = end + 2) {
        *end = '\0';
        const char *id = strstr(block, "id: "), *data = strstr(block, "data: ");
        if (!id || !data || !strstr(block, format("event: %s\n", type)) || count == most)
            continue;
        events[count].id = format("%.*s", (int)strcspn(id + 4, "\n"), id + 4);
        events[count].data = json_loads(data + 6, 0, NULL);
        test_defer(release, events[count++].data);
    }
    return count;
}

TEST(events_follow_a_transfer_and_can_be_taken_up_again)
{
    static struct event all[1000], later[1000];
    struct cluster g = cluster_up("a,b");
    write_random(in(g.a, "x"), 4 * MIB, 1);
    const char *stream = follow_events(g.a, NULL);
    json_t *done = copy(g.a, "a:data/x", "b:data/x", "'rate_limit':4000000");
    size_t count;
    WAIT_FOR((count = read_events(stream, "transfer", all, COUNT_OF(all))) &&
             has_ended(all[count - 1].data));
    assert_true(count >= 3);
    for (size_t i = 1; i < count; i++) {
        assert_string_equal(text_of(all[i].data, "id"), text_of(done, "id"));
        assert_true(int_of(all[i].data, "bytes_done") >= int_of(all[i - 1].data, "bytes_done"));
        assert_false(has_ended(all[i - 1].data));
    }
    CHECK(has_state(all[count - 1].data, "succeeded"), all[count - 1].data);

    const char *again = follow_events(g.a, all[0].id);
    WAIT_FOR(read_events(again, "transfer", later, COUNT_OF(later)) >= count - 1);
    for (size_t i = 1; i < count; i++)
        assert_string_equal(later[i - 1].id, all[i].id);
}

TEST(events_follow_an_endpoint_from_opening_to_closed)
{
    static struct event events[100];
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "lane_idle_timeout", "0.1");
    cluster_start(g);
    const char *stream = follow_events(g.b, NULL);
    expect(probe(g.a, "b", "latency"), 200);
    size_t count;
    WAIT_FOR((count = read_events(stream, "endpoint", events, COUNT_OF(events))) &&
             has_state(events[count - 1].data, "closed"));
    assert_string_equal(text_of(events[0].data, "peer"), "a");
    assert_contains(read_text(stream), "\"connected\"");
}

TEST(a_reader_that_has_stopped_holds_nobody_up)
{
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "x"), "x");
    const char *output = format("%s/stopped-reader", test_dir());
    pid_t reader = background(output, "curl -sN --noproxy '*' -H 'Authorization: Bearer %s' %s%s",
                              g.a->token, g.a->url, "/v1/events");
    WAIT_FOR(*read_text(output));
    kill(reader, SIGSTOP);
    const char *stream = follow_events(g.a, NULL);
    /* Each event repeats the globs, so that a few transfers fill the reader's socket. */
    const char *globs = "'x'";
    for (int i = 0; i < 200; i++)
        globs = format("%s,'%0250d'", globs, i);
    for (int i = 0; i < 40; i++)
        copy(g.a, "a:data/x", "b:data/x", format("'exclude':[%s]", globs));
    copy(g.a, "a:data/x", "b:data/the-last", "");
    WAIT_FOR(!shell("grep -q the-last %s", stream).status);
}

TEST(a_retry_does_not_count_what_it_finds_at_the_destination_as_speed)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, WARN_LANE_FAILED);
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*peer_timeout");
    gateway_set(g.a, "peer_timeout", "1");
    gateway_set(g.a, "stall_timeout", "1");
    cluster_start(g);
    write_random(in(g.a, "x"), 16 * MIB, 1);
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:data/x", 8 * MIB), 8 * MIB);
    gateway_kill(g.b);
    transfer = await_failure(g.a, transfer, "peer_unreachable", "peer_timeout");
    gateway_start(g.b);
    expect(probe(g.a, "b", "latency"), 200);
    retry(g.a, transfer);
    double fastest = 0;
    WAIT_FOR(
        (transfer = refresh(g.a, transfer),
         fastest = fmax(fastest, json_number_value(json_object_get(transfer, "bytes_per_second"))),
         has_ended(transfer)));
    CHECK(has_state(transfer, "succeeded") && fastest < 12 * MIB, transfer);
    CHECK(json_number_value(json_object_get(transfer, "earlier_seconds")) > 1, transfer);
}
