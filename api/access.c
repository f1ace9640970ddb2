/* Who may call a route. */
#include "api/exchange.h"
#include "base/secret.h"

#include <string.h>
#include <strings.h>

static char write_token[SECRET_SIZE], read_token[SECRET_SIZE];
static bool status_is_public;

static bool load_token(const char *path, bool create, char token[SECRET_SIZE], struct error *err)
{
    if (!secret_load(path, create, token, err))
        return false;
    for (const char *at = token; *at; at++)
        if (*at <= ' ' || *at > '~')
            return fail(err, STATUS_INVALID, "%s must hold one word of printable ASCII", path);
    return true;
}

bool access_start(const struct settings *settings, bool loopback, struct error *err)
{
    status_is_public = loopback || settings->public_read;
    if (!load_token(settings->token_file, settings->origins[SETTING_token_file] == ORIGIN_DEFAULT,
                    write_token, err))
        return fail_within(err, "token_file");
    if (*settings->read_token_file &&
        !load_token(settings->read_token_file, false, read_token, err))
        return fail_within(err, "read_token_file");
    return !secret_equal(write_token, read_token) ||
           fail(err, STATUS_INVALID, "read_token_file holds the write token: give it another");
}

static enum credential read_credential(const struct request *request)
{
    const char *header = request_header(request, "Authorization");
    if (!header)
        return CREDENTIAL_NONE;
    if (strncasecmp(header, "Bearer ", 7))
        return CREDENTIAL_WRONG;
    char copy[2 * SECRET_SIZE];
    COPY_TEXT(copy, header + 7);
    const char *token = text_trim(copy);
    bool writes = secret_equal(write_token, token), reads = secret_equal(read_token, token);
    return writes ? CREDENTIAL_WRITE : reads ? CREDENTIAL_READ : CREDENTIAL_WRONG;
}

bool request_may(const struct request *request, enum access access)
{
    if (access == ACCESS_OPEN || access == ACCESS_PEER)
        return true;
    if (access == ACCESS_STATUS && request->credential == CREDENTIAL_NONE)
        return status_is_public;
    return request->credential >= (access == ACCESS_WRITE ? CREDENTIAL_WRITE : CREDENTIAL_READ);
}

bool access_check(struct request *request, struct error *err)
{
    if (request->connection)
        request->credential = read_credential(request);
    if (request_may(request, request->route->access))
        return true;
    if (request->credential == CREDENTIAL_READ)
        return fail(err, STATUS_FORBIDDEN, "this token only reads: a change needs the write token");
    return fail(err, STATUS_UNAUTHORIZED,
                "%s: send 'Authorization: Bearer TOKEN' with the content of this gateway's "
                "token_file",
                request->credential == CREDENTIAL_NONE ? "this route needs a token"
                                                       : "the token is wrong");
}
