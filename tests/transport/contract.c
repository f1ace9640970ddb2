/* What transport.h promises, asked of each transport in each of its modes, and under each hook. */
#include "tests/transport/ends.h"

#include <pthread.h>

enum {
    IN = 0,
    OUT = BUFFERS / 2,
    GUARD = 0xee
};

static void fill(uint8_t *bytes, size_t length, uint64_t seed)
{
    for (size_t i = 0; i < length; i += 8)
        memcpy(bytes + i, &(uint64_t){next_random(&seed)}, 8);
}

static void assert_arrives(struct end *end, size_t index, size_t length, uint32_t data)
{
    static uint8_t expected[BUFFER_SIZE];
    const uint8_t *buffer = end_buffer(end, index);
    struct completion done = end_await(end, buffer);
    assert_int_equal(done.length, length);
    assert_int_equal(done.data, data);
    fill(expected, length, data);
    assert_true(!memcmp(buffer, expected, length));
}

static void send_filled(struct end *end, unsigned channel, size_t index, size_t length,
                        uint32_t data)
{
    fill(end_buffer(end, index), length, data);
    end_send(end, channel, index, length, data);
}

static void bad_addresses_are_refused(struct end *end)
{
    const char *bad[] = {"", "0x", "peer", "0x7", "0x-1", "localhost:1", end->endpoint->address};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(end->endpoint->ops->connect(end->endpoint, bad[i], &end->err));
        assert_int_equal(end->err.code, STATUS_INVALID);
    }
}

/* Both ways at once, on either side of each threshold of a protocol. */
static void every_size_arrives_whole(struct end *end)
{
    static const size_t sizes[] = {0,     1,     64,    65,    8128,  8129,   16000,
                                   16001, 16384, 16385, 24384, 64001, 262208, LONGEST};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        end_buffer(end, IN + i)[sizes[i]] = GUARD;
        end_receive(end, 0, IN + i, LONGEST);
    }
    end_meet(end);
    for (uint32_t i = 0; i < COUNT_OF(sizes); i++)
        send_filled(end, 0, OUT + i, sizes[i], TRANSPORT_DATA_MASK - i);
    for (uint32_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_arrives(end, IN + i, sizes[i], TRANSPORT_DATA_MASK - i);
        assert_int_equal(end_buffer(end, IN + i)[sizes[i]], GUARD);
        end_await(end, end_buffer(end, OUT + i));
    }
}

/* An injected message keeps its place behind a bulk one, and the channels do not mix. */
static void messages_match_in_order_within_a_channel(struct end *end)
{
    uint8_t tiny[64];
    for (unsigned i = 0; i < 4; i++)
        end_receive(end, i / 2, IN + i, LONGEST);
    end_meet(end);
    for (unsigned channel = TRANSPORT_CHANNELS; channel--;) {
        send_filled(end, channel, OUT + channel, 100000, 2 * channel);
        fill(tiny, sizeof tiny, 2 * channel + 1);
        end_post(end, end->endpoint->ops->inject,
                 (struct message){channel, 2 * channel + 1, tiny, sizeof tiny, tiny});
        memset(tiny, 0, sizeof tiny);
    }
    for (unsigned i = 0; i < 4; i++)
        assert_arrives(end, IN + i, i % 2 ? sizeof tiny : 100000, i);
    end_await(end, end_buffer(end, OUT));
    end_await(end, end_buffer(end, OUT + 1));
}

/* Three times over, so that whatever a message holds must be given back. */
static void the_most_may_be_posted(struct end *end)
{
    enum {
        COUNT = TRANSPORT_CHANNELS * TRANSPORT_MOST_POSTED
    };
    uint32_t *in = (uint32_t *)end_buffer(end, IN), *out = (uint32_t *)end_buffer(end, OUT);
    for (uint32_t round = 0; round < 3; round++) {
        for (uint32_t i = 0; i < COUNT; i++) {
            struct message message = {i % 2, 0, &in[i], sizeof *in, &in[i]};
            assert_int_equal(end->endpoint->ops->receive(end->endpoint, &message, &end->err),
                             TRANSPORT_DONE);
        }
        end_meet(end);
        for (uint32_t i = 0; i < COUNT; i++) {
            out[i] = round * COUNT + i;
            end_post(end, end->endpoint->ops->send,
                     (struct message){i % 2, i, &out[i], sizeof *out, &out[i]});
        }
        for (uint32_t i = 0; i < COUNT; i++) {
            assert_int_equal(end_await(end, &in[i]).data, i);
            assert_int_equal(in[i], round * COUNT + i);
            end_await(end, &out[i]);
        }
    }
}

static void *wake_soon(void *endpoint)
{
    clock_sleep(0.01);
    ((struct endpoint *)endpoint)->ops->wake(endpoint);
    return NULL;
}

/* A wait that is not cut short outlasts the test. */
static void waits_end_when_they_should(struct end *end)
{
    struct endpoint *endpoint = end->endpoint;
    pthread_t thread;
    endpoint->ops->wake(endpoint);
    endpoint->ops->wait(endpoint, 3600);
    assert_int_equal(pthread_create(&thread, NULL, wake_soon, endpoint), 0);
    endpoint->ops->wait(endpoint, 3600);
    pthread_join(thread, NULL);

    unsigned waits = 0;
    for (double until = clock_now() + 0.03; clock_now() < until; waits++) {
        assert_ok(end, end_poll(end));
        endpoint->ops->wait(endpoint, 0.01);
    }
    assert_in_range(waits, 0, 20); /* it sleeps, and does not spin */

    if (!endpoint->ops->wakes_on_arrival(endpoint))
        return;
    if (end->first)
        end_receive(end, 0, IN, LONGEST);
    end_meet_idle(end);
    if (!end->first)
        send_filled(end, 0, IN, LONGEST, 7);
    while (end_poll(end) && !end->done_count)
        endpoint->ops->wait(endpoint, 3600);
    end_await(end, end_buffer(end, IN));
}

