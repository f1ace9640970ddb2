/* For whom work is done. It travels in calls, and each node judges it anew. Any thread. */
#pragma once

#include "base/codec.h"
#include "base/text.h"

/* All zero is the gateway itself, or an administrator's token. */
struct actor {
    char user[NAME_SIZE]; /* who a user export is reached as; "" for nobody */
    int64_t uid;          /* that user's where the request was made; 0 if that is not known */
    enum rights {
        RIGHTS_ADMINISTRATOR, /* `user`, if any, is only who the caller happens to be */
        RIGHTS_FOR_USER,      /* an administrator, who has named `user` */
        RIGHTS_USER,          /* only user exports, and only that user's transfers */
    } rights;
    char job[NAME_SIZE]; /* the Slurm job that asked, or "" */
};
#define RIGHTS_CHOICES "administrator|for_user|user"

extern const struct codec actor_codec;

/* The `check` of a user's name, and of a job's id. */
bool user_name_check(void *name, struct error *err);
bool job_id_check(void *id, struct error *err);
/* The one user whose things it may see, or "" for everybody's. */
const char *actor_sees(const struct actor *actor);
