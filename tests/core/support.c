#include "tests/core/support.h"

#include "base/file.h"
#include "base/net.h"
#include "tests/harness/internal.h"

#include <fcntl.h>
#include <gnutls/crypto.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <sys/stat.h>

struct gateway *bare_gateway(const char *name)
{
    struct gateway *gateway = gateway_new(name);
    gateway_set(gateway, "transports", "none");
    return gateway;
}

const char *secret_file(const char *name, const char *secret)
{
    const char *path = format("%s/%s", test_dir(), name);
    write_text(path, secret);
    assert_int_equal(chmod(path, 0600), 0);
    return path;
}

void configure(struct gateway *gateway, const char *format_text, ...)
{
    FORMAT_ARGS(text, format_text);
    const char *path = format("%s/psmgate.ini", gateway->dir);
    write_text(path, text);
    gateway_unset(gateway, "config");
    gateway_set(gateway, "config", "%s", path);
}

struct response reload(const struct gateway *gateway)
{
    return http(gateway, (struct call){.method = "POST", .path = "/v1/reload"});
}

struct response ask_peer(const struct gateway *from, const char *to)
{
    return get(from, "/v1/cluster/nodes/%s?route=/v1/node", to);
}

size_t occurrences(const char *text, const char *part)
{
    size_t count = 0, length = strlen(part);
    for (const char *end = text + strlen(text);
         (text = memmem(text, (size_t)(end - text), part, length)); text += length)
        count++;
    return count;
}

char *hmac_hex(const char *key, const char *head, const char *body)
{
    unsigned char digest[32];
    char *message = format("%s_%s", head, body), *hex = format("%s", "");
    size_t size = strlen(message);
    message[strlen(head)] = '\0';
    assert_int_equal(gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, strlen(key), message, size, digest),
                     0);
    for (size_t i = 0; i < sizeof digest; i++)
        hex = format("%s%02x", hex, digest[i]);
    return hex;
}

struct call signed_call(const struct gateway *gateway, struct peer_call call)
{
    const char *method = call.method ? call.method : "ping", *body = call.body ? call.body : "{}";
    char *header = format("%d %s %s 77 %s %" PRIu64, call.protocol ? call.protocol : 1,
                          call.from ? call.from : "tester", call.to ? call.to : gateway->name,
                          call.instance ? call.instance : "0", call.sequence);
    char *signature = hmac_hex(call.key ? call.key : "the-cluster-key-of-this-test",
                               format("call\n%s\n%s", method, header), body);
    return (struct call){.method = "POST",
                         .path = format("/v1/cluster/calls/%s", method),
                         .body = body,
                         .token = "",
                         .headers = {format("Psmgate-Call: %s", header),
                                     format("Psmgate-Signature: %s", signature)}};
}

const char *instance_of(const struct gateway *gateway)
{
    struct response stale = http(gateway, signed_call(gateway, (struct peer_call){0}));
    expect_problem(stale, 409, "stale_instance", "another run");
    return header_of(stale, "Psmgate-Call");
}

static void close_later(void *fd)
{
    close_fd(fd);
}

int connect_and_send(const struct gateway *gateway, const char *text)
{
    struct error err;
    union address address;
    assert_true(address_parse(format("%s:%d", test_host(), gateway->port), &address, &err));
    int *fd = keep(malloc(sizeof *fd));
    *fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    test_defer(close_later, fd);
    setsockopt(*fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){60, 0}, sizeof(struct timeval));
    assert_int_equal(connect(*fd, &address.any, address_size(&address)), 0);
    assert_true(write_all(*fd, text, strlen(text)));
    return *fd;
}

void hang_up(int fd)
{
    shutdown(fd, SHUT_RDWR);
}

char *read_until(int fd, const char *part)
{
    char *text = format("%s", ""), block[65536];
    for (ssize_t size; !strstr(text, part) && (size = read(fd, block, sizeof block)) > 0;)
        text = format("%s%.*s", text, (int)size, block);
    return text;
}

bool is_closed(int fd)
{
    return poll(&(struct pollfd){fd, POLLRDHUP, 0}, 1, 0) > 0;
}

static void leave_network(void *home)
{
    if (setns(*(int *)home, CLONE_NEWNET) != 0)
        abort();
    close_fd(home);
}

void enter_own_network(void)
{
    int *home = keep(malloc(sizeof *home));
    *home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (unshare(CLONE_NEWNET) != 0) {
        close_fd(home);
        test_skip("a network namespace needs root");
    }
    test_defer(leave_network, home);
    must("PATH=$PATH:/usr/sbin:/sbin; ip link set lo up");
}
