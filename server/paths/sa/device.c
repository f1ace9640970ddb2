#include "server/paths/sa/device.h"

#include "base/file.h"

#include <errno.h>
#include <infiniband/umad_sa.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <utlist.h>

enum {
    OPA_MAD_SIZE = 2048,
    LONGEST_REPLY = 64 << 20,
    MOST_WAITING = 4096,
    /* A simulator's poll looks at its own descriptor alone, and so misses the signal to stop. */
    POLL_MS = 500,
};

struct arrival {
    struct arrival *prev, *next;
    int size;
    uint64_t umad[]; /* libibumad's header, then the packet */
};

struct device {
    struct loop *loop;
    const struct port_facts *port;
    struct device_hooks hooks;
    int fd, agent, stop_fd;
    bool takes_reports, reading;
    atomic_bool stopping, broken;
    pthread_t reader;
    struct watch watch;

    pthread_mutex_t lock;
    struct arrival *arrivals;
    size_t waiting;
    bool overflowed;
};

/* The kernel reassembles a long reply, and says how long it is when it does not fit. */
static struct arrival *receive(struct device *device)
{
    for (int room = OPA_MAD_SIZE;;) {
        struct arrival *arrival = malloc(sizeof *arrival + umad_size() + (size_t)room);
        if (!arrival)
            return NULL;
        arrival->size = room;
        int result = umad_recv(device->fd, arrival->umad, &arrival->size, 0);
        /* A status marks one of our own packets, returned because nothing answered it. */
        if (result >= 0 && !umad_status(arrival->umad))
            return arrival;
        int needed = arrival->size;
        free(arrival);
        if (result != -ENOSPC || needed <= room || needed > LONGEST_REPLY) {
            if (result < 0 && result != -EAGAIN && result != -EINTR)
                device->broken = true;
            return NULL;
        }
        room = needed;
    }
}

static void hand_over(struct device *device, struct arrival *arrival)
{
    pthread_mutex_lock(&device->lock);
    bool first = !device->arrivals;
    if (device->waiting < MOST_WAITING) {
        DL_APPEND(device->arrivals, arrival);
        device->waiting++;
    } else {
        device->overflowed = true;
        free(arrival);
    }
    pthread_mutex_unlock(&device->lock);
    if (first)
        eventfd_write(device->watch.fd, 1);
}

static void *read_packets(void *arg)
{
    struct device *device = arg;
    while (!device->stopping && !device->broken) {
        struct pollfd fds[] = {{device->fd, POLLIN, 0}, {device->stop_fd, POLLIN, 0}};
        if (poll(fds, COUNT_OF(fds), POLL_MS) <= 0)
            continue;
        if (fds[0].revents & (POLLERR | POLLHUP | POLLNVAL))
            device->broken = true;
        struct arrival *arrival = fds[0].revents == POLLIN ? receive(device) : NULL;
        if (arrival)
            hand_over(device, arrival);
    }
    return NULL;
}

static void deliver(void *arg)
{
    struct device *device = arg;
    eventfd_t count;
    eventfd_read(device->watch.fd, &count);
    pthread_mutex_lock(&device->lock);
    struct arrival *arrivals = device->arrivals, *arrival, *next;
    bool overflowed = device->overflowed;
    device->arrivals = NULL;
    device->waiting = 0;
    device->overflowed = false;
    pthread_mutex_unlock(&device->lock);

    DL_FOREACH_SAFE(arrivals, arrival, next) {
        device->hooks.packet(device->hooks.arg, umad_get_mad(arrival->umad), (size_t)arrival->size,
                             be16toh(umad_get_mad_addr(arrival->umad)->lid));
        free(arrival);
    }
    if (overflowed)
        device->hooks.overflow(device->hooks.arg);
}

static bool register_agent(struct device *device, bool want_reports, struct error *err)
{
    long methods[16 / sizeof(long)] = {1L << UMAD_METHOD_REPORT};
    device->agent = want_reports ? umad_register(device->fd, UMAD_CLASS_SUBN_ADM,
                                                 UMAD_SA_CLASS_VERSION, UMAD_RMPP_VERSION, methods)
                                 : -1;
    device->takes_reports = device->agent >= 0;
    if (device->agent < 0)
        device->agent = umad_register(device->fd, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                                      UMAD_RMPP_VERSION, NULL);
    return device->agent >= 0 ||
           fail(err, STATUS_UNAVAILABLE, "the kernel refuses an SA agent on %s port %d",
                device->port->unit, device->port->number);
}

static bool start(struct device *device, bool want_reports, struct error *err)
{
    device->fd = umad_open_port(device->port->unit, device->port->number);
    if (device->fd < 0)
        return fail(err, STATUS_UNAVAILABLE,
                    "cannot open the umad device of %s port %d: load ib_umad, and let the "
                    "gateway's user read and write /dev/infiniband/umad*",
                    device->port->unit, device->port->number);
    if (!register_agent(device, want_reports, err))
        return false;
    device->stop_fd = eventfd(0, EFD_CLOEXEC);
    device->watch = (struct watch){eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), deliver, device};
    if (device->stop_fd < 0 || device->watch.fd < 0)
        return fail_errno(err, "cannot make an eventfd");
    if (!watch_set(device->loop, &device->watch, EPOLLIN, err))
        return false;
    if ((errno = pthread_create(&device->reader, NULL, read_packets, device)))
        return fail_errno(err, "cannot start a thread");
    pthread_setname_np(device->reader, "sa-reader");
    return device->reading = true;
}

struct device *device_open(struct loop *loop, const struct port_facts *port, bool want_reports,
                           struct device_hooks hooks, struct error *err)
{
    struct device *device = malloc(sizeof *device);
    if (!device) {
        fail_memory(err);
        return NULL;
    }
    *device = (struct device){.loop = loop,
                              .port = port,
                              .hooks = hooks,
                              .stop_fd = -1,
                              .watch.fd = -1,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    if (start(device, want_reports, err))
        return device;
    device_close(device);
    return NULL;
}

void device_close(struct device *device)
{
    if (device->reading) {
        device->stopping = true;
        eventfd_write(device->stop_fd, 1);
        pthread_join(device->reader, NULL);
    }
    if (device->watch.fd >= 0)
        watch_cancel(device->loop, &device->watch);
    close_fd(&device->watch.fd);
    close_fd(&device->stop_fd);
    if (device->fd >= 0)
        umad_close_port(device->fd);
    struct arrival *arrival, *next;
    DL_FOREACH_SAFE(device->arrivals, arrival, next) {
        free(arrival);
    }
    free(device);
}

bool device_takes_reports(const struct device *device)
{
    return device->takes_reports;
}

bool device_broken(const struct device *device)
{
    return device->broken;
}

bool device_send(struct device *device, const struct sa_request *request, double timeout)
{
    uint64_t umad[(sizeof(ib_user_mad_t) + MAD_SIZE) / sizeof(uint64_t)] = {0};
    memcpy(umad_get_mad(umad), request->bytes, MAD_SIZE);
    umad_set_addr(umad, device->port->sm_lid, 1, device->port->sm_sl, (int)UMAD_QKEY);
    umad_set_pkey(umad, device->port->management_index);
    return umad_send(device->fd, device->agent, umad, MAD_SIZE, (int)(timeout * 1000), 0) >= 0;
}
