/* libpsm2's rules against its own tables, and the parsers against any bytes. */
#include "server/paths/common/rules.h"
#include "server/paths/acm/message.h"
#include "server/paths/cache/table.h"
#include "tests/harness/harness.h"

enum {
    NONE = RULE_UNKNOWN
};

TEST(static_ipd_is_libpsm2s_table)
{
    static const int peers[5][2] = {{100, 100}, {80, 60}, {40, 30}, {25, 20}, {10, 5}};
    static const struct {
        int own[3], ipd[5];
    } rows[] = {
        {{300}, {7, 15, 31, 63, 127}},
        {{200}, {3, 7, 15, 31, 63}},
        {{168}, {1, 3, 7, 15, 31}},
        {{120, 112, 100}, {0, 1, 3, 7, 15}},
        {{80, 60}, {NONE, 0, 1, 3, 7}},
        {{40, 30}, {NONE, NONE, 0, 1, 3}},
        {{25, 20}, {NONE, NONE, NONE, 0, 1}},
        {{10, 5}, {NONE, NONE, NONE, NONE, 0}},
        {{14, 56}, {NONE, NONE, NONE, NONE, NONE}},
    };
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        for (size_t i = 0; i < 3 && rows[row].own[i]; i++) {
            int own = rows[row].own[i];
            for (size_t column = 0; column < 10; column++) {
                int peer = peers[column / 2][column % 2];
                assert_int_equal(rule_static_ipd(own, peer),
                                 peer > own ? NONE : rows[row].ipd[column / 2]);
            }
            assert_int_equal(rule_static_ipd(own, 120), NONE);
            assert_int_equal(rule_static_ipd(own, 56), NONE);
        }
    }
}