static void keep_the_contract(struct end *end)
{
    end_open(end);
    assert_true(text_starts(end->info.name, end->lane.kind));
    assert_int_equal(end->endpoint->inject_size, 64);
    bad_addresses_are_refused(end);
    end_swap_addresses(end);
    assert_ok(end, end->endpoint->ops->connect(end->endpoint, end->peer_address, &end->err));
    every_size_arrives_whole(end);
    messages_match_in_order_within_a_channel(end);
    the_most_may_be_posted(end);
    end_meet(end);
    waits_end_when_they_should(end);
    end_meet(end);
    assert_int_equal(end->done_count, 0); /* nothing completed twice, and no inject at all */
    assert_int_equal(int_of(end_details(end), "sent.inject"), 2);
    end_close(end, true);
}

/* The survivor hears nothing that was not sent, and can still give up its endpoint. */
static void survive_the_peer(struct end *end)
{
    end_connect(end);
    end_receive(end, 0, IN, LONGEST);
    end_receive(end, 0, IN + 1, LONGEST);
    end_meet(end);
    if (!end->first) {
        send_filled(end, 0, OUT, 100000, 1);
        end_meet(end);
        _exit(EXIT_SUCCESS);
    }
    assert_arrives(end, IN, 100000, 1);
    end_meet_idle(end);
    end_outlive(end);
    struct message message = {0, 0, end_buffer(end, OUT), 100000, NULL};
    bool usable = end->endpoint->ops->send(end->endpoint, &message, &end->err) != TRANSPORT_FAILED;
    for (int i = 0; usable && i < 1000; i++)
        usable = end_poll(end);
    assert_true(usable || end->err.code == STATUS_LANE_FAILED);
    for (size_t i = 0; i < end->done_count; i++)
        assert_null(end->done[i].context);
    end_close(end, true);
}

static void check(struct lane lane)
{
    at_both_ends(lane, keep_the_contract);
    lane.flags = format("%s --timeout 0.05", lane.flags);
    at_both_ends(lane, survive_the_peer);
}

TEST(psm2)
{
    check((struct lane){.kind = "psm2/shm", .flags = ""});
}

TEST(ofi)
{
    check((struct lane){.kind = "ofi", .flags = ""});
}

/* scripts/hardware-report runs this on both nodes at once. */
TEST(between_two_nodes)
{
    const char *kind = getenv("CONTRACT_KIND"), *host = getenv("CONTRACT_HOST");
    const char *place = getenv("CONTRACT_PLACE");
    if (!kind || !host || !place)
        test_skip("no second node was named");
    bool first = text_starts(place, format("%s:", host));
    static const char *const flags[] = {"", "--tagged-rma no", "--hook perf"};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        at_this_end((struct lane){kind, flags[i], i % 2 ? TAG_LAYOUT_60 : 0, .host = host},
                    keep_the_contract, first, place);
    at_this_end((struct lane){kind, "--timeout 0.05", .host = host}, survive_the_peer, first,
                place);
}

#ifndef __SANITIZE_THREAD__ /* the rest has no other use of threads */
TEST(psm2_on_the_software_adapter)
{
    check((struct lane){.kind = "psm2/hfi", .flags = ""});
    check(
        (struct lane){.kind = "psm2/hfi", .flags = "--tagged-rma no", .tag_layout = TAG_LAYOUT_60});
}

TEST(psm2_with_active_messages)
{
    check((struct lane){.kind = "psm2/shm", .flags = "--tagged-rma no"});
    at_both_ends(
        (struct lane){.kind = "psm2/shm", .flags = "--tagged-rma no", .tag_layout = TAG_LAYOUT_60},
        keep_the_contract);
}

TEST(psm2_in_the_other_layout_and_copy_modes)
{
    check((struct lane){.kind = "psm2/shm",
                        .flags = "",
                        .tag_layout = TAG_LAYOUT_60,
                        .copy_mode = COPY_MODE_CMA_GET});
    check((struct lane){.kind = "psm2/shm", .flags = "", .copy_mode = COPY_MODE_NONE});
}

TEST(ofi_with_other_providers)
{
    /* One through ofi_rxm, as verbs is; one with no IP and no way to sleep, as opx is. */
    at_both_ends((struct lane){.kind = "ofi", .flags = "--ofi-provider tcp"}, keep_the_contract);
    at_both_ends((struct lane){.kind = "ofi", .flags = "--ofi-provider shm"}, keep_the_contract);
}

TEST(under_each_hook)
{
    static const char *const hooks[] = {"--hook noop", "--hook perf", "--hook fault"};
    for (size_t i = 0; i < COUNT_OF(hooks); i++) {
        check((struct lane){.kind = "psm2/shm", .flags = hooks[i]});
        check((struct lane){.kind = "ofi", .flags = hooks[i]});
    }
}
#endif
