#include "server/paths/sa/port_events.h"

#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

struct port_events {
    struct loop *loop;
    struct ibv_context *context;
    int port;
    struct watch watch;
    bool watched;
    void (*heard)(void *arg, enum port_event event);
    void *arg;
};

static void stop_watching(struct port_events *events)
{
    if (events->watched)
        watch_cancel(events->loop, &events->watch);
    events->watched = false;
}

static void read_event(void *arg)
{
    struct port_events *events = arg;
    struct ibv_async_event event;
    if (ibv_get_async_event(events->context, &event)) {
        if (errno != EAGAIN && errno != EINTR) {
            stop_watching(events);
            events->heard(events->arg, PORT_CHANGED);
        }
        return;
    }
    enum ibv_event_type type = event.event_type;
    bool ours = type == IBV_EVENT_DEVICE_FATAL || event.element.port_num == events->port;
    ibv_ack_async_event(&event);
    bool new_manager = type == IBV_EVENT_SM_CHANGE || type == IBV_EVENT_CLIENT_REREGISTER;
    if (ours)
        events->heard(events->arg, new_manager ? PORT_NEW_MANAGER : PORT_CHANGED);
}

static struct ibv_context *open_unit(const char *unit)
{
    struct ibv_context *context = NULL;
    struct ibv_device **devices = ibv_get_device_list(NULL);
    for (size_t i = 0; devices && devices[i] && !context; i++)
        if (!strcmp(ibv_get_device_name(devices[i]), unit))
            context = ibv_open_device(devices[i]);
    if (devices)
        ibv_free_device_list(devices);
    return context;
}

struct port_events *port_events_open(struct loop *loop, const char *unit, int port,
                                     void (*heard)(void *arg, enum port_event event), void *arg)
{
    struct port_events *events = malloc(sizeof *events);
    if (!events)
        return NULL;
    *events = (struct port_events){loop, open_unit(unit), port, .heard = heard, .arg = arg};
    if (events->context) {
        struct error err;
        events->watch = (struct watch){events->context->async_fd, read_event, events};
        events->watched = !fcntl(events->watch.fd, F_SETFL, O_NONBLOCK) &&
                          watch_set(loop, &events->watch, EPOLLIN, &err);
    }
    if (events->watched)
        return events;
    port_events_close(events);
    return NULL;
}

void port_events_close(struct port_events *events)
{
    if (!events)
        return;
    stop_watching(events);
    if (events->context)
        ibv_close_device(events->context);
    free(events);
}
