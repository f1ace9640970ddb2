/* A hook is an endpoint that wraps an endpoint. The threads are those of transport.h. */
#pragma once

#include "base/settings.h"
#include "transport/transport.h"

/* Wraps `endpoint` in the hooks of the `hook` setting. On failure, closes it. */
struct endpoint *hooks_wrap(struct endpoint *endpoint, const struct settings *settings,
                            struct error *err);

/* Hooks put this first in their own structure, which starts as zeros. */
struct hook {
    struct endpoint endpoint;
    struct endpoint_ops ops;
    struct endpoint *inner;
    const struct hook_kind *kind;
};

struct hook_kind {
    const char *name;
    size_t size;
    /* `hook->ops` pass everything through. This replaces those that the hook has a use for. */
    void (*start)(struct hook *hook, const struct settings *settings);
    /* What the endpoint's details show under the hook's name. */
    json_t *(*describe)(const struct hook *hook);
};

extern const struct hook_kind perf_hook, fault_hook;
