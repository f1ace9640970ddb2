/* Requests that a peer relays: they have no connection, and their reply goes to a callback. */
#include "api/http/exchange.h"

static void pass_back(struct request *request, unsigned status, const char *text, size_t size)
{
    json_t *body = status == MHD_HTTP_OK || status >= 400 ? json_loadb(text, size, 0, NULL) : NULL;
    if (!body)
        return; /* request_unref fails the callback */
    struct callback callback = request->relay;
    request->relay = NO_CALLBACK;
    if (status == MHD_HTTP_OK) {
        callback_ok(callback, body);
        return;
    }
    struct error err;
    error_from_json(&err, body);
    json_decref(body);
    callback_error(callback, &err);
}

void request_run_relayed(const struct relayed *relayed, relay_check_fn *check,
                         struct callback callback)
{
    struct request *request = request_new(relayed->target);
    if (!request) {
        callback_fail(callback, STATUS_NO_MEMORY, "out of memory");
        return;
    }
    bytes_decode(request->target);
    request->method = relayed->method;
    request->credential = relayed->access == ACCESS_WRITE  ? CREDENTIAL_WRITE
                          : relayed->access == ACCESS_READ ? CREDENTIAL_READ
                          : *relayed->user.user            ? CREDENTIAL_USER
                                                           : CREDENTIAL_NONE;
    request->caller = relayed->user;
    request->relay = callback;
    request->filter = pass_back;
    request->handled = true; /* so the reply drops a reference */
    request_ref(request);
    struct error err;
    if (route_request(request, &err) && check(request->route, request, &err))
        request->route->handle(request);
    else
        reply_error(request, &err);
    request_unref(request);
}
