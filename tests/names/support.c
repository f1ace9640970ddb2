#include "tests/names/support.h"

#include <arpa/inet.h>
#include <sys/socket.h>

struct gateway *names_gateway(const char *name)
{
    struct gateway *gateway = gateway_new(name);
    gateway_set(gateway, "transports", "none");
    return gateway;
}

void names_cluster(struct gateway **nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        nodes[i] = names_gateway(format("n%zu", i));
        for (size_t j = 0; j < i; j++)
            gateway_link(nodes[i], nodes[j]);
    }
}

json_t *put_name(const struct gateway *gateway, const char *name, const char *address,
                 const char *more)
{
    struct response reply = send_json(gateway, "PUT", format("/v1/names/%s", name),
                                      "{'address': '%s'%s}", address, more);
    return expect(reply, reply.status == 200 ? 200 : 201);
}

struct response delete_name(const struct gateway *gateway, const char *name)
{
    return http(gateway, (struct call){"DELETE", .path = format("/v1/names/%s", name)});
}

const char *resolved(const struct gateway *gateway, const char *query)
{
    struct response reply = get(gateway, "/v1/resolve?%s", query);
    return text_of(reply.json, reply.status == 200 ? "address" : "code");
}

const char *get_later(const struct gateway *gateway, const char *path)
{
    static int count;
    const char *file = format("%s/reply-%d", test_dir(), count++);
    background(file, "curl -s --noproxy '*' '%s%s'", gateway->url, path);
    return file;
}

int64_t name_count(const struct gateway *gateway, const char *counter)
{
    const char *metrics = get(gateway, "/metrics").body;
    const char *line = format("\npsmgate_names_%s_total ", counter);
    assert_contains(metrics, line);
    return strtoll(strstr(metrics, line) + strlen(line), NULL, 10);
}

static struct sockaddr_in address_of(const char *host, int port)
{
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), .sin_addr = {inet_addr(host)}};
}

struct wire_port wire_port_new(void)
{
    /* libfabric's own server binds every address, so the harness's ports will not do. */
    for (;;) {
        int port = 20000 + (int)(random_u64() % 12000), fd = socket(AF_INET, SOCK_STREAM, 0);
        struct sockaddr_in any = address_of("0.0.0.0", port);
        bool unused = fd >= 0 && !bind(fd, (struct sockaddr *)&any, sizeof any);
        close(fd);
        if (unused)
            return (struct wire_port){
                port, format("%02x%02x0000-0000-0000-0000-000000000000", port & 255, port >> 8)};
    }
}

struct wire_port serve_wire(struct gateway *gateway)
{
    struct wire_port port = wire_port_new();
    gateway_set(gateway, "name_server", "yes");
    gateway_set(gateway, "uuid", "%s", port.uuid);
    return port;
}

int wire_connect(int port)
{
    struct sockaddr_in server = address_of(test_host(), port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 60},
               sizeof(struct timeval));
    assert_return_code(connect(fd, (struct sockaddr *)&server, sizeof server), 0);
    return fd;
}

int wire_listen(int port)
{
    struct sockaddr_in here = address_of(test_host(), port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_return_code(bind(fd, (struct sockaddr *)&here, sizeof here), 0);
    assert_return_code(listen(fd, 64), 0);
    return fd;
}

void wire_send(int fd, const char *hex)
{
    uint8_t bytes[64];
    size_t size = 0;
    for (; *(hex += strspn(hex, " ")); hex += 2)
        bytes[size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    assert_int_equal(send(fd, bytes, size, MSG_NOSIGNAL), size);
}

const char *wire_read(int fd)
{
    const char *hex = "";
    for (uint8_t byte; recv(fd, &byte, 1, 0) == 1;)
        hex = format("%s%02x", hex, byte);
    close(fd);
    return hex;
}

const char *wire(int port, const char *hex)
{
    int fd = wire_connect(port);
    wire_send(fd, hex);
    shutdown(fd, SHUT_WR);
    return wire_read(fd);
}
