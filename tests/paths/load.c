/* The storm at a job's start: many clients at once, while scans and traps go on. */
#include "tests/paths/fixtures.h"
#include "tests/paths/mock_sa.h"

enum {
    CLIENTS = 50
};

TEST(a_miss_asks_the_sa_once_however_many_wait)
{
    struct mock *sa = mock_start(60);
    for (int node = 10; node <= 60; node++)
        sa->absent[node] = true;
    struct gateway *a = mock_gateway("a");
    const char *socket = use_acm_socket(a);
    gateway_set(a, "sa_queries", "5");
    start_scanned(a);
    for (int node = 10; node <= 60; node++)
        sa->absent[node] = false;

    int fds[CLIENTS], packets = sa->packets;
    sa->fault = FAULT_HOLD;
    for (int i = 0; i < CLIENTS; i++)
        acm_ask(fds[i] = acm_connect(socket), mock_lid(10), 0);
    WAIT_FOR(counter_of(a, "queries_shared_total") == CLIENTS - 1);
    mock_release();
    for (int i = 0; i < CLIENTS; i++)
        assert_int_equal(acm_receive(fds[i]).hdr.status, ACM_STATUS_SUCCESS);
    assert_int_equal(sa->packets - packets, 1 + 4); /* its node record, and its LMC group */

    /* Different questions queue behind the limit, and the gateway can stop meanwhile. */
    int64_t sent = counter_of(a, "sa_queries_total");
    sa->fault = FAULT_HOLD;
    for (int i = 0; i < CLIENTS; i++)
        acm_ask(fds[i], mock_lid(11 + i), 0);
    WAIT_FOR(counter_of(a, "acm_requests_total") == 2 * CLIENTS);
    assert_int_equal(counter_of(a, "sa_queries_total") - sent, 5);
    gateway_stop(a);
    assert_int_equal(acm_receive(fds[0]).hdr.status, ACM_STATUS_ENOTCONN);
}

TEST(readers_always_get_their_path_during_scans_and_traps)
{
    struct mock *sa = mock_start(30);
    struct gateway *a = mock_gateway("a"), *b = mock_gateway("b");
    gateway_link(a, b);
    const char *socket = use_acm_socket(a);
    gateway_set(a, "scan_interval", "0.1");
    gateway_set(a, "sa_check_interval", "0.1");
    start_scanned(b);
    start_scanned(a);
    int fd = acm_connect(socket);
    for (unsigned round = 0; counter_of(a, "scans_total") < 5; round++) {
        sa->absent[30] = round % 2;
        mock_trap(64 + round % 2, 30);
        for (unsigned node = 1; node < 30; node++)
            acm_ask(fd, mock_lid(node), 0);
        assert_string_equal(text_of(paths_to(a, "b"), "destination.node"), "b");
        for (unsigned node = 1; node < 30; node++) {
            struct acm_msg reply = acm_receive(fd);
            assert_true(!reply.hdr.status && reply.hdr.tid == mock_lid(node));
        }
    }
    assert_int_equal(counter_of(a, "cache_misses_total"), 0);
}
