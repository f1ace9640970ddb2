/* For whom a request acts. */
#include "api/http/exchange.h"
#include "server/users/users.h"

#include <stdlib.h>
#include <string.h>

struct naming {
    struct user_lookup lookup;
    struct request *request;
    atomic_bool done;
};

static void named(struct job *job)
{
    struct naming *naming = (struct naming *)job;
    struct request *request = naming->request;
    naming->done = true;
    request_wake(request);
    request_unref(request);
}

static bool needs_name(const struct request *request)
{
    return request->has_uid && !*request->caller.user &&
           (request->route->for_users || request->route->access == ACCESS_WRITE);
}

static void start_naming(struct request *request)
{
    request->naming = calloc(1, sizeof *request->naming);
    if (!request->naming)
        return;
    request->naming->lookup = (struct user_lookup){.job.done = named, .actor = request->caller};
    request->naming->request = request;
    request_ref(request);
    users_look_up(&request->naming->lookup);
}

bool caller_is_named(struct request *request, struct error *err)
{
    err->code = STATUS_OK;
    if (!needs_name(request))
        return true;
    if (!request->naming)
        start_naming(request);
    if (!request->naming)
        return fail_memory(err);
    if (!request->naming->done)
        return request_pause(request) ? false
                                      : fail(err, STATUS_STOPPING, "the gateway is stopping");
    COPY_TEXT(request->caller.user, request->naming->lookup.actor.user);
    /* An administrator needs no identity, and is refused only by a user export. */
    if (!request_may(request, request->route->access) && request->route->access != ACCESS_STATUS)
        *err = request->naming->lookup.err;
    return !err->code;
}

bool request_actor(const struct request *request, const char *named_user, struct actor *actor,
                   struct error *err)
{
    enum access access = request->route->access == ACCESS_WRITE ? ACCESS_WRITE : ACCESS_READ;
    char user[NAME_SIZE + 1];
    *actor = request->caller;
    actor->rights =
        *actor->user && !request_may(request, access) ? RIGHTS_USER : RIGHTS_ADMINISTRATOR;
    if (!named_user)
        return true;
    COPY_TEXT(user, named_user);
    if (!user_name_check(strlen(user) < NAME_SIZE ? user : "", err))
        return false;
    if (!request_may(request, ACCESS_WRITE))
        return !strcmp(user, actor->user) ||
               fail(err, STATUS_FORBIDDEN, "only an administrator may act for another user");
    *actor = (struct actor){.rights = RIGHTS_FOR_USER};
    COPY_TEXT(actor->user, user);
    return true;
}
