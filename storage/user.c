#include "storage/user.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <pthread.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_faccessat2
#define SYS_faccessat2 439
#endif
#define SWITCHING (1U << CAP_SETUID | 1U << CAP_SETGID)

enum {
    PASSWD_ROOM = 16384
};

struct capabilities {
    struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

/* What a thread has while it acts for nobody. */
static struct user own;
static struct capabilities own_capabilities;
static pthread_once_t own_noted = PTHREAD_ONCE_INIT;
static _Thread_local const struct user *present;

static bool call_capabilities(long number, struct capabilities *capabilities)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    return !syscall(number, &header, capabilities->words);
}

static void note_own(void)
{
    own.uid = geteuid();
    own.gid = getegid();
    own.group_count = getgroups(MOST_GROUPS, own.groups);
    call_capabilities(SYS_capget, &own_capabilities);
}

bool user_can_be_entered(struct error *err)
{
    pthread_once(&own_noted, note_own);
    return ((own_capabilities.words[0].effective & SWITCHING) == SWITCHING &&
            own.group_count >= 0) ||
           fail(err, STATUS_INVALID,
                "acting as users needs CAP_SETUID and CAP_SETGID: add the drop-in users.conf to "
                "the unit, or run as root");
}

bool user_find_name(struct actor *actor, const char *node, struct error *err)
{
    char room[PASSWD_ROOM];
    struct passwd entry, *found = NULL;
    errno = getpwuid_r((uid_t)actor->uid, &entry, room, sizeof room, &found);
    if (!found || strlen(found->pw_name) >= sizeof actor->user ||
        !user_name_check(found->pw_name, err))
        return fail(err, STATUS_FORBIDDEN, "%s knows no user with the uid %" PRId64, node,
                    actor->uid);
    COPY_TEXT(actor->user, found->pw_name);
    return true;
}

static bool is_admitted(const struct passwd *entry, const struct actor *actor,
                        const struct settings *settings, struct error *err)
{
    const char *node = settings->node_name;
    /* Only an administrator's word may stand in for the uid. Root's own is 0 too. */
    bool uid_is_known = actor->uid || actor->rights != RIGHTS_FOR_USER;
    if (uid_is_known && actor->uid != entry->pw_uid)
        return fail(err, STATUS_FORBIDDEN, "the user %s has the uid %u on %s, not %" PRId64,
                    actor->user, entry->pw_uid, node, actor->uid);
    if (!entry->pw_uid)
        return !settings->root_squash ||
               fail(err, STATUS_FORBIDDEN,
                    "%s does not act as root (root_squash): name a user to act for", node);
    return entry->pw_uid >= settings->min_uid ||
           fail(err, STATUS_FORBIDDEN, "%s does not act as %s, whose uid %u is under min_uid", node,
                actor->user, entry->pw_uid);
}

bool user_find(const struct actor *actor, const struct settings *settings, struct user *user,
               struct error *err)
{
    char room[PASSWD_ROOM];
    struct passwd entry, *found = NULL;
    int number = getpwnam_r(actor->user, &entry, room, sizeof room, &found);
    if (!found && number && number != ENOENT && number != ESRCH)
        return fail(err, STATUS_UNAVAILABLE, "%s cannot look up the user %s: %s",
                    settings->node_name, actor->user, strerror(number));
    /* A directory may take other spellings, under which the same user would evade a revocation. */
    if (!found || strcmp(found->pw_name, actor->user))
        return fail(err, STATUS_FORBIDDEN, "%s knows no user named '%s'", settings->node_name,
                    actor->user);
    if (!is_admitted(found, actor, settings, err))
        return false;
    user->uid = found->pw_uid;
    user->gid = found->pw_gid;
    user->group_count = MOST_GROUPS;
    return getgrouplist(actor->user, user->gid, user->groups, &user->group_count) >= 0 ||
           fail(err, STATUS_FORBIDDEN, "the user %s is in more than the limit of %d groups",
                actor->user, MOST_GROUPS);
}

/*
 * glibc's setgroups would change every thread. setfsuid and setfsgid report no failure, but give
 * the present value when they refuse one.
 */
static bool become(const struct user *user)
{
    struct capabilities capabilities = own_capabilities;
    if (user != &own && user->uid) {
        capabilities.words[0].effective = SWITCHING;
        capabilities.words[1].effective = 0;
    }
    if (syscall(SYS_setgroups, user->group_count, user->groups))
        return false;
    setfsgid(user->gid);
    setfsuid(user->uid);
    errno = EPERM;
    return (gid_t)setfsgid((gid_t)-1) == user->gid && (uid_t)setfsuid((uid_t)-1) == user->uid &&
           call_capabilities(SYS_capset, &capabilities);
}

/* A thread with ids that it does not know of must do nothing more. */
static void become_or_abort(const struct user *user)
{
    int number = errno;
    if (!become(user))
        abort();
    present = user == &own ? NULL : user;
    errno = number;
}

bool user_enter(const struct user *user, struct error *err)
{
    if (!user)
        return true;
    if (!user_can_be_entered(err))
        return false;
    present = user;
    if (become(user))
        return true;
    error_set_errno(err, "cannot act as the uid %u", user->uid);
    user_leave();
    return false;
}

void user_leave(void)
{
    if (present)
        become_or_abort(&own);
}

const struct user *user_pause(void)
{
    const struct user *paused = present;
    user_leave();
    return paused;
}

void user_resume(const struct user *paused)
{
    if (paused)
        become_or_abort(paused);
}

uid_t user_present_uid(void)
{
    return present ? present->uid : geteuid();
}

/* Before Linux 5.8 only the real uid can be asked about, so the write itself must tell. */
bool user_may_write(int folder)
{
    if (!present)
        return !faccessat(folder, ".", W_OK | X_OK, 0);
    return !syscall(SYS_faccessat2, folder, ".", W_OK | X_OK, AT_EACCESS) || errno == ENOSYS;
}
