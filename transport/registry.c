#include "transport/registry.h"

#include "base/file.h"
#include "base/text.h"
#include "transport/abi1.h"
#include "transport/hooks/hook.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A process loads one module, which may keep a pointer to this. */
static struct transport_options loaded_with;

static void add_module(const char *path, struct transport_kind *kinds, size_t *count)
{
    char name[TRANSPORT_NAME_SIZE];
    const char *start = strrchr(path, '/') + strlen("/psmgate-");
    snprintf(name, sizeof name, "%.*s", (int)(strlen(start) - strlen(".so")), start);
    bool known = false;
    for (size_t i = 0; i < *count; i++) {
        if (!filter_passes(name, kinds[i].name))
            continue;
        known = true;
        if (!*kinds[i].module)
            COPY_TEXT(kinds[i].module, path);
    }
    if (!known && name_valid(name) && *count < MOST_TRANSPORTS) {
        COPY_TEXT(kinds[*count].name, name);
        COPY_TEXT(kinds[*count].module, path);
        ++*count;
    }
}

static int is_module(const struct dirent *entry)
{
    return fnmatch("psmgate-?*.so", entry->d_name, 0) == 0;
}

static void add_folders(const char *folders, struct transport_kind *kinds, size_t *count)
{
    while (*(folders += strspn(folders, ":"))) {
        char path[PATH_MAX];
        struct dirent **entries = NULL;
        int length = (int)strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s", length, folders);
        int found = scandir(path, &entries, is_module, alphasort);
        for (int i = 0; i < found; i++) {
            snprintf(path, sizeof path, "%.*s/%s", length, folders, entries[i]->d_name);
            add_module(path, kinds, count);
            free(entries[i]);
        }
        free(entries);
        folders += length;
    }
}

static bool check_filter(const char *filter, const struct transport_kind *kinds, size_t count,
                         struct error *err)
{
    for (char word[TRANSPORT_NAME_SIZE]; *(filter += strspn(filter, "^, "));) {
        int length = (int)strcspn(filter, ", ");
        snprintf(word, sizeof word, "%.*s", length, filter);
        bool known = !strcasecmp(word, "none");
        for (size_t i = 0; i < count; i++)
            known |= filter_passes(word, kinds[i].name);
        if (!known)
            return fail(err, STATUS_INVALID,
                        "transports: there is no transport '%s': use psm2, psm2/hfi, psm2/shm, "
                        "ofi, ofi/verbs, none or the name of a module on transport_path",
                        word);
        filter += length;
    }
    return true;
}

bool transport_list(const struct settings *settings, struct transport_kind kinds[MOST_TRANSPORTS],
                    size_t *count, struct error *err)
{
    static const char *const preferred[] = {"psm2/hfi", "psm2/shm", "ofi/verbs", "ofi"};
    memset(kinds, 0, MOST_TRANSPORTS * sizeof *kinds);
    for (*count = 0; *count < COUNT_OF(preferred); ++*count)
        COPY_TEXT(kinds[*count].name, preferred[*count]);

    char own[PATH_MAX];
    if (!private_path("", own, sizeof own, err))
        return false;
    add_folders(*settings->transport_path ? settings->transport_path : own, kinds, count);
    for (size_t i = 0; i < *count; i++)
        kinds[i].allowed = filter_passes(settings->transports, kinds[i].name);
    return check_filter(settings->transports, kinds, *count, err);
}

/* These are read by the libraries' constructors, before a module can do anything. */
static void prepare_libraries(const struct settings *settings, const struct transport_kind *kind)
{
    settings_export(settings);
    /* libpsm2 crashes with the first, and refuses to open with the second set to umad. */
    unsetenv("PSM2_CCA_PRESCAN");
    if (settings->path_rec != PATH_REC_OPP)
        unsetenv("PSM2_PATH_REC");
    /* libfabric brings libinfinipath, which would take the fatal signals and write .btr files. */
    setenv("IPATH_NO_BACKTRACE", "1", 1);
    /* libpsm2 wants a unit's sysfs folder to exist even when it will read nothing from it. */
    if (!strcmp(kind->name, "psm2/shm"))
        setenv("HFI_SYSFS_PATH", "/", 1);
}

static bool load_module(const struct transport_module *module, const struct settings *settings,
                        const char *device, struct transport_info *info, struct error *err)
{
    if (module->abi == 1)
        return abi1_load(module, settings, device, info, err);
    loaded_with = (struct transport_options){
        .conn_timeout = settings->conn_timeout,
        .timeout = settings->timeout,
        .inject_size = (size_t)settings->inject_size,
        .sysfs_root = settings->sysfs_root,
        .dev_root = settings->dev_root,
        .uuid = settings->uuid,
        .tagged_rma = settings->tagged_rma,
        .disconnect = settings->disconnect,
        .hfi_port = (int)settings->hfi_port,
        .hfi_sl = (int)settings->hfi_sl,
        .pkey = (uint16_t)settings->pkey,
        .service_id = settings->service_id,
        .query_paths = settings->path_rec == PATH_REC_OPP,
        .ofi_provider = settings->ofi_provider,
        .ofi_address = settings->ofi_address,
    };
    return module->load(&loaded_with, device, info, err);
}

const struct transport_module *transport_load(const struct settings *settings,
                                              const struct transport_kind *kind,
                                              struct transport_info *info, struct error *err)
{
    if (!*kind->module) {
        error_set(err, STATUS_NO_TRANSPORT, "no module for %s is on transport_path", kind->name);
        return NULL;
    }
    prepare_libraries(settings, kind);
    void *handle = dlopen(kind->module, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    const struct transport_module *module = handle ? dlsym(handle, "psmgate_transport") : NULL;
    const char *device = strchr(kind->name, '/');
    if (!module)
        fail(err, STATUS_NO_TRANSPORT, "%s", dlerror());
    else if (module->abi < 1 || module->abi > TRANSPORT_ABI)
        fail(err, STATUS_NO_TRANSPORT,
             "%s is for module interface %u, not 1 to %d: reinstall psmgate", kind->module,
             module->abi, TRANSPORT_ABI);
    else if (load_module(module, settings, device ? device + 1 : "", info, err))
        return module;
    return NULL;
}

static struct endpoint *open_module(const struct transport_module *module,
                                    const struct endpoint_options *options, struct error *err)
{
    static const char *const copy_modes[] = {[COPY_MODE_AUTO] = "cma-put",
                                             [COPY_MODE_CMA_PUT] = "cma-put",
                                             [COPY_MODE_CMA_GET] = "cma-get",
                                             [COPY_MODE_NONE] = "none"};
    if (module->abi == 1)
        return abi1_open(module, options, err);
    struct lane_options lane = {.key = options->lane_key,
                                .unit = options->unit,
                                .tag60 = options->tag_layout == TAG_LAYOUT_60,
                                .copy_mode = copy_modes[options->copy_mode],
                                .host = options->host,
                                .pool = options->pool,
                                .pool_size = options->pool_size};
    return module->open(&loaded_with, &lane, err);
}

struct endpoint *transport_open(const struct transport_module *module,
                                const struct endpoint_options *options, struct error *err)
{
    struct endpoint *endpoint = open_module(module, options, err);
    return endpoint ? hooks_wrap(endpoint, options->settings, err) : NULL;
}
