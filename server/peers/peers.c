/* The table of methods, and the way of a call to one. */
#include "server/peers/peers.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/peers/client.h"
#include "server/peers/directory.h"
#include "server/peers/signing.h"
#include "server/peers/trust.h"

#include <assert.h>
#include <curl/curl.h>
#include <stdatomic.h>
#include <string.h>

#define AS_USER ".as_user"
#define WITH_OPTIONS ".with_options"

static struct method {
    const char *name;
    struct loop *loop;
    context_call_fn *fn;
    void *context;
    call_fn *plain;
} methods[48];
static atomic_size_t method_count;
static atomic_bool hung_up;

static void add_method(struct method method)
{
    assert(method_count < COUNT_OF(methods));
    methods[method_count] = method;
    method_count++;
}

void peers_serve_with(const char *method, struct loop *loop, context_call_fn *fn, void *context)
{
    add_method((struct method){method, loop, fn, context, NULL});
}

static void call_plain(void *method, json_t *args, struct callback callback)
{
    ((struct method *)method)->plain(args, callback);
}

void peers_serve(const char *method, struct loop *loop, call_fn *fn)
{
    add_method((struct method){method, loop, call_plain, &methods[method_count], fn});
}

static bool is_name_of(const char *name, const struct method *method)
{
    if (!text_starts(name, method->name))
        return false;
    name += strlen(method->name);
    return !*name || !strcmp(name, AS_USER) || !strcmp(name, WITH_OPTIONS);
}

static void dispatch(const char *name, json_t *args, const char *from, const char *local_ip,
                     struct callback callback)
{
    const struct method *method = NULL;
    for (size_t i = 0; i < method_count; i++)
        if (is_name_of(name, &methods[i]))
            method = &methods[i];
    if (hung_up) {
        callback_fail(callback, STATUS_STOPPING, "the gateway is stopping");
    } else if (!method) {
        callback_fail(callback, STATUS_UNSUPPORTED,
                      "%s has no method '%s': it may be an older release", peers_self(), name);
    } else if (!json_is_object(args)) {
        callback_fail(callback, STATUS_INVALID, "the arguments of a call are a JSON object");
    } else if (json_object_set_new(args, "from", json_string(from)) ||
               json_object_set_new(args, "local_ip", json_string(local_ip))) {
        callback_ok(callback, NULL);
    } else if (method->loop) {
        loop_call_with(method->loop, method->fn, method->context, args, callback);
        return;
    } else {
        method->fn(method->context, args, callback);
    }
    json_decref(args);
}

void peers_call(const char *node, const char *method, json_t *args, double timeout,
                struct callback callback)
{
    if (!args) { /* memory was short */
        callback_ok(callback, NULL);
    } else if (!strcmp(node, peers_self())) {
        dispatch(method, args, node, "127.0.0.1", callback);
    } else {
        client_call(node, method, args, timeout, callback);
        json_decref(args);
    }
}

void peers_call_for(const struct actor *actor, const char *node, const char *method, json_t *args,
                    double timeout, struct callback callback)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s%s", method,
             actor->rights == RIGHTS_ADMINISTRATOR ? "" : AS_USER);
    peers_call(node, name, args, timeout, callback);
}

void peers_call_with_options(const char *node, const char *method, json_t *args, double timeout,
                             struct callback callback)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s" WITH_OPTIONS, method);
    peers_call(node, name, args, timeout, callback);
}

void peers_receive(const struct signed_call *call, struct callback callback)
{
    struct call_header header;
    struct error err;
    if (!call_admit(call, &header, &err)) {
        callback_error(callback, &err);
        return;
    }
    directory_saw_instance(header.from, header.from_instance);
    dispatch(call->method, json_loadb(call->body, call->size, 0, NULL), header.from, call->local_ip,
             callback);
}

static void ping(json_t *args, struct callback callback)
{
    callback_ok(callback,
                json_pack("{ss ss sf ss}", "node", peers_self(), "version", PSMGATE_VERSION, "time",
                          clock_wall(), "local_ip", text_at(args, "local_ip")));
}

bool peers_stage(const struct settings *settings, struct error *err)
{
    return directory_stage(settings, err) && signing_stage(settings, err) &&
           trust_stage(settings, err);
}

void peers_settle(bool keep)
{
    trust_settle(keep);
    signing_settle(keep);
    directory_settle(keep);
}

bool peers_start(const struct settings *settings, struct error *err)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    peers_serve("ping", NULL, ping);
    directory_start(settings);
    signing_start();
    bool ok = peers_stage(settings, err);
    peers_settle(ok);
    return ok && client_start(err);
}

void peers_hang_up(void)
{
    hung_up = true;
    client_stop();
}

void peers_stop(void)
{
    client_stop();
    signing_stop();
    trust_stop();
    directory_settle(true); /* nothing is staged */
    curl_global_cleanup();
}
