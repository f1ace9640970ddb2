/* A port's congestion control (CCA) as libpsm2 will use it. Pure functions; any thread. */
#pragma once

#include "base/status.h"

#include <stdint.h>

enum {
    SL_COUNT = 32,
    CCA_SETTINGS_SIZE = 6 + 6 * SL_COUNT,
    CCA_LEAST_ENTRIES = 64,  /* libpsm2 ignores a shorter table */
    CCA_MOST_ENTRIES = 2047, /* what fits in a sysfs page */
    CCA_TABLE_MOST_SIZE = 2 + 2 * CCA_MOST_ENTRIES,
    CCA_BUILTIN_ENTRIES = 128,
};

enum cca_mode {
    CCA_BECN_ECHO,
    CCA_TABLE,
    CCA_DISABLED,
};

struct cca_settings {
    uint32_t control_map; /* a bit for each SL */
    uint16_t port_control;
    struct cca_level {
        uint8_t increase, threshold, min_index;
        uint16_t timer_us;
    } levels[SL_COUNT];
};

struct cca_table {
    size_t count;
    uint16_t entries[CCA_MOST_ENTRIES];
};

struct cca {
    enum cca_mode mode;            /* with CCA_TABLE, both settings and table are there */
    enum cca_mode mode_if_enabled; /* what it would be without disable_cca */
    char reason[320];
    bool has_settings;
    struct cca_settings settings;
    struct cca_table table; /* empty unless the file is whole */
    int driver_prescan;     /* 0, 1, or -1 if unknown */
};

/* What the gateway's settings and environment tell libpsm2. */
struct cca_options {
    bool disabled;
    const char *override; /* the name of a PSM2_CCTI_ variable that is set, or NULL */
};

/* The content of a file, or why there is none. */
struct cca_file {
    const char *name;
    const void *bytes;
    size_t size;
    int error; /* an errno value, or 0 */
};

bool cca_parse_settings(const void *bytes, size_t size, struct cca_settings *settings,
                        struct error *err);
bool cca_parse_table(const void *bytes, size_t size, struct cca_table *table, struct error *err);
/* Fills all of `cca` but driver_prescan. */
void cca_decide(struct cca *cca, struct cca_file settings, struct cca_file table,
                struct cca_options options);

const char *cca_mode_name(enum cca_mode mode);

static inline unsigned cca_ipd(uint16_t entry)
{
    return entry & 0x3fffu;
}

static inline unsigned cca_divisor(uint16_t entry)
{
    return entry >> 14;
}

/* The part of the link's rate that an inter-packet delay and a divisor allow. */
double cca_rate_share(unsigned ipd, unsigned divisor);
/* An entry of the table that libpsm2 makes for itself. */
uint16_t cca_builtin_entry(unsigned index);
