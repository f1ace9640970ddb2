#include "server/fabric/sampler.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "server/fabric/holders.h"
#include "server/fabric/rings.h"
#include "server/fabric/snapshots.h"

#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    FULL_EVERY = 10,
    /* A new unit's files appear one after another. */
    FIRST_FULL_SAMPLES = 3,
};
/* Keeps a storm of events from taking a core. */
static const double LEAST_PAUSE = 0.01;

struct sampler {
    pthread_t thread;
    atomic_int references; /* the owner's and the thread's */
    int bell;
    bool retired; /* under snapshots_lock */
    struct sampling sampling;
    bool announce;
    const struct unit *last;
    struct ibv_context *verbs;
};

static void release(struct sampler *sampler)
{
    if (atomic_fetch_sub(&sampler->references, 1) > 1)
        return;
    close_fd(&sampler->bell);
    unit_unref(sampler->last);
    free(sampler);
}

static void close_verbs(struct sampler *sampler)
{
    if (sampler->verbs)
        ibv_close_device(sampler->verbs);
    sampler->verbs = NULL;
}

/* Events only bring a sample forward, so a unit without them is no fault. */
static void open_verbs(struct sampler *sampler)
{
    char path[PATH_MAX + 8];
    snprintf(path, sizeof path, "%s_verbs", sampler->sampling.class_path);
    if (sampler->verbs || !sampler->sampling.verbs_events || access(path, F_OK) != 0)
        return;
    struct ibv_device **devices = ibv_get_device_list(NULL);
    if (!devices)
        return;
    for (size_t i = 0; devices[i] && !sampler->verbs; i++)
        if (!strcmp(ibv_get_device_name(devices[i]), sampler->last->name))
            sampler->verbs = ibv_open_device(devices[i]);
    ibv_free_device_list(devices);
    if (sampler->verbs && fcntl(sampler->verbs->async_fd, F_SETFL, O_NONBLOCK) != 0)
        close_verbs(sampler);
}

static void announce_reregister(const struct sampler *sampler, int port)
{
    struct link_event event = {.change = LINK_CHANGED,
                               .port = port,
                               .detail = "the subnet manager asks its clients to register again",
                               .reregister = true};
    COPY_TEXT(event.unit, sampler->last->name);
    snapshots_lock();
    if (!sampler->retired)
        link_announce(&event);
    snapshots_unlock();
}

static void drain_verbs(struct sampler *sampler)
{
    struct ibv_async_event event;
    bool fatal = false, any = false;
    for (; !fatal && !ibv_get_async_event(sampler->verbs, &event); any = true) {
        fatal = event.event_type == IBV_EVENT_DEVICE_FATAL;
        if (event.event_type == IBV_EVENT_CLIENT_REREGISTER)
            announce_reregister(sampler, event.element.port_num);
        ibv_ack_async_event(&event);
    }
    /* The kernel cannot finish removing a device while it is open. */
    if (fatal || !any)
        close_verbs(sampler);
}

/* Returns whether an event ended the pause. */
static bool pause_until(struct sampler *sampler, double due)
{
    struct pollfd waits[] = {
        {.fd = sampler->bell, .events = POLLIN},
        {.fd = sampler->verbs ? sampler->verbs->async_fd : -1, .events = POLLIN}};
    struct timespec left = clock_timespec(fmax(due - clock_now(), 0));
    if (ppoll(waits, COUNT_OF(waits), &left, NULL) <= 0 || !waits[1].revents)
        return false;
    clock_sleep(LEAST_PAUSE);
    drain_verbs(sampler);
    return true;
}

static void publish(const struct unit *unit, const struct unit *before,
                    const struct link_events *events)
{
    rings_record(unit, fabric_settings()->history_step);
    snapshots_put_sample(unit);
    for (size_t i = 0; i < events->count; i++)
        link_announce(&events->items[i]);
    /* Lanes that now must wait will want to say for whom. */
    if (unit->free_contexts == 0 && before->free_contexts != 0)
        holders_refresh();
}

/* Returns false once retired. */
static bool sample(struct sampler *sampler, bool full)
{
    const struct unit *before = sampler->last;
    struct unit *unit = unit_read(before, &sampler->sampling, full || before->sampled_at == 0);
    struct link_events events = {0};
    if (unit && sampler->announce) {
        sampler->announce = false;
        struct link_event *event = &events.items[events.count++];
        *event = (struct link_event){.change = LINK_UNIT_ADDED, .detail = "it appeared in sysfs"};
        COPY_TEXT(event->unit, unit->name);
    }
    if (unit)
        unit_compare(unit, before, &sampler->sampling, &events);
    snapshots_lock();
    bool wanted = !sampler->retired;
    if (unit && wanted)
        publish(unit, before, &events);
    snapshots_unlock();
    if (unit) {
        sampler->last = unit;
        unit_unref(before);
    }
    return wanted;
}

static void *run(void *arg)
{
    struct sampler *sampler = arg;
    pthread_setname_np(pthread_self(), "sampler");
    bool event = false;
    for (uint64_t count = 0;; count++) {
        double started = clock_now();
        if (!sample(sampler, event || count < FIRST_FULL_SAMPLES || count % FULL_EVERY == 0))
            break;
        if (count % FULL_EVERY == 0)
            open_verbs(sampler);
        event = pause_until(sampler,
                            fmax(started + sampler->sampling.interval, clock_now() + LEAST_PAUSE));
    }
    close_verbs(sampler);
    release(sampler);
    return NULL;
}

struct sampler *sampler_start(const char *name, const struct sampling *sampling, bool announce,
                              struct error *err)
{
    struct sampler *sampler = malloc(sizeof *sampler);
    if (!sampler) {
        fail_memory(err);
        return NULL;
    }
    *sampler = (struct sampler){.references = 2, .sampling = *sampling, .announce = announce};
    sampler->bell = eventfd(0, EFD_CLOEXEC);
    sampler->last = unit_unread(name);
    snapshots_lock();
    bool ok = sampler->bell >= 0 && sampler->last &&
              !(errno = pthread_create(&sampler->thread, NULL, run, sampler));
    if (ok)
        snapshots_put_unit(sampler->last);
    else
        fail_errno(err, "cannot start sampling %s", name);
    snapshots_unlock();
    if (ok)
        return sampler;
    sampler->references = 1;
    release(sampler);
    return NULL;
}

void sampler_retire(struct sampler *sampler)
{
    snapshots_lock();
    sampler->retired = true;
    snapshots_unlock();
    eventfd_write(sampler->bell, 1);
}

void sampler_free(struct sampler *sampler, double deadline)
{
    struct timespec until = clock_timespec(clock_wall() + deadline - clock_now());
    if (pthread_timedjoin_np(sampler->thread, NULL, &until) != 0)
        pthread_detach(sampler->thread);
    release(sampler);
}
