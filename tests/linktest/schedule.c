/* The rounds of a link test. */
#include "server/linktest/rounds.h"
#include "tests/harness/harness.h"

enum {
    MOST = 41
};

static void check_rounds(size_t count, bool all_pairs)
{
    bool met[MOST][MOST] = {0};
    size_t partners[MOST] = {0};
    for (unsigned round = 0; round < rounds_needed(count, all_pairs); round++) {
        struct match matches[MOST / 2];
        bool busy[MOST] = {0};
        for (size_t i = round_matches(count, all_pairs, round, matches); i--;) {
            unsigned one = matches[i].one, other = matches[i].other;
            assert_true(one != other && one < count && other < count);
            assert_false(busy[one] || busy[other] || met[one][other]);
            busy[one] = busy[other] = met[one][other] = met[other][one] = true;
            partners[one]++;
            partners[other]++;
        }
    }
    for (size_t i = 0; i < count; i++)
        assert_true(partners[i] == count - 1 || (!all_pairs && partners[i] >= 3));
}

TEST(pairs_are_disjoint_and_never_repeat_and_the_quick_form_stays_short)
{
    for (size_t count = 2; count <= MOST; count++) {
        check_rounds(count, true);
        check_rounds(count, false);
    }
    assert_int_equal(rounds_needed(4096, false), 3);
    assert_int_equal(rounds_needed(4095, false), 4);
}
