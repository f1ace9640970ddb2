/* What no working peer sends on an encrypted lane: frames that are altered, repeated or foreign. */
#include "worker/cipher.h"

#include "tests/harness/harness.h"

#define SECRET "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
#define OTHER_SECRET "10112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
#define CONTENT "the content"

struct end {
    struct cipher_keys keys;
    struct cipher cipher;
    uint64_t last_numbers[4];
};

struct packet {
    uint8_t bytes[sizeof CONTENT + FRAME_ROOM];
    size_t size;
};

static void end_free(void *end)
{
    cipher_close(&((struct end *)end)->cipher);
    free(end);
}

static struct end *end_new(const char *secret, bool from_asker)
{
    struct error err;
    struct end *end = calloc(1, sizeof *end);
    assert_non_null(end);
    test_defer(end_free, end);
    end->cipher.keys = &end->keys;
    assert_true(cipher_keys_derive(&end->keys, secret, from_asker, &err));
    return end;
}

static struct packet send_on(struct end *end, uint16_t slot, uint32_t length)
{
    struct packet packet = {.bytes = CONTENT};
    struct cipher_tag tag;
    struct frame frame = {.type = FRAME_DATA, .slot = slot, .length = length};
    assert_true(cipher_encrypt_payload(&end->cipher, packet.bytes, length, &tag));
    packet.size = cipher_append(&end->cipher, 0, &frame, &tag, packet.bytes);
    return packet;
}

static bool takes(struct end *end, unsigned channel, struct packet packet)
{
    struct error err;
    struct frame frame;
    struct cipher_tag tag;
    if (!cipher_parse(&end->cipher, channel, end->last_numbers, COUNT_OF(end->last_numbers),
                      packet.bytes, packet.size, &frame, &tag, &err) ||
        !cipher_decrypt_payload(&end->cipher, packet.bytes, frame.length, &tag))
        return false;
    assert_memory_equal(packet.bytes, CONTENT, frame.length);
    return true;
}

TEST(a_frame_with_any_bit_changed_or_any_length_cut_is_refused)
{
    struct end *sender = end_new(SECRET, true), *receiver = end_new(SECRET, true);
    for (uint32_t length = 0; length <= sizeof CONTENT; length += sizeof CONTENT) {
        struct packet packet = send_on(sender, 1, length);
        for (size_t bit = 0; bit < 8 * packet.size; bit++) {
            struct packet altered = packet, cut = packet;
            altered.bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
            cut.size = bit / 8;
            assert_false(takes(receiver, 0, cut));
            assert_false(takes(receiver, 0, altered));
            receiver->last_numbers[1] = 0;
        }
        assert_true(takes(receiver, 0, packet));
    }
}

TEST(a_frame_is_taken_once_though_slots_overtake_each_other)
{
    struct end *sender = end_new(SECRET, true), *receiver = end_new(SECRET, true);
    struct packet first = send_on(sender, 0, 5), second = send_on(sender, 1, 5);
    assert_true(takes(receiver, 0, second));
    assert_true(takes(receiver, 0, first));
    assert_false(takes(receiver, 0, first));
    assert_true(takes(receiver, 0, send_on(sender, 1, 5)));
    assert_false(takes(receiver, 0, second));
    assert_false(takes(receiver, 0, send_on(sender, 4, 5)));
}

TEST(a_frame_of_another_lane_direction_or_channel_is_refused)
{
    struct packet packet = send_on(end_new(SECRET, true), 0, 5);
    assert_false(takes(end_new(OTHER_SECRET, true), 0, packet));
    assert_false(takes(end_new(SECRET, false), 0, packet));
    assert_false(takes(end_new(SECRET, true), 1, packet));
    assert_true(takes(end_new(SECRET, true), 0, packet));
}

TEST(a_payload_cannot_move_to_another_header)
{
    struct end *sender = end_new(SECRET, true);
    struct packet first = send_on(sender, 0, 8), second = send_on(sender, 1, 8);
    size_t tag = first.size - sizeof(struct cipher_tag);
    assert_memory_not_equal(first.bytes, second.bytes, 8);
    memcpy(second.bytes, first.bytes, 8);
    memcpy(second.bytes + tag, first.bytes + tag, sizeof(struct cipher_tag));
    assert_false(takes(end_new(SECRET, true), 0, second));
}

TEST(frames_pass_across_a_change_of_key_in_any_order)
{
    struct end *sender = end_new(SECRET, true), *receiver = end_new(SECRET, true);
    struct packet packets[3];
    sender->keys.last_number = NUMBERS_FOR_A_KEY - 4;
    for (uint16_t slot = 0; slot < 3; slot++)
        packets[slot] = send_on(sender, slot, 5);
    assert_int_equal(sender->cipher.epoch, 1);
    for (size_t slot = 3; slot--;)
        assert_true(takes(receiver, 0, packets[slot]));
}
