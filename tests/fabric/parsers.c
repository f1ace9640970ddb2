/* The pure parts: the CCA files' decoders, the arithmetic of counters, and the rings. */
#include "server/fabric/cca.h"
#include "server/fabric/counters.h"
#include "server/fabric/rings.h"
#include "tests/harness/harness.h"

#include <errno.h>
#include <math.h>

TEST(the_builtin_table_is_libpsm2s)
{
    static const uint16_t start[] = {0x0000, 0xC001, 0x8001, 0x4001, 0x0001, 0xC002};
    for (unsigned i = 0; i < COUNT_OF(start); i++)
        assert_int_equal(cca_builtin_entry(i), start[i]);
    assert_int_equal(cca_builtin_entry(127), 0x4020);
}

TEST(an_entry_allows_at_most_the_whole_rate)
{
    assert_true(cca_rate_share(0, 0) == 1);
    assert_true(cca_rate_share(1, 3) == 1);
    assert_true(cca_rate_share(32, 3) == 0.25);
    assert_true(cca_rate_share(4, 0) == 0.25);
}

/* On the heap and of the exact size, so that the sanitizer sees a read past the end. */
static struct cca_file random_file(const char *name, size_t size, uint64_t *seed)
{
    uint8_t *bytes = malloc(size + !size);
    assert_non_null(bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)next_random(seed);
    return (struct cca_file){name, bytes, size, next_random(seed) % 16 ? 0 : EINVAL};
}

static size_t near(size_t size, uint64_t *seed)
{
    return next_random(seed) % 2 ? size : next_random(seed) % (size + 4);
}

TEST(any_bytes_give_a_mode_a_reason_and_only_what_the_files_hold)
{
    uint64_t seed = 6;
    unsigned tables = 0;
    for (int round = 0; round < 5000; round++) {
        uint16_t limit = (uint16_t)(next_random(&seed) % (round % 8 ? 130 : 2100));
        size_t count = limit + 1u;
        struct cca_file settings = random_file("s", near(CCA_SETTINGS_SIZE, &seed), &seed);
        struct cca_file table = random_file("t", near(2 + 2 * count, &seed), &seed);
        if (table.size >= 2)
            memcpy((void *)table.bytes, &limit, 2);
        struct cca cca;
        memset(&cca, 0x55, sizeof cca);
        cca_decide(&cca, settings, table, (struct cca_options){0});

        bool whole_settings = !settings.error && settings.size == CCA_SETTINGS_SIZE;
        bool whole_table = !table.error && table.size == 2 + 2 * count && count <= CCA_MOST_ENTRIES;
        bool usable = whole_settings && whole_table && count >= CCA_LEAST_ENTRIES;
        assert_int_equal(cca.mode, usable ? CCA_TABLE : CCA_BECN_ECHO);
        assert_in_range(strnlen(cca.reason, sizeof cca.reason), 10, sizeof cca.reason - 1);
        assert_int_equal(cca.has_settings, whole_settings);
        assert_int_equal(cca.table.count, whole_table ? count : 0);
        if (whole_table)
            assert_memory_equal(cca.table.entries, (const char *)table.bytes + 2, 2 * count);
        tables += usable;
        free((void *)settings.bytes);
        free((void *)table.bytes);
    }
    assert_true(tables > 300);
}

/* The rate after one reading a second. */
static double rate_after(const uint64_t values[], size_t count)
{
    struct counter counter = {0};
    for (size_t i = 0; i < count; i++)
        counter_update(&counter, values[i], 1 + (double)i, 0.5);
    return counter.rate;
}
#define RATE_AFTER(...)                                                                            \
    rate_after((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

TEST(a_wrap_keeps_the_rate_and_a_reset_has_none)
{
    assert_true(isnan(RATE_AFTER(5000)));
    assert_true(RATE_AFTER(5000, 5100) == 100);
    assert_true(RATE_AFTER(UINT32_MAX - 9, 90) == 100);
    assert_true(RATE_AFTER(4000000000, 4200000000, 105032704) == 200000000);
    assert_true(isnan(RATE_AFTER(4000000000, 4000000100, 7)));
    assert_true(isnan(RATE_AFTER(5000, 5100, 0)));
    assert_true(isnan(RATE_AFTER(UINT64_MAX - 5, 3)));
    assert_true(RATE_AFTER(1ull << 40, 0, 250) == 250);
}

TEST(a_sample_soon_after_another_keeps_the_rate_and_loses_no_count)
{
    struct counter counter = {0};
    counter_update(&counter, 0, 1, 0.5);
    counter_update(&counter, 100, 2, 0.5);
    counter_update(&counter, 150, 2.001, 0.5);
    assert_true(counter.rate == 100 && counter.rise == 50);
    counter_update(&counter, 300, 3, 0.5);
    assert_true(counter.rate == 200);
}

TEST(history_keeps_an_hour_finely_and_a_day_coarsely)
{
    enum {
        STEP = 5,
        END = 2 * 86400
    };
    static struct port port = {.number = 1};
    static struct unit unit = {.name = "hfi1_0", .port_count = 1, .ports = &port};
    for (int second = 0; second < END; second++) {
        unit.sampled_mono = port.rates[RATE_BECN] = second;
        if (second / STEP != END / STEP - 2)
            rings_record(&unit, STEP);
    }
    json_t *hour = rings_describe("hfi1_0", 1, SPAN_HOUR, STEP);
    json_t *day = rings_describe("hfi1_0", 1, SPAN_DAY, STEP);
    assert_int_equal(count_of(hour, "times"), 720);
    assert_int_equal(int_of(hour, "series.becn_per_second.0"), END - 3600 + 2);
    assert_true(json_is_null(at(hour, "series.becn_per_second.718")));
    assert_int_equal(int_of(hour, "series.becn_per_second.719"), END - 3);
    assert_int_equal(count_of(day, "times"), 288);
    assert_true(number_of(day, "series.becn_per_second.0") == END - 86400 + 149.5);
    json_decref(hour);
    json_decref(day);
    rings_forget(NULL);
}
