#include "api/http/acceptor.h"

#include "api/http/connections.h"
#include "api/http/daemons.h"
#include "api/http/exchange.h"
#include "base/log.h"
#include "base/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    OVERFLOW = 64, /* connections past the limit, for health checks and refusals */
    RESERVE = 16   /* descriptors kept for the same */
};
#define REST_SECONDS 0.01
#define TIDY_SECONDS 0.5

static struct door {
    struct watch watch;
    struct timer rest;
    bool local;
} doors[2];
static struct loop *loop;
static struct timer tidy_timer;
static int reserve[RESERVE], reserved;

static void fill_reserve(void)
{
    while (reserved < RESERVE && (reserve[reserved] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        reserved++;
    if (reserved == RESERVE && connections_starved())
        log_trace("api", "descriptors are free again");
    connections_set_starved(reserved < RESERVE);
}

static void tidy(void *arg)
{
    if (connections_starved())
        for (int i = reserved; i < RESERVE; i++)
            connections_evict();
    fill_reserve();
    requests_drop_abandoned();
    timer_set(loop, &tidy_timer, TIDY_SECONDS, tidy, arg);
}

static void open_door(void *arg)
{
    struct door *door = arg;
    struct error err;
    if (watch_set(loop, &door->watch, EPOLLIN, &err))
        return;
    log_warn("api", "%s", err.detail);
    timer_set(loop, &door->rest, TIDY_SECONDS, open_door, door);
}

/* Clients wait in the kernel's backlog meanwhile. */
static void rest(struct door *door)
{
    watch_cancel(loop, &door->watch);
    timer_set(loop, &door->rest, REST_SECONDS, open_door, door);
}

static void make_descriptor_free(struct door *door)
{
    if (!connections_starved())
        log_warn("api", "no descriptors are left (%m): raise the limit on open files");
    connections_set_starved(true);
    connections_evict();
    if (reserved)
        close(reserve[--reserved]);
    else
        rest(door);
}

static void on_client(void *arg)
{
    struct door *door = arg;
    int excess = connections_count() - connections_limit();
    for (int i = 0; excess >= 0 && i < (excess >= OVERFLOW ? OVERFLOW : 1); i++)
        connections_evict();
    if (excess >= OVERFLOW) {
        rest(door);
        return;
    }
    int fd = accept4(door->watch.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0)
        daemons_take(fd, door->local);
    else if (errno == EMFILE || errno == ENFILE)
        make_descriptor_free(door);
    else if (errno != EAGAIN && errno != ECONNABORTED)
        rest(door);
}

static void begin(void)
{
    tidy(NULL);
    for (size_t i = 0; i < COUNT_OF(doors); i++)
        if (doors[i].watch.fd >= 0)
            open_door(&doors[i]);
}

bool acceptor_start(const struct listeners *listeners, struct error *err)
{
    doors[0] = (struct door){.watch = {listeners->network, on_client, &doors[0]}};
    doors[1] = (struct door){.watch = {listeners->local, on_client, &doors[1]}, .local = true};
    loop = loop_start("accept", err);
    if (loop)
        loop_run(loop, begin);
    return loop;
}

void acceptor_stop(void)
{
    if (loop)
        loop_stop(loop);
    loop_free(loop);
    loop = NULL;
    while (reserved)
        close(reserve[--reserved]);
}
