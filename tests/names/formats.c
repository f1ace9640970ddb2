/* The pure parts of the name service: addresses, names and wire messages. */
#include "server/names/names.h"
#include "server/names/wire.h"
#include "tests/harness/harness.h"

static const char *normal(const char *text)
{
    char address[ADDRESS_SIZE];
    struct error err;
    return format("%s", address_normalize(text, address, &err) ? address : err.detail);
}

TEST(an_address_has_one_spelling)
{
    static const char *const cases[][2] = {
        {"fi_addr_psmx2://50b02:0", "fi_addr_psmx2://50b02:0"},
        {" FI_ADDR_PSMX2://00050B02:0\r\n", "fi_addr_psmx2://50b02:0"},
        {"fi_addr_psmx2://0x50b02:0x0", "fi_addr_psmx2://50b02:0"},
        {"0x50B02", "fi_addr_psmx2://50b02:0"},
        {"fi_addr_psmx2://50b02:7ffd1234567800", "fi_addr_psmx2://50b02:0"},
        {"fi_addr_psmx2://50b02:7ffd1234560301", "fi_addr_psmx2://50b02:301"},
        {"fi_addr_psmx2://ffffffffffffffff:0", "fi_addr_psmx2://ffffffffffffffff:0"},
        {"fi_sockaddr_in://10.0.0.1:4000", "fi_sockaddr_in://10.0.0.1:4000"},
        {"fi_sockaddr_in6://[FE80:0::1]:4000", "fi_sockaddr_in6://[fe80::1]:4000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(normal(cases[i][0]), cases[i][1]);
}

TEST(a_bad_address_is_refused_with_the_reason)
{
    static const char *const malformed[] = {"",
                                            "50b02",
                                            "0x",
                                            "fi_addr_psmx2://50b02",
                                            "fi_addr_psmx2://50b02:",
                                            "fi_addr_psmx2://-1:0",
                                            "fi_addr_psmx2://50b02:0:0",
                                            "fi_addr_psmx2://10000000000000000:0",
                                            "fi_sockaddr_in://host:1",
                                            "fi_sockaddr_in://10.0.0.1:65536",
                                            "fi_sockaddr_in6://[::1"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_contains(normal(malformed[i]), "is not an address");
    assert_contains(normal("fi_addr_psmx2://0:0"), "epid 0");
    assert_contains(normal("fi_addr_psmx2://ffff:10002"), "source address");
    assert_contains(normal("fi_addr_psmx2://50b02:3"), "unknown type");
}

static void assert_decoded(const char *address, const char *part)
{
    json_t *decoded = address_decode(address);
    const char *text = dump(decoded);
    json_decref(decoded);
    assert_contains(text, part);
}

TEST(an_epid_is_decoded_by_its_version)
{
    assert_decoded("0xfe80001234560b62",
                   "\"lid\":1193046,\"context\":11,\"subcontext\":3,\"shm_only\":false");
    assert_decoded("0x1200340b79", "\"lid\":52,\"context\":11,\"subcontext\":3,\"shm_only\":false");
    assert_decoded(
        "0x4d20000000a",
        "\"lid\":null,\"context\":null,\"subcontext\":null,\"shm_only\":true,\"pid\":1234");
    assert_decoded("0x50b07",
                   "\"lid\":null,\"context\":null,\"subcontext\":null,\"shm_only\":null");
    assert_decoded("fi_addr_psmx2://50b02:301", "\"scalable_id\":3");
    assert_decoded("fi_sockaddr_in://10.0.0.1:4000", "null");
}

TEST(no_name_can_be_taken_for_another_kind_of_key)
{
    static const char *const good[] = {"a", "job.42/rank-0", "_svc:db@n1"};
    static const char *const bad[] = {"",   "/a",  "a/",    "a//b", "a/../b",
                                      "#7", "a b", "x://y", "a\n",  "caf\xc3\xa9"};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_true(name_check(good[i], &err) && key_kind(good[i]) == KEY_NAME);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(name_check(bad[i], &err));
}

TEST(the_port_follows_from_the_uuid)
{
    assert_int_equal(wire_port("00FF00FF-0000-0000-0000-00FF00FF00FF"), 64256);
    assert_int_equal(wire_port("01000000-0000-0000-0000-000000000000"), 4097);
}

TEST(a_wire_message_is_short_until_it_is_whole_and_survives_a_round_trip)
{
    uint64_t seed = 5;
    unsigned complete = 0;
    for (int round = 0; round < 20000; round++) {
        uint8_t bytes[WIRE_LONGEST], again[WIRE_LONGEST];
        for (size_t i = 0; i < sizeof bytes; i++) /* mostly small values, to get past the checks */
            bytes[i] = (uint8_t)(next_random(&seed) % 4 ? next_random(&seed) % (i ? 4 : 1) : seed);
        struct wire_message message, back;
        size_t size = 0;
        enum wire_outcome outcome;
        while ((outcome = wire_parse(bytes, size, &message)) == WIRE_SHORT)
            assert_true(++size <= WIRE_LONGEST);
        if (outcome == WIRE_BAD)
            continue;
        complete++;
        assert_int_equal(wire_format(&message, again), size);
        assert_int_equal(wire_parse(again, size, &back), WIRE_COMPLETE);
        assert_int_equal(back.service, message.service);
        assert_memory_equal(&back.address, &message.address, sizeof back.address);
        assert_true(message.address.rest <= UINT16_MAX);
    }
    assert_in_range(complete, 2000, 18000);
}
