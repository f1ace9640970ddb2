/* Who may call a route: tokens, the users of the Unix socket, and the browser's Host and Origin. */
#include "api/http/connections.h"
#include "api/http/exchange.h"
#include "api/http/http.h"
#include "api/http/site.h"
#include "base/secret.h"
#include "server/users/users.h"

#include <grp.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define NO_GROUP ((gid_t)-1)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rules {
    char write_token[SECRET_SIZE], read_token[SECRET_SIZE];
    gid_t write_group, read_group;
    bool public_read, has_users;
    struct site site;
} rules, staged;
static bool on_loopback;

static bool load_token(const char *path, bool create, char token[SECRET_SIZE], struct error *err)
{
    if (!secret_load(path, create, token, err))
        return false;
    for (const char *at = token; *at; at++)
        if (*at <= ' ' || *at > '~')
            return fail(err, STATUS_INVALID, "%s must hold one word of printable ASCII", path);
    return true;
}

static bool find_group(const char *name, gid_t *id, struct error *err)
{
    static char members[1 << 20];
    struct group entry, *found = NULL;
    int64_t number;
    *id = NO_GROUP;
    if (parse_int(name, &number) && number >= 0 && number < NO_GROUP)
        *id = (gid_t)number;
    else if (*name && !getgrnam_r(name, &entry, members, sizeof members, &found) && found)
        *id = found->gr_gid;
    return !*name || *id != NO_GROUP ||
           fail(err, STATUS_INVALID, "there is no group named '%.64s'", name);
}

bool access_stage(const struct settings *settings, struct error *err)
{
    bool create = !*rules.write_token && settings->origins[SETTING_token_file] == ORIGIN_DEFAULT;
    staged =
        (struct rules){.public_read = settings->public_read, .has_users = *settings->user_exports};
    site_describe(&staged.site, settings);
    if (!load_token(settings->token_file, create, staged.write_token, err))
        return fail_within(err, "token_file");
    if (*settings->read_token_file &&
        !load_token(settings->read_token_file, false, staged.read_token, err))
        return fail_within(err, "read_token_file");
    if (!find_group(settings->socket_write_group, &staged.write_group, err))
        return fail_within(err, "socket_write_group");
    if (!find_group(settings->socket_read_group, &staged.read_group, err))
        return fail_within(err, "socket_read_group");
    return !secret_equal(staged.write_token, staged.read_token) ||
           fail(err, STATUS_INVALID, "read_token_file holds the write token: give it another");
}

void access_settle(bool keep)
{
    pthread_mutex_lock(&lock);
    if (keep)
        rules = staged;
    pthread_mutex_unlock(&lock);
}

void access_set_loopback(bool loopback)
{
    on_loopback = loopback;
}

static enum credential of_token(struct request *request, const char *header, struct error *err)
{
    if (strncasecmp(header, "Bearer ", 7))
        return CREDENTIAL_WRONG;
    char copy[2 * SECRET_SIZE];
    COPY_TEXT(copy, header + 7);
    const char *token = text_trim(copy);
    struct actor user;
    bool writes = secret_equal(rules.write_token, token);
    bool reads = secret_equal(rules.read_token, token);
    if (writes || reads)
        return writes ? CREDENTIAL_WRITE : CREDENTIAL_READ;
    if (!token_is_personal(token) || !token_read(token, &user, err))
        return CREDENTIAL_WRONG;
    if (!*request->caller.user)
        request->caller = user;
    return CREDENTIAL_USER;
}

static enum credential of_user(struct request *request, const struct connection *connection)
{
    request->has_uid = rules.has_users;
    request->caller.uid = rules.has_users ? connection->user.uid : 0;
    if (connection->user.uid == 0 || connection->user.uid == geteuid() ||
        connection_has_group(connection, rules.write_group))
        return CREDENTIAL_WRITE;
    if (connection_has_group(connection, rules.read_group))
        return CREDENTIAL_READ;
    return rules.has_users ? CREDENTIAL_USER : CREDENTIAL_NONE;
}

/* With the lock held. A token that is sent counts in place of the user. */
static bool identify(struct request *request, struct error *err)
{
    request->status_is_public = on_loopback || rules.public_read;
    if (!request->connection) /* a relayed request comes with its credential */
        return true;
    const struct connection *connection = connection_of(request->connection);
    const char *token = request_header(request, "Authorization");
    request->credential = token               ? of_token(request, token, err)
                          : connection->local ? of_user(request, connection)
                                              : CREDENTIAL_NONE;
    request->status_is_public |= connection->local;
    return connection->local || request->route->access == ACCESS_PEER ||
           site_check(&rules.site, request_header(request, "Host"),
                      request_header(request, "Origin"), request->status_is_public, err);
}

bool request_may(const struct request *request, enum access access)
{
    if (access == ACCESS_OPEN || access == ACCESS_PEER)
        return true;
    if (access == ACCESS_STATUS && request->credential == CREDENTIAL_NONE)
        return request->status_is_public;
    if (access == ACCESS_STATUS)
        return request->credential >= CREDENTIAL_USER;
    return request->credential >= (access == ACCESS_WRITE ? CREDENTIAL_WRITE : CREDENTIAL_READ);
}

bool access_passes(const struct request *request)
{
    bool is_user = request->has_uid || *request->caller.user;
    return request_may(request, request->route->access) ||
           (request->route->for_users && is_user && request->credential >= CREDENTIAL_USER);
}

bool access_check(struct request *request, struct error *err)
{
    err->code = STATUS_OK;
    pthread_mutex_lock(&lock);
    bool identified = identify(request, err);
    pthread_mutex_unlock(&lock);
    if (!identified || access_passes(request))
        return identified;
    if (request->credential == CREDENTIAL_WRONG && err->code) /* a personal token's own reason */
        return false;
    if (request->credential == CREDENTIAL_USER)
        return fail(err, STATUS_FORBIDDEN, "this route is for administrators");
    if (request->credential == CREDENTIAL_READ)
        return fail(err, STATUS_FORBIDDEN,
                    "this caller may only read: a change needs the write token");
    return fail(err, STATUS_UNAUTHORIZED,
                "%s: send 'Authorization: Bearer TOKEN' with the content of this gateway's "
                "token_file",
                request->credential == CREDENTIAL_NONE ? "this route needs a token"
                                                       : "the token is wrong");
}

bool request_is_still_allowed(struct request *request)
{
    struct error ignored;
    enum credential before = request->credential;
    return access_check(request, &ignored) && request->credential == before;
}
