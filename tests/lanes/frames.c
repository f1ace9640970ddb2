/* What no working peer can show: checksums, manifests that lie, and another protocol version. */
#include "server/lanes/agreement.h"
#include "tests/harness/harness.h"
#include "worker/entry.h"
#include "worker/frame.h"

TEST(the_header_crc_is_crc8_maxim_and_catches_any_one_bit)
{
    assert_int_equal(crc8_maxim("123456789", 9), 0xa1);
    struct error err;
    struct frame frame = {.type = FRAME_DATA, .length = 3, .offset = 7}, parsed;
    uint8_t message[8 + sizeof frame] = "abc";
    assert_int_equal(frame_append(&frame, message), sizeof message);
    assert_true(frame_parse(message, sizeof message, &parsed, &err));
    for (size_t bit = 64; bit < 8 * sizeof message; bit++) {
        message[bit / 8] ^= (uint8_t)(1U << bit % 8);
        assert_false(frame_parse(message, sizeof message, &parsed, &err));
        message[bit / 8] ^= (uint8_t)(1U << bit % 8);
    }
}

TEST(a_frame_that_says_nothing_more_travels_short)
{
    struct error err;
    struct frame frame = {.type = FRAME_REPLY, .slot = 3, .checksum = 9}, parsed;
    uint8_t message[sizeof frame];
    assert_int_equal(frame_append(&frame, message), 24);
    memset(&parsed, 0xff, sizeof parsed);
    assert_true(frame_parse(message, 24, &parsed, &err));
    assert_memory_equal(&parsed, &frame, sizeof frame);
    frame.offset = 1;
    assert_int_equal(frame_append(&frame, message), sizeof frame);
    assert_false(frame_parse(message, 24, &parsed, &err));
}

TEST(a_chunks_checksum_is_bound_to_its_stream_file_and_offset)
{
    static const struct frame elsewhere[] = {{.stream = 1}, {.file = 1}, {.offset = 1ULL << 32}};
    uint64_t checksum = frame_checksum(&(struct frame){0}, "chunk", 5);
    for (size_t i = 0; i < COUNT_OF(elsewhere); i++)
        assert_int_not_equal(frame_checksum(&elsewhere[i], "chunk", 5), checksum);
}

/* How a receiver takes an entry of which `cut` bytes are missing. */
static enum status verdict(enum entry_type type, const char *path, const char *link, size_t cut)
{
    uint8_t bytes[256];
    struct error err;
    struct entry entry = {.head = {.type = (uint8_t)type}, .path = path, .link = link};
    const uint8_t *at = bytes, *end = bytes + entry_encode(&entry, bytes) - cut;
    return entry_decode(&entry, &at, end, &err) ? STATUS_OK : err.code;
}

TEST(a_receiver_trusts_no_path_and_no_length)
{
    static const char *const paths[] = {"..", "../x", "a/../../x", "/x", "a//b", "a/./b", "a/"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_int_equal(verdict(ENTRY_FILE, paths[i], "", 0), STATUS_PATH_ESCAPES);
        assert_int_equal(verdict(ENTRY_HARDLINK, "x", paths[i], 0), STATUS_PATH_ESCAPES);
        assert_int_equal(verdict(ENTRY_SYMLINK, "x", paths[i], 0), STATUS_OK);
    }
    for (size_t cut = 1; cut <= sizeof(struct entry_head) + 5; cut++)
        assert_int_equal(verdict(ENTRY_FILE, "a/b", "", cut), STATUS_BAD_REPLY);
}

TEST(another_protocol_version_is_named)
{
    struct error err;
    struct agreement agreement;
    const struct offer ours = {.node = "a", .protocol = 1}, theirs = {.node = "b", .protocol = 99};
    assert_false(agreement_reach(&ours, &theirs, &agreement, &err));
    assert_int_equal(err.code, STATUS_MISMATCH);
    assert_contains(err.detail, "b speaks protocol version 99");
}
