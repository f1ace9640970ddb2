/* The recorder and the archive, on a made-up clock: sizes, peaks, damage and age. */
#include "server/fabric/snapshots.h"
#include "server/history/archive.h"
#include "server/history/digest.h"
#include "server/history/recorder.h"
#include "tests/harness/harness.h"

#include <math.h>

enum {
    WEEK = 7 * 86400
};

static void free_settings(void *settings)
{
    settings_free(settings);
}

/* Samples each 5 s for a week. Returns the records' bytes, and adds them to the digest. */
static size_t record_week(bool flapping, struct digest *digest)
{
    static struct port port;
    static struct unit unit = {.name = "hfi1_0",
                               .port_count = 1,
                               .ports = &port,
                               .free_contexts = 1,
                               .celsius = {NAN, NAN, NAN, NAN},
                               .pci_way.gbps = NAN};
    static struct snapshot snapshot = {.unit_count = 1, .units = {&unit}};
    struct error err;
    struct settings *settings = settings_defaults(&err);
    test_defer(free_settings, settings);
    snapshots_start(settings);
    port = (struct port){.number = 1, .active = true, .was_active = true};
    struct recorder recorder = {.interval = 5, .step = recorder_least_step(WEEK), .keep = WEEK};
    size_t bytes = 0;
    for (int second = 5; second <= WEEK; second += 5) {
        unit.sampled_at = unit.sampled_mono = 1e6 + second;
        port.congested = flapping && second % 2;
        port.rates[RATE_BECN] = second == 300000 ? 5e6 : 10;
        recorder_sample(&recorder, &snapshot, &unit, 0);
        for (; recorder.unwritten_count; recorder_drop_oldest(&recorder)) {
            digest_add_step(digest, &recorder.unwritten->span);
            bytes += sizeof(struct step);
        }
    }
    recorder_visit(&recorder, RECORD_STEP, digest_add_step, digest);
    recorder_free(&recorder);
    return bytes;
}

TEST(a_week_fits_its_room_whatever_the_port_does_and_keeps_its_peak)
{
    for (int flapping = 0; flapping < 2; flapping++) {
        struct digest digest = {.window = {1e6, 1e6 + WEEK, .points = 7}};
        size_t bytes = record_week(flapping, &digest);
        assert_true(bytes * 17 / 16 < BYTES_PER_PORT);
        const struct port_digest *port = digest.ports.items;
        assert_true(fabs(port->covered - WEEK) < 1);
        assert_true(fabs(port->faults[FAULT_CONGESTION].seconds - flapping * WEEK / 2.0) < 10);
        assert_true(port->points[3].peaks[RATE_BECN] == 5e6 &&
                    port->points[2].peaks[RATE_BECN] == 10);
        digest_free(&digest);
    }
}

static void add_job(void *jobs, const struct span *span)
{
    *(char **)jobs = format("%s%u ", *(char **)jobs, ((const struct stay *)span)->job);
}

static char *jobs_in(const struct archive *archive)
{
    struct error err;
    char *jobs = "";
    assert_true(archive_read(archive, RECORD_STAY, 0, INFINITY, add_job, (void *)&jobs, &err));
    return jobs;
}

static void append(const struct archive *archive, uint32_t job, double at)
{
    struct error err;
    struct record record = {RECORD_STAY, .stay = {{0, at, at}, job, 0}};
    assert_true(archive_append(archive, &record, &err));
}

TEST(a_torn_or_damaged_record_costs_only_itself)
{
    struct archive archive = {.keep = WEEK};
    COPY_TEXT(archive.folder, test_dir());
    for (uint32_t job = 1; job <= 3; job++)
        append(&archive, job, 1e9);
    must("cd %s && truncate -s -5 *.jobs1 && printf x | dd of=$(ls *.jobs1) bs=1 seek=25 "
         "conv=notrunc",
         test_dir());
    append(&archive, 4, 1e9);
    assert_string_equal(jobs_in(&archive), "2 4 ");
}

TEST(the_oldest_files_go_by_age_and_by_size_but_not_those_of_a_later_format)
{
    struct archive archive = {.keep = WEEK};
    COPY_TEXT(archive.folder, test_dir());
    write_text(format("%s/1-2.steps2", test_dir()), "later");
    for (uint32_t days = 8; days >= 2; days -= 2)
        append(&archive, days, clock_wall() - days * 86400.0);
    archive_trim(&archive, BYTES_PER_PORT);
    assert_string_equal(jobs_in(&archive), "6 4 2 ");
    archive_trim(&archive, 2 * sizeof(struct stay));
    assert_string_equal(jobs_in(&archive), "4 2 ");
    assert_true(exists(format("%s/1-2.steps2", test_dir())));
}
