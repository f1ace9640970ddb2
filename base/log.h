/*
 * The log: one line a message on standard error, as text or JSON. Any thread.
 * Each call site is limited to a burst of lines and then one a second.
 */
#pragma once

#include "base/status.h"

/* In libfabric's order: each level includes those before it. */
enum log_level {
    LEVEL_WARN,  /* something failed, or needs an operator */
    LEVEL_TRACE, /* the gateway and its lanes start and stop */
    LEVEL_INFO,  /* each transfer, and the choices behind it */
    LEVEL_DEBUG, /* each request */
};

struct log_site {
    double credit_at;
    unsigned suppressed;
};

struct settings;
void log_configure(const struct settings *settings);
/* The level, form and filters in force, and putting those in force: for workers, after a reload. */
json_t *log_pack(void);
void log_unpack(const json_t *packed);
/* Names the transport of every later line of this process that gives none: for workers. */
void log_set_transport(const char *transport);
bool log_enabled(enum log_level level);
void log_write(struct log_site *site, enum log_level level, const char *subsystem,
               const char *transport, const char *format, ...) PRINTF(5, 6);

/* `subsystem` is one of LOG_SUBSYSTEMS; `transport` may be NULL. */
#define LOG_SUBSYSTEMS                                                                             \
    "core|api|audit|peers|lanes|worker|transport|transfers|journal|names|fabric|paths"
#define log_at(level, subsystem, transport, ...)                                                   \
    do {                                                                                           \
        static struct log_site site_;                                                              \
        if (log_enabled(level))                                                                    \
            log_write(&site_, level, subsystem, transport, __VA_ARGS__);                           \
    } while (0)
#define log_warn(subsystem, ...) log_at(LEVEL_WARN, subsystem, NULL, __VA_ARGS__)
#define log_trace(subsystem, ...) log_at(LEVEL_TRACE, subsystem, NULL, __VA_ARGS__)
#define log_info(subsystem, ...) log_at(LEVEL_INFO, subsystem, NULL, __VA_ARGS__)
#define log_debug(subsystem, ...) log_at(LEVEL_DEBUG, subsystem, NULL, __VA_ARGS__)
