#include "api/http/connections.h"

#include "base/clock.h"
#include "base/log.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <utlist.h>

/* Time for a new client to send its request. */
#define GRACE_SECONDS 0.25

static int limit;
static atomic_int open_count;
static atomic_bool is_starved;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct connection *idle; /* longest first */
static int busy_count;

void connections_start(const struct settings *settings)
{
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    limit = (int)MIN((rlim_t)settings->max_connections, files.rlim_cur / 2);
    if (limit < settings->max_connections)
        log_trace("api", "at most %d connections, half of the limit on open files", limit);
}

int connections_limit(void)
{
    return limit;
}

int connections_count(void)
{
    return open_count;
}

void connections_add(int change)
{
    open_count += change;
}

void connections_set_starved(bool starved)
{
    is_starved = starved;
}

bool connections_starved(void)
{
    return is_starved;
}

/* With the lock held: makes it neither busy nor idle. */
static void withdraw(struct connection *connection)
{
    if (connection->prev)
        DL_DELETE(idle, connection);
    connection->prev = NULL;
    busy_count -= connection->busy;
    connection->busy = false;
}

/* A connection is withdrawn before its descriptor is closed, so the number is still its own. */
void connections_evict(void)
{
    pthread_mutex_lock(&lock);
    if (idle && idle->idle_since + GRACE_SECONDS < clock_now()) {
        shutdown(idle->fd, SHUT_RDWR);
        withdraw(idle);
    }
    pthread_mutex_unlock(&lock);
}

bool connection_set_busy(struct connection *connection, struct error *err)
{
    pthread_mutex_lock(&lock);
    bool room = connection->busy || busy_count < limit;
    if (room) {
        withdraw(connection);
        connection->busy = true;
        busy_count++;
    }
    pthread_mutex_unlock(&lock);
    return room || fail(err, STATUS_BUSY,
                        "%d requests are under way already: try later, or raise max_connections "
                        "and the limit on open files",
                        limit);
}

void connection_set_idle(struct connection *connection)
{
    double now = clock_now();
    pthread_mutex_lock(&lock);
    withdraw(connection);
    connection->idle_since = now;
    DL_APPEND(idle, connection);
    pthread_mutex_unlock(&lock);
}

/* The kernel gives the user and groups that the client had when it connected. */
static struct connection *describe(int fd, bool local)
{
    socklen_t size = 0;
    if (local)
        getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    struct connection *connection = malloc(sizeof *connection + size);
    if (!connection)
        return NULL;
    *connection = (struct connection){.fd = fd, .local = local};
    if (size && !getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, connection->groups, &size))
        connection->group_count = size / sizeof(gid_t);
    size = sizeof connection->user;
    if (!local || !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &connection->user, &size))
        return connection;
    free(connection);
    return NULL;
}

void connection_notify(struct MHD_Connection *handle, void **state,
                       enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        const struct sockaddr *client =
            MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
        open_count++;
        *state = describe(fd, client->sa_family == AF_UNIX);
        if (*state)
            connection_set_idle(*state);
        return;
    }
    pthread_mutex_lock(&lock);
    if (*state)
        withdraw(*state);
    pthread_mutex_unlock(&lock);
    free(*state);
    open_count--;
}

struct connection *connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

bool connection_has_group(const struct connection *connection, gid_t group)
{
    bool found = connection->user.gid == group;
    for (size_t i = 0; i < connection->group_count; i++)
        found |= connection->groups[i] == group;
    return found;
}
