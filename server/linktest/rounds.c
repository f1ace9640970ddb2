/* The circle method: one seat stays while the others turn. With an odd count, that one is empty. */
#include "server/linktest/rounds.h"

#include <sys/param.h>

enum {
    QUICK_PARTNERS = 3
};

static size_t turning_seats(size_t count)
{
    return count % 2 ? count : count - 1;
}

unsigned rounds_needed(size_t count, bool all_pairs)
{
    size_t all = count < 2 ? 0 : turning_seats(count);
    return (unsigned)(all_pairs ? all : MIN(all, QUICK_PARTNERS + count % 2));
}

size_t round_matches(size_t count, bool all_pairs, unsigned round, struct match *matches)
{
    size_t seats = turning_seats(count), rounds = rounds_needed(count, all_pairs), made = 0;
    if (!seats || !rounds)
        return 0;
    /* The quick rounds are spread out, so that a node's partners are on different switches. */
    size_t turn = round * seats / rounds;
    if (seats < count)
        matches[made++] = (struct match){(unsigned)turn, (unsigned)seats};
    for (size_t i = 1; i <= seats / 2; i++)
        matches[made++] =
            (struct match){(unsigned)((turn + i) % seats), (unsigned)((turn + seats - i) % seats)};
    return made;
}
