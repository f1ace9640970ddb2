/* What the audit file and the log are told about requests. */
#include "api/http/connections.h"
#include "api/http/exchange.h"
#include "base/audit.h"
#include "base/log.h"
#include "base/net.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BODY_BYTES = 16384
};

/* Copied early: routing cuts the target up, and the reply may outlive the connection. */
struct change {
    char who[32], client[HOST_SIZE];
    char target[];
};

static void describe_client(const struct request *request, char client[HOST_SIZE])
{
    const struct connection *connection = connection_of(request->connection);
    const void *address =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;
    if (connection->local)
        snprintf(client, HOST_SIZE, "uid %u pid %d", connection->user.uid, connection->user.pid);
    else
        address_host(address, client);
}

bool change_prepare(struct request *request, struct error *err)
{
    if (!strcmp(request->method, "GET") || !strcmp(request->method, "HEAD"))
        return true;
    size_t size = strlen(request->target) + 1;
    request->change = malloc(sizeof *request->change + size);
    if (!request->change)
        return fail_memory(err);
    memcpy(request->change->target, request->target, size);
    return true;
}

/* Callers without a token go to the rate-limited log only, so they cannot fill the audit file. */
void change_classify(struct request *request)
{
    struct change *change = request->change;
    const struct route *route = request->route;
    if (route && !access_passes(request)) {
        char client[HOST_SIZE];
        describe_client(request, client);
        log_at(request->credential == CREDENTIAL_NONE ? LEVEL_INFO : LEVEL_TRACE, "audit", NULL,
               "refused %s %s from %s", route->method, route->pattern, client);
    }
    if (change && route && route->access == ACCESS_WRITE &&
        request->credential >= CREDENTIAL_USER &&
        (request->credential > CREDENTIAL_USER || route->for_users)) {
        describe_client(request, change->client);
        COPY_TEXT(change->who, !request_header(request, "Authorization") ? "socket_user"
                               : request->credential == CREDENTIAL_USER  ? "personal_token"
                               : request->credential == CREDENTIAL_WRITE ? "write_token"
                                                                         : "read_token");
        return;
    }
    free(change);
    request->change = NULL;
}

static const char *reply_location(const struct request *request)
{
    for (size_t i = 0; i < request->header_count; i++)
        if (!strcmp(request->headers[i].name, "Location"))
            return request->headers[i].value;
    return NULL;
}

void change_record(const struct request *request, unsigned status)
{
    const struct change *change = request->change;
    if (!change)
        return;
    json_t *details = json_pack("{ss ss so so}", "client", change->client, "method",
                                request->route->method, "target", json_bytes(change->target),
                                "status", status ? json_integer(status) : json_null());
    if (*request->caller.user)
        json_object_set_new(details, "user", json_bytes(request->caller.user));
    if (status && reply_location(request))
        json_object_set_new(details, "location", json_bytes(reply_location(request)));
    if (request->handled && request->body && !request->body_refused) {
        json_t *body = request->body_size <= MOST_BODY_BYTES
                           ? json_loadb(request->body, request->body_size, 0, NULL)
                           : NULL;
        char *start = body ? NULL : strndup(request->body, MOST_BODY_BYTES);
        json_object_set_new(details, "body", body ? body : json_bytes(start));
        free(start);
    }
    audit_record(change->who, details);
}
