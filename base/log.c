#include "base/log.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/file.h"
#include "base/settings.h"
#include "base/text.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    BURST_LINES = 50,
    MESSAGE_SIZE = 1024,
    LINE_SIZE = 6 * MESSAGE_SIZE + 512
};

static const char *const level_names[] = {"warn", "trace", "info", "debug"};
static atomic_int threshold = LEVEL_TRACE;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool json;
    char subsystems[256];
    char transports[256];
    char own_transport[NAME_SIZE];
} config;

struct record {
    char time[TIME_TEXT_SIZE];
    const char *level, *subsystem, *transport;
    char message[MESSAGE_SIZE];
    unsigned suppressed;
};

static void configure(int level, bool json, const char *subsystems, const char *transports)
{
    pthread_mutex_lock(&lock);
    threshold = level;
    config.json = json;
    COPY_TEXT(config.subsystems, subsystems);
    COPY_TEXT(config.transports, transports);
    pthread_mutex_unlock(&lock);
}

void log_configure(const struct settings *settings)
{
    configure(settings->log_level, settings->log_format == LOG_FORMAT_JSON,
              settings->log_subsystems, settings->log_transports);
}

json_t *log_pack(void)
{
    pthread_mutex_lock(&lock);
    json_t *packed =
        json_pack("{si sb so so}", "level", (int)threshold, "json", config.json, "subsystems",
                  json_bytes(config.subsystems), "transports", json_bytes(config.transports));
    pthread_mutex_unlock(&lock);
    return packed;
}

void log_unpack(const json_t *packed)
{
    configure((int)int_at(packed, "level"), bool_at(packed, "json"), text_at(packed, "subsystems"),
              text_at(packed, "transports"));
}

void log_set_transport(const char *transport)
{
    pthread_mutex_lock(&lock);
    COPY_TEXT(config.own_transport, transport);
    pthread_mutex_unlock(&lock);
}

bool log_enabled(enum log_level level)
{
    return (int)level <= atomic_load_explicit(&threshold, memory_order_relaxed);
}

/* Every line moves the site's clock a second on; it may run BURST_LINES ahead. */
static bool admit(struct log_site *site, struct record *record)
{
    double now = clock_now();
    if (site->credit_at > now + BURST_LINES) {
        site->suppressed++;
        return false;
    }
    site->credit_at = MAX(site->credit_at, now) + 1;
    record->suppressed = site->suppressed;
    site->suppressed = 0;
    return true;
}

static size_t format_json(const struct record *record, char *line)
{
    json_t *object = json_pack("{ss ss ss ss* si so}", "time", record->time, "level", record->level,
                               "subsystem", record->subsystem, "transport", record->transport,
                               "pid", (int)getpid(), "message", json_bytes(record->message));
    if (record->suppressed)
        json_object_set_new(object, "suppressed", json_integer(record->suppressed));
    size_t length = json_dumpb(object, line, LINE_SIZE - 1, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(object);
    return MIN(length, LINE_SIZE - 1);
}

/* Control characters are escaped, so that a file name cannot forge a line or drive a terminal. */
static size_t format_text(const struct record *record, char *line)
{
    int used = sprintf(line, "%s %-5s %s%s%s: ", record->time, record->level, record->subsystem,
                       record->transport ? " " : "", record->transport ? record->transport : "");
    for (const unsigned char *at = (const unsigned char *)record->message; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            used += sprintf(line + used, "\\u%04x", *++at);
        else if (*at < 0x20 || *at == 0x7f)
            used += sprintf(line + used, "\\x%02x", *at);
        else
            line[used++] = (char)*at;
    }
    if (record->suppressed)
        used += sprintf(line + used, " (%u more like this suppressed)", record->suppressed);
    return (size_t)used;
}

void log_write(struct log_site *site, enum log_level level, const char *subsystem,
               const char *transport, const char *format, ...)
{
    struct record record = {.level = level_names[level], .subsystem = subsystem};
    va_list args;
    va_start(args, format);
    vsnprintf(record.message, sizeof record.message, format, args);
    va_end(args);

    pthread_mutex_lock(&lock);
    transport = transport && *transport ? transport : config.own_transport;
    record.transport = *transport ? transport : NULL;
    if (filter_passes(config.subsystems, subsystem) &&
        (!*transport || filter_passes(config.transports, transport)) && admit(site, &record)) {
        char line[LINE_SIZE];
        clock_format(clock_wall(), record.time);
        size_t length = config.json ? format_json(&record, line) : format_text(&record, line);
        line[length++] = '\n';
        write_all(STDERR_FILENO, line, length);
    }
    pthread_mutex_unlock(&lock);
}
