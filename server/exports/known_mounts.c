/* The file has one mount point a line. An operator removes a line and reloads to forget one. */
#include "server/exports/export.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char path[PATH_MAX];
static struct strings known;
static bool unsaved;

void known_mounts_start(const char *state_dir)
{
    snprintf(path, sizeof path, "%s/mounts", state_dir);
}

void known_mounts_stop(void)
{
    strings_free(&known);
}

static bool read_lines(struct strings *lines, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT || fail_errno(err, "cannot open %s", path);
    char line[PATH_MAX + 1];
    bool ok = true;
    while (ok && fgets(line, sizeof line, file))
        ok = *line != '/' || strings_add(lines, line, strcspn(line, "\r\n"), err);
    if (ok && ferror(file))
        ok = fail_errno(err, "cannot read %s", path);
    fclose(file);
    return ok;
}

bool known_mounts_load(struct error *err)
{
    struct strings lines = {0};
    pthread_mutex_lock(&lock);
    bool ok = read_lines(&lines, err);
    strings_free(ok ? &known : &lines);
    if (ok)
        known = lines;
    pthread_mutex_unlock(&lock);
    return ok;
}

static bool save(struct error *err)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return fail_memory(err);
    for (size_t i = 0; i < known.count; i++)
        fprintf(out, "%s\n", known.items[i]);
    bool ok = fclose(out) ? fail_memory(err) : file_replace(path, text, 0600, err);
    free(text);
    return ok;
}

void known_mounts_add(const char *mount)
{
    struct error err;
    pthread_mutex_lock(&lock);
    bool fresh = strcmp(mount, "/") && !strpbrk(mount, "\r\n");
    for (size_t i = 0; fresh && i < known.count; i++)
        fresh = strcmp(known.items[i], mount) != 0;
    if (fresh)
        fresh = strings_add(&known, mount, strlen(mount), &err);
    if (fresh || unsaved)
        unsaved = !save(&err);
    if (fresh && unsaved)
        log_warn("core", "a restart would forget that %s is a mount point: %s", mount, err.detail);
    pthread_mutex_unlock(&lock);
}

void known_mounts_find(const char *folder, char mount[PATH_MAX])
{
    *mount = '\0';
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < known.count; i++)
        if (path_within(folder, known.items[i]) && strlen(known.items[i]) > strlen(mount))
            snprintf(mount, PATH_MAX, "%s", known.items[i]);
    pthread_mutex_unlock(&lock);
}
