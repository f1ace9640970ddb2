/*
 * A port's umad device: sends packets, and hands those that arrive to a loop. A thread of its own
 * reads them, because a simulator's descriptor does not work with epoll. For the loop's thread.
 */
#pragma once

#include "base/loop.h"
#include "server/paths/sa/mad.h"
#include "server/paths/sa/survey.h"

struct device;

struct device_hooks {
    void (*packet)(void *arg, const uint8_t *bytes, size_t size, uint16_t from_lid);
    /* Packets came faster than the loop took them, and some are lost. */
    void (*overflow)(void *arg);
    void *arg;
};

/* `port` is kept, and read at each send for the subnet manager's address. */
struct device *device_open(struct loop *loop, const struct port_facts *port, bool want_reports,
                           struct device_hooks hooks, struct error *err);
void device_close(struct device *device);
/* Only one program on a port can take the SA's reports. */
bool device_takes_reports(const struct device *device);
/* Whether the device has gone, as when its driver is unloaded. */
bool device_broken(const struct device *device);
/* The kernel passes on a reply only within `timeout` seconds; 0 expects none. */
bool device_send(struct device *device, const struct sa_request *request, double timeout);
