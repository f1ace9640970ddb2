#include "transport/hooks/hook.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static struct endpoint *inner(const struct endpoint *endpoint)
{
    return ((const struct hook *)endpoint)->inner;
}

static bool pass_connect(struct endpoint *endpoint, const char *address, struct error *err)
{
    return inner(endpoint)->ops->connect(inner(endpoint), address, err);
}

static enum transport_result pass_inject(struct endpoint *endpoint, const struct message *message,
                                         struct error *err)
{
    return inner(endpoint)->ops->inject(inner(endpoint), message, err);
}

static enum transport_result pass_send(struct endpoint *endpoint, const struct message *message,
                                       struct error *err)
{
    return inner(endpoint)->ops->send(inner(endpoint), message, err);
}

static enum transport_result pass_receive(struct endpoint *endpoint, const struct message *message,
                                          struct error *err)
{
    return inner(endpoint)->ops->receive(inner(endpoint), message, err);
}

static int pass_poll(struct endpoint *endpoint, struct completion *completions, int most,
                     struct error *err)
{
    return inner(endpoint)->ops->poll(inner(endpoint), completions, most, err);
}

static void pass_wait(struct endpoint *endpoint, double seconds)
{
    inner(endpoint)->ops->wait(inner(endpoint), seconds);
}

static void pass_wake(struct endpoint *endpoint)
{
    inner(endpoint)->ops->wake(inner(endpoint));
}

static bool pass_wakes_on_arrival(const struct endpoint *endpoint)
{
    return inner(endpoint)->ops->wakes_on_arrival(inner(endpoint));
}

static void describe(const struct endpoint *endpoint, json_t *object)
{
    const struct hook *hook = (const struct hook *)endpoint;
    hook->inner->ops->describe(hook->inner, object);
    if (!json_object_get(object, "hooks"))
        json_object_set_new(object, "hooks", json_array());
    json_array_append_new(json_object_get(object, "hooks"), json_string(hook->kind->name));
    if (hook->kind->describe)
        json_object_set_new(object, hook->kind->name, hook->kind->describe(hook));
}

static void close_hook(struct endpoint *endpoint, bool graceful)
{
    inner(endpoint)->ops->close(inner(endpoint), graceful);
    free(endpoint);
}

static const struct endpoint_ops pass_through = {
    .connect = pass_connect,
    .inject = pass_inject,
    .send = pass_send,
    .receive = pass_receive,
    .poll = pass_poll,
    .wait = pass_wait,
    .wake = pass_wake,
    .wakes_on_arrival = pass_wakes_on_arrival,
    .describe = describe,
    .close = close_hook,
};

static struct endpoint *wrap(struct endpoint *endpoint, const struct hook_kind *kind,
                             const struct settings *settings, struct error *err)
{
    struct hook *hook = calloc(1, kind->size);
    if (!hook) {
        endpoint->ops->close(endpoint, false);
        (void)fail_memory(err);
        return NULL;
    }
    *hook = (struct hook){*endpoint, pass_through, endpoint, kind};
    hook->endpoint.ops = &hook->ops;
    if (kind->start)
        kind->start(hook, settings);
    return &hook->endpoint;
}

struct endpoint *hooks_wrap(struct endpoint *endpoint, const struct settings *settings,
                            struct error *err)
{
    static const struct hook_kind noop_hook = {.name = "noop", .size = sizeof(struct hook)};
    static const struct hook_kind *const kinds[] = {&noop_hook, &perf_hook, &fault_hook};
    for (const char *name = settings->hook; *(name += strspn(name, ", "));
         name += strcspn(name, ", "))
        for (size_t i = 0; endpoint && i < COUNT_OF(kinds); i++)
            if (!strncasecmp(name, kinds[i]->name, strlen(kinds[i]->name)))
                endpoint = wrap(endpoint, kinds[i], settings, err);
    return endpoint;
}
