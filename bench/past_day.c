/* Writes a day of one busy port's history, up to now, into a state folder: past_day STATE_DIR */
#include "base/clock.h"
#include "server/history/archive.h"

enum {
    DAY = 86400,
    STEP = 60,
    JOB_STEPS = 5,
};

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("Usage: past_day STATE_DIR\n", stderr);
        return 2;
    }
    struct archive archive = {.keep = 7 * DAY};
    struct error err;
    snprintf(archive.folder, sizeof archive.folder, "%s/history", argv[1]);
    double start = clock_wall() - DAY;
    for (int i = 0; i < DAY / STEP; i++) {
        struct span span = {.from = start + i * STEP, .to = start + (i + 1) * STEP};
        struct record port = {RECORD_STEP, .step = {span, "hfi1_0", .port = 1}};
        for (size_t rate = RATE_TRANSMIT_BYTES; rate <= RATE_RECEIVE_PACKETS; rate++)
            port.step.means[rate] = port.step.peaks[rate] = (float)(random_u64() % 10000000000);
        span.from -= (JOB_STEPS - 1) * STEP;
        struct record job = {RECORD_STAY, .stay = {span, .job = 1}};
        if (!archive_append(&archive, &port, &err) ||
            (i % JOB_STEPS == JOB_STEPS - 1 && !archive_append(&archive, &job, &err))) {
            fprintf(stderr, "past_day: %s\n", err.detail);
            return 1;
        }
    }
    return 0;
}
