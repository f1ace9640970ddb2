/* Encrypted lanes: when they are, what passes over them, and what a capture of one shows. */
#include "tests/copying/copying.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <pthread.h>
#include <stdatomic.h>

#define NAME "salaries-of-the-board"
#define CONTENT "a line that nobody else may read"

static bool is_encrypted(const json_t *object)
{
    assert_true(json_is_boolean(at(object, "encrypted")));
    return json_is_true(at(object, "encrypted"));
}

/* Of the packets on one port of the test's own bridge. */
struct capture {
    int socket;
    atomic_bool stops;
    size_t bytes, names, contents;
};

static void *capture_packets(void *arg)
{
    struct capture *capture = arg;
    char packet[1 << 17];
    for (;;) {
        bool stops = capture->stops;
        ssize_t size = recv(capture->socket, packet, sizeof packet, 0);
        if (size < 0 && stops)
            return NULL;
        if (size < 0)
            continue;
        capture->bytes += (size_t)size;
        capture->names += !!memmem(packet, (size_t)size, NAME, strlen(NAME));
        capture->contents += !!memmem(packet, (size_t)size, CONTENT, strlen(CONTENT));
    }
}

static void capture_copies(struct cluster g, const char *setting, struct capture *capture)
{
    pthread_t thread;
    const struct sockaddr_ll port = {.sll_family = AF_PACKET,
                                     .sll_protocol = htons(ETH_P_ALL),
                                     .sll_ifindex = (int)if_nametoindex("port1")};
    *capture = (struct capture){.socket = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0)};
    assert_int_equal(bind(capture->socket, (const struct sockaddr *)&port, sizeof port), 0);
    setsockopt(capture->socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000},
               sizeof(struct timeval));
    setsockopt(capture->socket, SOL_SOCKET, SO_RCVBUF, &(int){8 << 20}, sizeof(int));
    cluster_set(g, "encrypt_lanes", setting);
    cluster_start(g);
    assert_int_equal(pthread_create(&thread, NULL, capture_packets, capture), 0);
    const char *destination = format("b:data/%s", setting);
    json_t *done = copy(g.a, "a:data/tree", destination, "'rate_limit':2000000");
    copy(g.a, "a:data/tree", destination, "'existing':'checksum'");
    capture->stops = true;
    pthread_join(thread, NULL);
    close(capture->socket);
    assert_int_equal(is_encrypted(done), !strcmp(setting, "yes"));
    assert_same_tree(in(g.a, "tree"), in(g.b, "%s", setting));
    gateway_stop(g.a);
    gateway_stop(g.b);
}

TEST(a_capture_shows_neither_names_nor_content)
{
    static struct capture clear, encrypted;
    struct cluster g = cluster_on_network("a,b");
    write_text(in(g.a, "tree/" NAME ".d/" NAME ".small"), CONTENT);
    must("cd %s && yes " CONTENT " | head -c 1000001 >" NAME " && ln -s " NAME " link",
         in(g.a, "tree"));
    capture_copies(g, "no", &clear);
    assert_true(clear.names > 0 && clear.contents > 0);
    capture_copies(g, "yes", &encrypted);
    assert_true(encrypted.bytes > 500000); /* a capture that falls behind drops packets */
    assert_int_equal(encrypted.names + encrypted.contents, 0);
}

TEST(trees_and_probes_pass_both_ways_on_each_transport)
{
    static const char *const transports[] = {"psm2", "ofi"};
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "encrypt_lanes", "yes");
    make_mixed_tree(in(g.a, "tree"), 3 * MIB + 1, 1);
    for (size_t i = 0; i < COUNT_OF(transports); i++) {
        cluster_set(g, "transports", transports[i]);
        cluster_start(g);
        assert_true(is_encrypted(copy(g.a, "a:data/tree", format("b:data/%zu", i), "")));
        assert_true(is_encrypted(copy(g.a, format("b:data/%zu", i), format("a:data/%zu", i), "")));
        assert_same_tree(in(g.a, "tree"), in(g.a, "%zu", i));
        assert_true(is_encrypted(endpoint_to(g.b, "a")));
        expect(probe(g.a, "b", i ? "latency" : "bandwidth"), 200);
        gateway_stop(g.a);
        gateway_stop(g.b);
    }
}

TEST(an_altered_chunk_is_sent_again_and_a_broken_copy_resumes)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "encrypt_lanes", "yes");
    gateway_set(g.b, "hook", "fault");
    gateway_set(g.b, "fault_corrupt", "0.2");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    write_random(in(g.a, "x"), 16 * MIB + 3, 1);
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:data/x", 24 * MIB), 4 * MIB);
    kill(worker_to(g.b, "a"), SIGKILL);
    json_t *done = await_end(g.a, transfer, "succeeded");
    CHECK(int_of(done, "chunks_resent") > 0 && is_encrypted(done), done);
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

TEST(yes_refuses_no_and_one_clear_lane_makes_a_broadcast_clear)
{
    struct cluster g = cluster_new("a,b,c");
    gateway_set(g.a, "encrypt_lanes", "yes");
    gateway_set(g.c, "encrypt_lanes", "no");
    gateways_allow("encrypt_lanes yes");
    cluster_start(g);
    write_random(in(g.a, "x"), 2 * MIB, 1);
    const char *why = "a has encrypt_lanes yes, and c has encrypt_lanes no";
    await_failure(g.a, submit(g.a, "a:data/x", "c:data/x", ""), "peer_mismatch", why);
    expect_problem(probe(g.c, "a", "latency"), 502, "peer_mismatch", why);
    assert_false(is_encrypted(copy(g.a, "a:data/x", "b,c:data/x", "")));
    assert_true(is_encrypted(endpoint_to(g.b, "a")) && !is_encrypted(endpoint_to(g.b, "c")));
}

TEST(lanes_are_encrypted_while_the_cluster_key_changes)
{
    struct cluster g = cluster_new("a,b,c");
    const char *keys[] = {format("%s/old", test_dir()), format("%s/new", test_dir())};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        must("umask 077; echo %032zu >%s", i, keys[i]);
    for (size_t i = 0; i < g.count; i++) {
        gateway_set(g.nodes[i], "cluster_key_file", "%s", keys[i > 0]);
        if (i < 2)
            gateway_set(g.nodes[i], "second_cluster_key_file", "%s", keys[i == 0]);
    }
    cluster_set(g, "encrypt_lanes", "yes");
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    assert_true(is_encrypted(copy(g.a, "a:data/x", "b:data/x", "")));
    assert_true(is_encrypted(copy(g.a, "a:data/x", "c:data/x", "")));
    assert_true(is_encrypted(copy(g.c, "c:data/x", "b:data/y", "")));
}
