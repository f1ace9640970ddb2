#include "tests/transport/ends.h"

#include "base/net.h"
#include "transport/segments.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* The libraries run in this very program, which has no LSAN_OPTIONS from the harness. */
const char *__lsan_default_options(void) /* NOLINT(bugprone-reserved-identifier) */
{
    return "print_suppressions=0:suppressions='" SOURCE_DIR "/tests/leaks.supp'";
}

static char *adapter_host(bool first)
{
    char *host = format("%s/%s", test_dir(), first ? "first" : "second");
    if (!exists(host))
        must("%s/tests/adapter/make-host %s %d", SOURCE_DIR, host, first ? 1 : 2);
    return host;
}

char *unit_file(bool first, const char *name)
{
    return format("%s/sys/class/infiniband/hfi1_0/%s", adapter_host(first), name);
}

static char *error_log(void)
{
    return format("%s/stderr", test_dir());
}

static struct settings *settings_from(const char *flags)
{
    struct error err;
    char *words[32], *rest = format("--transport-path %s/lib/psmgate %s", BUILD_DIR, flags);
    int count = 0;
    for (char *word; (word = strtok_r(rest, " ", &rest));)
        words[count++] = word;
    struct settings *settings = settings_load(count, words, &err);
    if (!settings)
        FAIL("%s", err.detail);
    return settings;
}

static void load(struct end *end)
{
    struct transport_kind kinds[MOST_TRANSPORTS];
    size_t count;
    const struct lane *lane = &end->lane;
    const char *flags = lane->flags ? lane->flags : "";
    bool on_adapter = !strcmp(lane->kind, "psm2/hfi") && !lane->host;
    if (on_adapter) {
        const char *host = adapter_host(end->first);
        setenv("SOFTWARE_ADAPTER", host, 1);
        flags = format("--sysfs-root %s/sys --dev-root %s/dev %s", host, host, flags);
    }
    const struct settings *settings = settings_from(flags);
    end->options = (struct endpoint_options){
        .settings = settings,
        .lane_key = 0xfedcba9876543210,
        .unit = on_adapter ? 0 : -1,
        .tag_layout = lane->tag_layout ? lane->tag_layout : TAG_LAYOUT_64,
        .copy_mode = lane->copy_mode ? lane->copy_mode : COPY_MODE_CMA_PUT,
        .host = lane->host ?: (end->first ? "127.0.0.2" : "127.0.0.3"),
        .pool = mmap(NULL, BUFFERS * BUFFER_SIZE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        .pool_size = BUFFERS * BUFFER_SIZE};
    assert_ok(end, transport_list(settings, kinds, &count, &end->err));
    for (size_t i = 0; i < count; i++)
        if (!strcmp(kinds[i].name, lane->kind))
            end->module = transport_load(settings, &kinds[i], &end->info, &end->err);
}

static pid_t start_end(struct lane lane, void (*body)(struct end *), const int channel[2], int side)
{
    static struct end end;
    fflush(NULL);
    pid_t pid = fork();
    if (pid)
        return pid;
    close(channel[!side]);
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    if (!freopen(error_log(), "a", stderr))
        abort();
    setvbuf(stderr, NULL, _IONBF, 0);
    /* Where Yama restricts ptrace, siblings may not copy to each other unless they say so. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    alarm(90);
    end = (struct end){.first = !side, .lane = lane, .channel = channel[side]};
    load(&end);
    body(&end);
    exit(EXIT_SUCCESS);
}

static char *run(struct lane lane, void (*body)(struct end *), int ends)
{
    int channel[2], status[2] = {0};
    pid_t pids[2];
    write_text(error_log(), "");
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel), 0);
    for (int side = 0; side < ends; side++)
        pids[side] = start_end(lane, body, channel, side);
    close(channel[0]);
    close(channel[1]);
    for (int side = 0; side < ends; side++) {
        status[side] = wait_exit(pids[side]);
        segment_remove(pids[side]);
    }
    if (status[0] || status[1])
        FAIL("%s %s: the ends' statuses are %d and %d\n%s", lane.kind, lane.flags ? lane.flags : "",
             status[0], status[1], read_text(error_log()));
    return read_text(error_log());
}

char *at_both_ends(struct lane lane, void (*body)(struct end *))
{
    return run(lane, body, 2);
}

static int meet_at(const char *place, bool first)
{
    union address address;
    struct error err;
    if (!address_parse(place, &address, &err))
        FAIL("%s", err.detail);
    int fd = socket(address.any.sa_family, SOCK_STREAM, 0), yes = 1;
    if (!first) {
        WAIT_FOR(!connect(fd, &address.any, address_size(&address)));
        return fd;
    }
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    assert_false(bind(fd, &address.any, address_size(&address)) || listen(fd, 1));
    assert_int_equal(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 60000), 1);
    int channel = accept(fd, NULL, NULL);
    close(fd);
    return channel;
}

void at_this_end(struct lane lane, void (*body)(struct end *), bool first, const char *place)
{
    int fd = meet_at(place, first), channel[] = {first ? fd : -1, first ? -1 : fd};
    pid_t pid = start_end(lane, body, channel, !first);
    close(fd);
    int status = wait_exit(pid);
    segment_remove(pid);
    if (status)
        FAIL("%s %s: status %d\n%s", lane.kind, lane.flags, status, read_text(error_log()));
}

char *at_one_end(struct lane lane, void (*body)(struct end *))
{
    return run(lane, body, 1);
}

static void unset(void *name)
{
    unsetenv(name);
}

void set_for_test(char *name, const char *value)
{
    setenv(name, value, 1);
    test_defer(unset, name);
}

void end_open(struct end *end)
{
    assert_ok(end, end->module);
    assert_ok(end, end->endpoint = transport_open(end->module, &end->options, &end->err));
}

void end_swap_addresses(struct end *end)
{
    size_t size = sizeof end->peer_address;
    assert_int_equal(write(end->channel, end->endpoint->address, size), size);
    assert_int_equal(recv(end->channel, end->peer_address, size, MSG_WAITALL), size);
}

void end_connect(struct end *end)
{
    end_open(end);
    end_swap_addresses(end);
    assert_ok(end, end->endpoint->ops->connect(end->endpoint, end->peer_address, &end->err));
    end_meet(end);
}

void end_close(struct end *end, bool graceful)
{
    end->endpoint->ops->close(end->endpoint, graceful);
    end->endpoint = NULL;
}

static void turn(struct end *end)
{
    size_t before = end->done_count;
    assert_ok(end, end_poll(end));
    if (end->done_count == before)
        end->endpoint->ops->wait(end->endpoint, 200e-6);
}

static void meet(struct end *end, bool polling)
{
    char byte = 0;
    assert_int_equal(write(end->channel, &byte, 1), 1);
    while (polling && poll(&(struct pollfd){end->channel, POLLIN, 0}, 1, 0) == 0)
        turn(end);
    assert_int_equal(read(end->channel, &byte, 1), 1);
}

void end_meet(struct end *end)
{
    meet(end, true);
}

void end_meet_idle(struct end *end)
{
    meet(end, false);
}

void end_outlive(struct end *end)
{
    assert_true(read(end->channel, &(char){0}, 1) <= 0);
}

bool end_is_alone(const struct end *end)
{
    return poll(&(struct pollfd){end->channel, POLLRDHUP, 0}, 1, 0) == 1;
}

uint8_t *end_buffer(const struct end *end, size_t index)
{
    return (uint8_t *)end->options.pool + index * BUFFER_SIZE;
}

bool end_poll(struct end *end)
{
    enum {
        MOST = 3 /* few, so that a transport has to keep the rest for the next call */
    };
    assert_true(end->done_count + MOST <= COUNT_OF(end->done));
    int count =
        end->endpoint->ops->poll(end->endpoint, end->done + end->done_count, MOST, &end->err);
    assert_true(count <= MOST);
    end->done_count += count > 0 ? (size_t)count : 0;
    return count >= 0;
}

