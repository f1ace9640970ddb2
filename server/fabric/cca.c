#include "server/fabric/cca.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* The files are packed and in host byte order. */
static uint16_t u16_at(const uint8_t *bytes)
{
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static bool has_size(size_t size, size_t wanted, struct error *err)
{
    if (!size)
        return fail(err, STATUS_INVALID, "is empty");
    if (size < wanted)
        return fail(err, STATUS_INVALID, "is truncated: %zu bytes of %zu", size, wanted);
    return size == wanted || fail(err, STATUS_INVALID, "is oversized: more than %zu bytes", wanted);
}

bool cca_parse_settings(const void *bytes, size_t size, struct cca_settings *settings,
                        struct error *err)
{
    *settings = (struct cca_settings){0};
    if (!has_size(size, CCA_SETTINGS_SIZE, err))
        return false;
    const uint8_t *at = bytes;
    memcpy(&settings->control_map, at, sizeof settings->control_map);
    settings->port_control = u16_at(at + 4);
    at += 6;
    for (unsigned sl = 0; sl < SL_COUNT; sl++, at += 6)
        settings->levels[sl] = (struct cca_level){
            .increase = at[0], .timer_us = u16_at(at + 2), .threshold = at[4], .min_index = at[5]};
    return true;
}

bool cca_parse_table(const void *bytes, size_t size, struct cca_table *table, struct error *err)
{
    table->count = 0;
    if (size < 2)
        return has_size(size, 2, err);
    size_t count = u16_at(bytes) + 1u;
    if (size == 2 && count == 1)
        return fail(err, STATUS_INVALID, "holds no table: the fabric manager has set none");
    if (count > CCA_MOST_ENTRIES)
        return fail(err, STATUS_INVALID, "is oversized: it claims %zu entries, and at most %d fit",
                    count, CCA_MOST_ENTRIES);
    if (!has_size(size, 2 + 2 * count, err))
        return false;
    memcpy(table->entries, (const uint8_t *)bytes + 2, 2 * count);
    table->count = count;
    return true;
}

static bool was_read(struct cca_file file, struct error *err)
{
    if (file.error == ENOENT)
        return fail(err, STATUS_NOT_FOUND, "is absent");
    /* The driver's answer until the fabric manager has set congestion control up. */
    return !file.error || fail(err, STATUS_IO, "cannot be read (%s)", strerror(file.error));
}

static void fall_back(struct cca *cca, const char *subject, const char *fault)
{
    cca->mode = CCA_BECN_ECHO;
    snprintf(cca->reason, sizeof cca->reason, "%s %s, so libpsm2 only echoes FECNs as BECNs",
             subject, fault);
}

void cca_decide(struct cca *cca, struct cca_file settings, struct cca_file table,
                struct cca_options options)
{
    struct error settings_err, table_err;
    cca->table.count = 0;
    cca->has_settings =
        was_read(settings, &settings_err) &&
        cca_parse_settings(settings.bytes, settings.size, &cca->settings, &settings_err);
    bool has_table = was_read(table, &table_err) &&
                     cca_parse_table(table.bytes, table.size, &cca->table, &table_err);
    if (has_table && cca->table.count < CCA_LEAST_ENTRIES)
        has_table = fail(&table_err, STATUS_INVALID, "has %zu entries and libpsm2 wants %d",
                         cca->table.count, CCA_LEAST_ENTRIES);

    bool usable = cca->has_settings && has_table && !options.override;
    cca->mode_if_enabled = usable ? CCA_TABLE : CCA_BECN_ECHO;
    if (options.disabled) {
        cca->mode = CCA_DISABLED;
        COPY_TEXT(cca->reason, "disable_cca (PSM2_DISABLE_CCA) is not 0");
    } else if (options.override) {
        fall_back(cca, options.override, "is set");
    } else if (!cca->has_settings) {
        fall_back(cca, settings.name, settings_err.detail);
    } else if (!has_table) {
        fall_back(cca, table.name, table_err.detail);
    } else {
        cca->mode = CCA_TABLE;
        snprintf(cca->reason, sizeof cca->reason, "%s and %s are both usable%s", settings.name,
                 table.name,
                 strcmp(settings.name, "cc_settings_bin")
                     ? "; a libpsm2 that knows only the name cc_settings_bin will miss them"
                     : "");
    }
}

const char *cca_mode_name(enum cca_mode mode)
{
    static const char *const names[] = {"becn_echo", "table", "disabled"};
    return names[mode];
}

double cca_rate_share(unsigned ipd, unsigned divisor)
{
    return ipd ? fmin(1, (double)(1u << divisor) / ipd) : 1;
}

uint16_t cca_builtin_entry(unsigned index)
{
    return index ? (uint16_t)((3 - (index - 1) % 4) << 14 | ((index - 1) / 4 + 1)) : 0;
}
