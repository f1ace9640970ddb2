#include "tests/paths/fixtures.h"

#include <sys/socket.h>
#include <sys/un.h>

const char *use_sample_sysfs(struct gateway *gateway, int number, int units)
{
    must(SOURCE_DIR "/scripts/sample-sysfs make %s/sysfs %d %d", gateway->dir, number, units);
    gateway_set(gateway, "sysfs_root", "%s/sysfs", gateway->dir);
    gateway_set(gateway, "sample_interval", "0.05");
    return format("%s/sysfs/class/infiniband/hfi1_0/ports/1", gateway->dir);
}

void replace_text(const char *path, const char *text)
{
    const char *draft = format("%s/draft", test_dir());
    write_text(draft, text);
    assert_int_equal(rename(draft, path), 0);
}

json_t *subnet_of(const struct gateway *gateway)
{
    return expect(get(gateway, "/v1/subnet"), 200);
}

int64_t counter_of(const struct gateway *gateway, const char *name)
{
    return int_of(subnet_of(gateway), format("counters.%s", name));
}

void start_scanned(struct gateway *gateway)
{
    gateway_start(gateway);
    WAIT_FOR(int_of(subnet_of(gateway), "ports.0.scans") > 0);
}

void rescan(const struct gateway *gateway)
{
    json_t *before = expect(send_json(gateway, "POST", "/v1/subnet/rescan", "%s", ""), 202);
    int64_t goal = int_of(before, "ports.0.scans") + 1 + is_true(before, "ports.0.scanning");
    WAIT_FOR(int_of(subnet_of(gateway), "ports.0.scans") >= goal);
}

json_t *paths_to(const struct gateway *gateway, const char *format_text, ...)
{
    char query[512];
    va_list args;
    va_start(args, format_text);
    vsnprintf(query, sizeof query, format_text, args);
    va_end(args);
    return expect(get(gateway, "/v1/paths?dest=%s", query), 200);
}

char *columns(const json_t *group, const char *keys)
{
    char *text = "";
    for (size_t i = 0; i < count_of(group, "paths"); i++) {
        text = format("%s%s", text, i ? ", " : "");
        for (const char *key = keys; *key;) {
            int length = (int)strcspn(key, " >");
            json_t *value = at(group, format("paths.%zu.%.*s", i, length, key));
            key += length;
            text = format("%s%s%.1s", text,
                          json_is_string(value) ? json_string_value(value) : dump(value), key);
            key += *key != '\0';
        }
    }
    return text;
}

bool is_true(const json_t *json, const char *path)
{
    assert_true(json_is_boolean(at(json, path)));
    return json_is_true(at(json, path));
}

const char *use_acm_socket(struct gateway *gateway)
{
    gateway_set(gateway, "acm_socket", "%s/ibacm.sock", gateway->dir);
    return format("%s/ibacm.sock", gateway->dir);
}

static void close_socket(void *fd)
{
    close(atoi(fd));
}

int acm_connect(const char *path)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    COPY_TEXT(address.sun_path, path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    test_defer(close_socket, format("%d", fd));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 60},
               sizeof(struct timeval));
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

void acm_ask(int fd, unsigned dlid, uint32_t flags)
{
    struct acm_msg message = {.hdr = {ACM_VERSION, ACM_OP_RESOLVE, .tid = dlid,
                                      .length = ACM_MSG_HDR_LENGTH + ACM_MSG_EP_LENGTH}};
    struct acm_ep_addr_data entry = {flags, ACM_EP_INFO_PATH, .info.path.dlid = htobe16(dlid)};
    memcpy(message.data, &entry, sizeof entry);
    assert_int_equal(send(fd, &message, message.hdr.length, MSG_NOSIGNAL), message.hdr.length);
}

struct acm_msg acm_receive(int fd)
{
    struct acm_msg reply = {0};
    assert_int_equal(recv(fd, &reply.hdr, ACM_MSG_HDR_LENGTH, MSG_WAITALL), ACM_MSG_HDR_LENGTH);
    assert_in_range(reply.hdr.length, ACM_MSG_HDR_LENGTH, sizeof reply);
    size_t rest = reply.hdr.length - ACM_MSG_HDR_LENGTH;
    if (rest)
        assert_int_equal(recv(fd, reply.data, rest, MSG_WAITALL), rest);
    return reply;
}

void need_namespaces(void)
{
    if (shell("unshare -rm mount -t tmpfs tmpfs /dev/shm").status)
        test_skip("this user cannot make a mount namespace");
}
