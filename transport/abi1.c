#include "transport/abi1.h"

_Static_assert(STATUS_LANE_FAILED == 34 && STATUS_NO_SPACE == 44 && sizeof(struct error) == 516,
               "modules return errors by number: a new status goes at the end of the list");

enum {
#define MEMBER(type, name) ABI1_##name,
#include "transport/abi1.def"
    ABI1_SETTING_COUNT
};

struct abi1_settings {
#define MEMBER(type, name) type name;
#include "transport/abi1.def"
    enum setting_origin origins[ABI1_SETTING_COUNT];
};

struct abi1_options {
    const struct abi1_settings *settings;
    uint64_t lane_key;
    int unit, tag_layout, copy_mode;
    const char *host;
    void *pool;
    size_t pool_size;
};

struct abi1_module {
    unsigned abi;
    bool (*load)(const struct abi1_settings *settings, const char *device,
                 struct transport_info *info, struct error *err);
    struct endpoint *(*open)(const struct abi1_options *options, struct error *err);
};

/* A process loads one module, which may keep a pointer to this. */
static struct abi1_settings loaded_with;

bool abi1_load(const struct transport_module *module, const struct settings *settings,
               const char *device, struct transport_info *info, struct error *err)
{
#define MEMBER(type, name)                                                                         \
    loaded_with.name = settings->name;                                                             \
    loaded_with.origins[ABI1_##name] = settings->origins[SETTING_##name];
#include "transport/abi1.def"
    if (loaded_with.path_rec == PATH_REC_UMAD) /* libpsm2 refuses it */
        loaded_with.path_rec = PATH_REC_NONE;
    return ((const struct abi1_module *)module)->load(&loaded_with, device, info, err);
}

struct endpoint *abi1_open(const struct transport_module *module,
                           const struct endpoint_options *options, struct error *err)
{
    struct abi1_options then = {.settings = &loaded_with,
                                .lane_key = options->lane_key,
                                .unit = options->unit,
                                .tag_layout = options->tag_layout,
                                .copy_mode = options->copy_mode,
                                .host = options->host,
                                .pool = options->pool,
                                .pool_size = options->pool_size};
    return ((const struct abi1_module *)module)->open(&then, err);
}
