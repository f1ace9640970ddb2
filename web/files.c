#include "web/files.h"

#include "base/status.h"

#include <string.h>

#define WEB_FILE(symbol, name)                                                                     \
    extern const char(symbol)[];                                                                   \
    extern const size_t symbol##_size;
#include "web_files.def"
#undef WEB_FILE

static const struct web_file files[] = {
#define WEB_FILE(symbol, name) {name, symbol, &symbol##_size},
#include "web_files.def"
};

static const struct {
    const char *ending, *type;
} media_types[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

const struct web_file *web_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (!strcmp(files[i].name, name))
            return &files[i];
    return NULL;
}

const char *web_media_type(const struct web_file *file)
{
    for (size_t i = 0; i < COUNT_OF(media_types); i++)
        if (!strcmp(strrchr(file->name, '.'), media_types[i].ending))
            return media_types[i].type;
    return "text/plain; charset=utf-8";
}
