/* /v1/tokens: making and revoking personal tokens. */
#include "api/routes/routes.h"
#include "base/clock.h"
#include "base/fields.h"
#include "server/users/users.h"

#include <stdlib.h>

#define USUAL_SECONDS (12 * 3600.0)

struct issue {
    struct user_lookup lookup;
    struct request *request;
    double seconds;
};

static void give_token(struct job *job)
{
    struct issue *issue = (struct issue *)job;
    const struct actor *actor = &issue->lookup.actor;
    char token[TOKEN_SIZE];
    double expires_at = clock_wall() + issue->seconds;
    if (issue->lookup.err.code) {
        reply_error(issue->request, &issue->lookup.err);
    } else {
        token_make(actor, expires_at, token);
        reply_json(issue->request, MHD_HTTP_CREATED,
                   json_pack("{ss so so}", "token", token, "user", json_bytes(actor->user),
                             "expires_at", json_time(expires_at)));
    }
    free(issue);
}

static bool read_ttl(const json_t *ttl, double *seconds, struct error *err)
{
    *seconds = json_is_number(ttl) ? json_number_value(ttl) : USUAL_SECONDS;
    bool understood = json_is_string(ttl) ? parse_seconds(json_string_value(ttl), seconds)
                                          : !ttl || json_is_null(ttl) || json_is_number(ttl);
    return (understood && *seconds > 0 && *seconds <= LONGEST_TOKEN_SECONDS) ||
           fail(err, STATUS_INVALID,
                "'ttl' must be seconds, or a time such as \"8h\", up to 30 days");
}

static bool read_issue(const struct request *request, const json_t *body, struct issue *issue,
                       struct error *err)
{
    struct actor *actor = &issue->lookup.actor;
    const char *user = NULL;
    if (!fields_check(body, "ttl|user", "", err) ||
        !read_ttl(json_object_get(body, "ttl"), &issue->seconds, err) ||
        !field_text(body, "user", NAME_SIZE - 1, &user, err) ||
        !request_actor(request, user, actor, err))
        return false;
    if (actor->rights == RIGHTS_USER && request_header(request, "Authorization"))
        return fail(err, STATUS_FORBIDDEN,
                    "a personal token cannot make another: run psmgate token on a node");
    return *actor->user ||
           fail(err, STATUS_INVALID,
                "a personal token is a user's: name a 'user', or call on the Unix socket of a "
                "gateway that has user_exports");
}

static void post_token(struct request *request)
{
    struct error err;
    size_t size;
    request_body(request, &size);
    json_t *body = size ? request_json(request) : json_object();
    if (size && !body)
        return;
    struct issue *issue = calloc(1, sizeof *issue);
    if ((issue || fail_memory(&err)) && read_issue(request, body, issue, &err)) {
        issue->request = request;
        issue->lookup.job.done = give_token;
        reply_header(request, "Cache-Control", "no-store");
        users_look_up(&issue->lookup);
    } else {
        free(issue);
        reply_error(request, &err);
    }
    json_decref(body);
}

static void delete_tokens(struct request *request)
{
    struct error err;
    struct actor actor;
    if (!request_actor(request, request_query(request, "user"), &actor, &err))
        reply_error(request, &err);
    else if (actor.rights == RIGHTS_ADMINISTRATOR)
        reply_fail(request, STATUS_INVALID, "name the 'user' whose tokens are to end");
    else
        tokens_revoke(actor.user, reply_callback(request));
}

const struct route token_routes[] = {
    {"POST", "/v1/tokens", ACCESS_WRITE, .for_users = true, .handle = post_token},
    {"DELETE", "/v1/tokens", ACCESS_WRITE, .for_users = true, .handle = delete_tokens,
     .query = "user"},
    {0},
};
