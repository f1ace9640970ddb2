#include "server/users/users.h"

#include "storage/user.h"

enum {
    THREADS = 8
};

static struct {
    const struct settings *settings;
    struct pool *pool;
} users;

static void look_up(struct job *job)
{
    struct user_lookup *lookup = (struct user_lookup *)job;
    struct actor *actor = &lookup->actor;
    struct user user;
    if ((*actor->user || user_find_name(actor, users.settings->node_name, &lookup->err)) &&
        user_find(actor, users.settings, &user, &lookup->err))
        actor->uid = user.uid;
}

void users_look_up(struct user_lookup *lookup)
{
    lookup->job.run = look_up;
    pool_submit(users.pool, &lookup->job);
}

bool users_start(const struct settings *settings, struct error *err)
{
    users.settings = settings;
    users.pool = pool_start("users", THREADS, err);
    return users.pool && tokens_start(err);
}

void users_stop(void)
{
    pool_stop(users.pool);
    tokens_stop();
}
