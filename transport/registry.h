/* Finding transport modules, which the server does, and loading one, which only a worker does. */
#pragma once

#include "base/settings.h"
#include "transport/transport.h"

#include <limits.h>

enum {
    MOST_TRANSPORTS = 8
};

/* One way to run a lane: a module, and the device to ask it for. */
struct transport_kind {
    char name[TRANSPORT_NAME_SIZE]; /* psm2/hfi, psm2/shm, ofi, or another module's name */
    char module[PATH_MAX];          /* "" if it is not on transport_path */
    bool allowed;                   /* by the `transports` setting */
};

/*
 * Lists the kinds in order of preference: psm2/hfi, psm2/shm and ofi always, then any other
 * module. Loads nothing. Fails if `transports` names something that is not among them.
 */
bool transport_list(const struct settings *settings, struct transport_kind kinds[MOST_TRANSPORTS],
                    size_t *count, struct error *err);

/* Loads a kind's module and its library. Call before starting threads: it sets variables. */
const struct transport_module *transport_load(const struct settings *settings,
                                              const struct transport_kind *kind,
                                              struct transport_info *info, struct error *err);

/* A lane as the worker knows it. A module is given the same as `lane_options`. */
struct endpoint_options {
    const struct settings *settings;
    uint64_t lane_key;
    int unit;
    int tag_layout; /* TAG_LAYOUT_60 or _64 */
    int copy_mode;  /* COPY_MODE_* */
    const char *host;
    void *pool;
    size_t pool_size;
};

/* Opens the module's endpoint, wrapped in the hooks that the settings name. */
struct endpoint *transport_open(const struct transport_module *module,
                                const struct endpoint_options *options, struct error *err);
