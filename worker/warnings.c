#include "worker/warnings.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

static const char *const codes[WARNING_KINDS] = {
    [WARNING_ATTRIBUTES_LOST] = "attributes_lost",
    [WARNING_ACL_LOST] = "acl_lost",
    [WARNING_MODE_LOST] = "mode_lost",
    [WARNING_GROUP_LOST] = "group_lost",
    [WARNING_OWNER_LOST] = "owner_lost",
    [WARNING_NOT_DELETED] = "not_deleted",
    [WARNING_SOURCE_GREW] = "source_grew",
};

void warnings_add(struct warnings *warnings, enum warning_kind kind, const char *path,
                  const char *format, ...)
{
    struct warning *warning = &warnings->kinds[kind];
    pthread_mutex_lock(&warnings->lock);
    if (!warning->count++) {
        int used =
            snprintf(warning->detail, sizeof warning->detail, "%.80s%s", path, *path ? ": " : "");
        va_list args;
        va_start(args, format);
        vsnprintf(warning->detail + used, sizeof warning->detail - (size_t)used, format, args);
        va_end(args);
        COPY_TEXT(warning->code, codes[kind]);
    }
    pthread_mutex_unlock(&warnings->lock);
}

static struct warning snapshot(struct warnings *warnings, int kind)
{
    pthread_mutex_lock(&warnings->lock);
    struct warning warning = warnings->kinds[kind];
    pthread_mutex_unlock(&warnings->lock);
    return warning;
}

size_t warnings_encode(struct warnings *warnings, uint8_t *to, size_t room)
{
    size_t used = 0;
    for (int kind = 0; kind < WARNING_KINDS; kind++) {
        struct warning warning = snapshot(warnings, kind);
        if (!warning.count || used + sizeof warning > room)
            continue;
        memcpy(to + used, &warning, sizeof warning);
        used += sizeof warning;
    }
    return used;
}

void warnings_decode(struct warnings *warnings, const uint8_t *from, size_t size)
{
    struct warning told;
    pthread_mutex_lock(&warnings->lock);
    for (size_t at = 0; at + sizeof told <= size; at += sizeof told) {
        memcpy(&told, from + at, sizeof told);
        told.code[sizeof told.code - 1] = told.detail[sizeof told.detail - 1] = '\0';
        for (int kind = 0; kind < WARNING_KINDS; kind++)
            if (!strcmp(told.code, codes[kind]) && told.count > warnings->kinds[kind].count)
                warnings->kinds[kind] = told;
    }
    pthread_mutex_unlock(&warnings->lock);
}

void warnings_sum(struct warnings *one, struct warnings *other, struct progress *progress)
{
    for (int kind = 0; kind < WARNING_KINDS; kind++) {
        struct warning first = snapshot(one, kind), second = snapshot(other, kind);
        uint64_t count = first.count + second.count;
        struct copy_warning *sum = count ? LIST_APPEND(progress->warnings) : NULL;
        if (!sum)
            continue;
        string_set(&sum->code, codes[kind]);
        string_set(&sum->detail, first.count ? first.detail : second.detail);
        sum->count = (int64_t)count;
    }
}
