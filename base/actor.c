#include "base/actor.h"

// clang-format off
CODEC(actor,
      FIELD(actor, user, .check = user_name_check, .presence = OMITTED_IF_UNSET),
      FIELD(actor, uid, .max = UINT32_MAX, .presence = OMITTED_IF_UNSET),
      FIELD(actor, rights, .choices = RIGHTS_CHOICES),
      FIELD(actor, job, .check = job_id_check, .presence = OMITTED_IF_UNSET));
// clang-format on

bool user_name_check(void *name, struct error *err)
{
    const unsigned char *at = name;
    while (*at >= ' ' && *at != ':' && *at != '/')
        at++;
    return (at != name && !*at) ||
           fail(err, STATUS_INVALID, "'user' must be a user's name, of at most %d bytes",
                NAME_SIZE - 1);
}

bool job_id_check(void *id, struct error *err)
{
    return name_valid(id) || fail(err, STATUS_INVALID, "'job' must be a job's id, such as 4711");
}

const char *actor_sees(const struct actor *actor)
{
    return actor->rights == RIGHTS_USER ? actor->user : "";
}