TEST(the_slower_of_static_ipd_and_table_entry_counts)
{
    static const int cases[][5] = {
        /* static, the entry's IPD and divisor, the active ones */
        {0, 0, 0, 0, 0}, {0, 1, 3, 1, 3}, {3, 0, 0, 4, 0},
        {3, 3, 2, 4, 0}, {3, 4, 2, 4, 2}, {3, 9, 1, 9, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct throttle active =
            rule_throttle(cases[i][0], (struct throttle){cases[i][1], cases[i][2]});
        assert_int_equal(active.ipd, cases[i][3]);
        assert_int_equal(active.divisor, cases[i][4]);
    }
}

TEST(groups_have_at_most_eight_paths_and_start_by_context)
{
    static const unsigned counts[] = {1, 2, 4, 8, 8, 8, 8, 8};
    for (unsigned lmc = 0; lmc < COUNT_OF(counts); lmc++) {
        assert_int_equal(rule_path_count(lmc, SELECT_ADAPTIVE), counts[lmc]);
        assert_int_equal(rule_path_count(lmc, SELECT_STATIC_BASE), 1);
    }
    assert_int_equal(rule_start_path(SELECT_ADAPTIVE, 4, 1, 5, 3), 3);
    assert_int_equal(rule_start_path(SELECT_STATIC_SRC, 8, 1, 7, 3), 1);
    assert_int_equal(rule_start_path(SELECT_STATIC_DEST, 4, 1, 5, 4), 2);
    assert_int_equal(rule_start_path(SELECT_STATIC_DEST, 4, 1, 5, NONE), NONE);
    assert_int_equal(rule_start_path(SELECT_ADAPTIVE, 2, 1, NONE, NONE), 1);
    assert_int_equal(rule_start_path(SELECT_ADAPTIVE, 1, 0, 5, 3), 0);
    assert_int_equal(rule_start_path(SELECT_ADAPTIVE, 4, 0, 4, 3), 0);
}

TEST(ranges_and_time_outs_read_as_libpsm2_reads_them)
{
    struct size_range range;
    assert_true(rule_no_lmc_range("16:4096", &range) && range.low == 16 && range.high == 4096);
    static const char *const bad[] = {"", "12", "9:3", "a:b", ":4", "4:"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_true(!rule_no_lmc_range(bad[i], &range) && range.low == UINT32_MAX &&
                    range.high == UINT32_MAX);

    static const char *const timeouts[][2] = {
        {"160:640:2", "160:640:2"}, {"20:80:3", "20:80:3"}, {"900", "900:900:2"},
        {"50:10:4", "50:50:4"},     {"::5", "160:640:5"},   {"soon", "160:640:2"},
    };
    for (size_t i = 0; i < COUNT_OF(timeouts); i++) {
        struct errchk got;
        assert_int_equal(rule_errchk(timeouts[i][0], &got), i < 5);
        assert_string_equal(format("%d:%d:%d", (int)got.min_ms, (int)got.max_ms, got.factor),
                            timeouts[i][1]);
    }
    assert_int_equal(rule_errchk_for_lifetime(14).max_ms, 640);
    assert_int_equal(rule_errchk_for_lifetime(18).max_ms, 160 + 1073);
    assert_int_equal(rule_mtu_bytes(6), 8192);
    assert_int_equal(rule_mtu_bytes(7), 10240);
}

TEST(destinations_are_told_apart_by_their_form)
{
    static const char *const forms[][2] = {
        {"12", "LID 12"},
        {"0xBFFF", "LID 49151"},
        {"0x11750100000021", "GUID 0x11750100000021"},
        {"0x0000000000000021", "GUID 0x21"},
        {"0011750100000021", "GUID 0x11750100000021"},
        {"0011:7501:0000:002A", "GUID 0x1175010000002a"},
        {"FE80:0000:0000:0000:0011:7501:0000:0021", "GID fe80::11:7501:0:21"},
        {"n01 hfi1_0", "the name 'n01 hfi1_0'"},
        {"cafe", "the name 'cafe'"},
    };
    struct destination destination;
    struct error err;
    char text[100];
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_true(destination_parse(forms[i][0], &destination, &err));
        assert_string_equal(destination_text(&destination, text, sizeof text), forms[i][1]);
    }
    static const char *const bad[] = {"", "0", "0xc000", "65535", "fe80::"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(destination_parse(bad[i], &destination, &err));
}

/* An exact copy of a few changed bytes' worth, so that the sanitizer sees any read past its end. */
static uint8_t *mutate(const void *original, size_t *size, uint64_t *seed)
{
    size_t whole = *size;
    if (next_random(seed) % 3 == 0)
        *size = 1 + next_random(seed) % whole;
    uint8_t *bytes = malloc(*size);
    if (!bytes)
        abort();
    memcpy(bytes, original, *size);
    for (uint64_t changes = next_random(seed) % 6; changes--;)
        bytes[next_random(seed) % *size] = (uint8_t)(next_random(seed) >> next_random(seed) % 64);
    return bytes;
}

static size_t count_sound_records(const struct sa_packet *packet, const uint8_t *end)
{
    struct node_record node;
    struct fabric_record fabric;
    struct ibv_path_record path;
    struct gid gid;
    uint16_t number;
    size_t sound = mad_notice(packet, &number, &gid) + mad_top_lid(packet, &number);
    if (mad_path(packet, &path)) {
        assert_in_range(be16toh(path.dlid), 1, LAST_UNICAST_LID);
        sound++;
    }
    for (size_t i = 0; i < packet->count; i++) {
        assert_true(packet->records + i * packet->stride < end);
        if (mad_node(packet, i, &node)) {
            assert_in_range(node.lid, 1, LAST_UNICAST_LID);
            assert_in_range(strlen(node.description), 0, 64);
            sound++;
        }
        sound += mad_fabric(packet, i, &fabric);
    }
    return sound;
}

TEST(no_packet_of_the_sa_is_read_past_its_end)
{
    struct sa_request requests[6];
    mad_ask_nodes(&requests[0]);
    mad_ask_node(&requests[1], 0x101, 0, "");
    mad_ask_path(&requests[2], 0x101, 0x101, 1, 0);
    mad_ask_fabrics(&requests[3], 1);
    mad_ask_switch(&requests[4], 1);
    mad_subscribe(&requests[5], TRAP_PORT_IN_SERVICE, true);
    uint64_t seed = 7;
    size_t sound = 0, answers = 0;
    for (size_t round = 0; round < 60000; round++) {
        const struct sa_request *request = &requests[round % COUNT_OF(requests)];
        uint8_t reply[56 + 3 * 128];
        memset(reply, 1, sizeof reply);
        memcpy(reply, request->bytes, 56);
        reply[3] |= 0x80;
        reply[45] = 16;
        size_t size = sizeof reply;
        uint8_t *bytes = mutate(reply, &size, &seed);
        struct sa_packet packet;
        if (mad_parse(bytes, size, &packet)) {
            answers += mad_answers(request, &packet);
            sound += count_sound_records(&packet, bytes + size);
        }
        free(bytes);
    }
    assert_true(sound > 10000 && answers > 10000);
}

TEST(no_ibacm_message_is_read_past_its_end)
{
    struct {
        struct acm_hdr header;
        struct acm_ep_addr_data entries[2];
    } message = {{ACM_VERSION, ACM_OP_RESOLVE, .length = sizeof message},
                 {{ACM_EP_FLAG_SOURCE, ACM_EP_INFO_ADDRESS_IP, .info.addr = {10, 0, 0, 1}},
                  {ACM_EP_FLAG_DEST, .type = ACM_EP_INFO_NAME}}};
    memset(message.entries[1].info.name, 'N', ACM_MAX_ADDRESS);
    uint64_t seed = 11;
    size_t served = 0;
    for (size_t round = 0; round < 60000; round++) {
        size_t size = sizeof message, length = 0;
        uint8_t *bytes = mutate(&message, &size, &seed);
        struct acm_request request;
        enum acm_framing framing = acm_parse(bytes, size, &request, &length);
        free(bytes);
        if (framing != ACM_COMPLETE)
            continue;
        assert_in_range(length, ACM_MSG_HDR_LENGTH, size);
        assert_in_range(strlen(request.destination.text), 0, ACM_MAX_ADDRESS);
        struct acm_reply reply;
        acm_reply_path(&reply, &request, &request.path, request.destination.text);
        assert_int_equal(reply.size, sizeof message);
        served += !request.status;
    }
    assert_true(served > 10000);
}
