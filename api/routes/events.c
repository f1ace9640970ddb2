/* GET /v1/events: server-sent events. Each stream reads the ring at its own pace. */
#include "server/events/events.h"
#include "api/routes/routes.h"
#include "base/loop.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

/* Keeps proxies from closing a quiet stream, and finds clients whose host is gone. */
enum {
    HEARTBEAT_SECONDS = 5,
    /* Else the kernel lets 4 MiB pile up for a client that does not read. The ring is the buffer.
     */
    SOCKET_BUFFER = 32 << 10
};

struct stream {
    struct stream *prev, *next;
    struct request *request;
    uint64_t id;
    struct actor actor;
    const char *viewer;
    atomic_bool beat;
    char *block; /* what is being sent */
    size_t sent;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream *streams;
static struct loop *loop;
static struct timer heartbeat;

static void wake_streams(bool beat)
{
    struct stream *stream;
    pthread_mutex_lock(&lock);
    DL_FOREACH(streams, stream) {
        if (beat)
            stream->beat = true;
        request_wake(stream->request);
    }
    pthread_mutex_unlock(&lock);
}

static void on_event(void)
{
    wake_streams(false);
}

static void on_heartbeat(void *arg)
{
    wake_streams(true);
    timer_set(loop, &heartbeat, HEARTBEAT_SECONDS, on_heartbeat, arg);
}

static void start_heartbeat(void)
{
    on_heartbeat(NULL);
}

bool streams_start(struct error *err)
{
    loop = loop_start("events", err);
    if (!loop)
        return false;
    loop_run(loop, start_heartbeat);
    events_listen(on_event);
    return true;
}

void streams_stop(void)
{
    events_listen(NULL);
    if (loop)
        loop_stop(loop);
    loop_free(loop);
}

static char *next_block(struct stream *stream)
{
    if (atomic_exchange(&stream->beat, false))
        return strdup(": alive\n\n");
    return events_next(&stream->id, stream->viewer);
}

static ssize_t read_stream(void *arg, uint64_t position, char *buffer, size_t room)
{
    struct stream *stream = arg;
    size_t used = 0;
    (void)position;
    if (!request_is_still_allowed(stream->request))
        return MHD_CONTENT_READER_END_OF_STREAM;
    while (used < room) {
        if (!stream->block)
            stream->block = next_block(stream);
        if (!stream->block)
            break;
        size_t left = strlen(stream->block + stream->sent), count = MIN(left, room - used);
        memcpy(buffer + used, stream->block + stream->sent, count);
        used += count;
        stream->sent += count;
        if (count == left) {
            free(stream->block);
            stream->block = NULL;
            stream->sent = 0;
        }
    }
    return used || request_pause(stream->request) ? (ssize_t)used
                                                  : (ssize_t)MHD_CONTENT_READER_END_OF_STREAM;
}

static void release_stream(void *arg)
{
    struct stream *stream = arg;
    pthread_mutex_lock(&lock);
    DL_DELETE(streams, stream);
    pthread_mutex_unlock(&lock);
    free(stream->block);
    free(stream);
}

static void limit_socket_buffer(const struct request *request)
{
    int fd = MHD_get_connection_info(request_connection(request), MHD_CONNECTION_INFO_CONNECTION_FD)
                 ->connect_fd;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER}, sizeof(int));
}

static void get_events(struct request *request)
{
    const char *last = request_header(request, "Last-Event-ID");
    uint64_t id = events_last_id();
    if (last && *last && !parse_u64(last, &id)) {
        reply_fail(request, STATUS_INVALID, "Last-Event-ID must be the id of an earlier event");
        return;
    }
    if (!request_hold(request))
        return;
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream) {
        reply_fail(request, STATUS_NO_MEMORY, "out of memory");
        return;
    }
    limit_socket_buffer(request);
    stream->request = request;
    stream->id = id;
    request_actor(request, NULL, &stream->actor, &(struct error){0});
    if (*stream->actor.user || request_may(request, ACCESS_READ))
        stream->viewer = actor_sees(&stream->actor);
    stream->beat = true;
    pthread_mutex_lock(&lock);
    DL_APPEND(streams, stream);
    pthread_mutex_unlock(&lock);
    request_attach(request, stream, release_stream);
    reply_header(request, "Cache-Control", "no-store");
    reply_response(
        request, MHD_HTTP_OK, "text/event-stream",
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 16384, read_stream, stream, NULL));
}

const struct route event_routes[] = {
    {"GET", "/v1/events", ACCESS_STATUS, .handle = get_events, .for_users = true},
    {0},
};