void end_post(struct end *end, transport_post_fn *post, struct message message)
{
    enum transport_result result;
    while ((result = post(end->endpoint, &message, &end->err)) == TRANSPORT_AGAIN)
        turn(end);
    assert_ok(end, result == TRANSPORT_DONE);
}

struct completion end_await(struct end *end, const void *context)
{
    for (;; turn(end))
        for (size_t i = 0; i < end->done_count; i++)
            if (end->done[i].context == context) {
                struct completion found = end->done[i];
                end->done[i] = end->done[--end->done_count];
                return found;
            }
}

void end_send(struct end *end, unsigned channel, size_t index, size_t length, uint32_t data)
{
    uint8_t *buffer = end_buffer(end, index);
    end_post(end, end->endpoint->ops->send,
             (struct message){channel, data, buffer, length, buffer});
}

void end_receive(struct end *end, unsigned channel, size_t index, size_t length)
{
    uint8_t *buffer = end_buffer(end, index);
    end_post(end, end->endpoint->ops->receive,
             (struct message){channel, 0, buffer, length, buffer});
}

void end_pass_one(struct end *end, size_t length)
{
    if (!end->first)
        end_receive(end, 1, 0, LONGEST);
    end_meet(end);
    if (end->first)
        end_send(end, 1, 0, length, 0x1234567);
    end_await(end, end_buffer(end, 0));
}

static void release(void *json)
{
    json_decref(json);
}

json_t *end_details(const struct end *end)
{
    json_t *details = json_object();
    end->endpoint->ops->describe(end->endpoint, details);
    test_defer(release, details);
    return details;
}
