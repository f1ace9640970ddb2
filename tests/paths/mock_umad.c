/* Stands in for libibumad's devices, and for the kernel's way with long replies. */
#include "mock_wire.h"

#include <errno.h>
#include <infiniband/umad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static size_t read_ports(struct mock_port ports[MOST_MOCK_PORTS])
{
    char path[256];
    snprintf(path, sizeof path, "%s/ports", getenv("MOCK_SA"));
    FILE *in = fopen(path, "re");
    if (!in)
        return 0;
    size_t count = fread(ports, sizeof *ports, MOST_MOCK_PORTS, in);
    fclose(in);
    return count;
}

static bool find_port(const char *unit, struct mock_port *port)
{
    struct mock_port ports[MOST_MOCK_PORTS];
    for (size_t i = 0, count = read_ports(ports); i < count; i++) {
        *port = ports[i];
        if (!unit || !strcmp(unit, port->unit))
            return true;
    }
    return false;
}

struct umad_device_node *umad_get_ca_device_list(void)
{
    struct mock_port ports[MOST_MOCK_PORTS];
    struct umad_device_node *list = NULL;
    for (size_t i = read_ports(ports); i--;) {
        struct umad_device_node *node = malloc(sizeof *node + sizeof ports->unit);
        if (!node)
            abort();
        *node =
            (struct umad_device_node){list, memcpy(node + 1, ports[i].unit, sizeof ports->unit)};
        list = node;
    }
    return list;
}

/* The real umad_release_ca frees what this allocates. */
int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
    struct mock_port port;
    if (!find_port(ca_name, &port))
        return -ENODEV;
    *ca = (umad_ca_t){.numports = 1, .node_guid = htobe64(port.guid - 1)};
    snprintf(ca->ca_name, sizeof ca->ca_name, "%s", ca_name);
    uint16_t *pkeys = malloc(sizeof port.pkeys);
    ca->ports[1] = malloc(sizeof(umad_port_t));
    if (!pkeys || !ca->ports[1])
        abort();
    *ca->ports[1] = (umad_port_t){
        .portnum = 1,
        .base_lid = port.lid,
        .lmc = port.lmc,
        .sm_lid = port.sm_lid,
        .state = port.down ? 1 : 4,
        .rate = port.rate,
        .gid_prefix = htobe64(UINT64_C(0xfe80) << 48),
        .port_guid = htobe64(port.guid),
        .pkeys_size = sizeof port.pkeys / sizeof *pkeys,
        .pkeys = memcpy(pkeys, port.pkeys, sizeof port.pkeys),
        .link_layer = "InfiniBand",
    };
    return 0;
}

int umad_open_port(const char *ca_name, int portnum)
{
    struct mock_port port;
    if (portnum != 1 || !find_port(ca_name, &port) || port.forbidden)
        return -EIO;
    struct sockaddr_un address = {AF_UNIX, ""};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/sa", getenv("MOCK_SA"));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!connect(fd, (struct sockaddr *)&address, sizeof address))
        return fd;
    close(fd);
    return -EIO;
}

int umad_register(int portid, int mgmt_class, int mgmt_version, uint8_t rmpp_version,
                  long method_mask[16 / sizeof(long)])
{
    (void)portid, (void)mgmt_class, (void)mgmt_version;
    struct mock_port port;
    bool refused = !find_port(NULL, &port) || (method_mask && port.reports_taken);
    return refused || !rmpp_version ? -EPERM : 0;
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    (void)agentid, (void)timeout_ms, (void)retries;
    struct mock_frame frame = {(uint32_t)length, be16toh(umad_get_mad_addr(umad)->lid)};
    struct iovec parts[] = {{&frame, sizeof frame}, {umad_get_mad(umad), frame.size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    return sendmsg(portid, &message, MSG_NOSIGNAL) < 0 ? -EIO : 0;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
    (void)timeout_ms;
    struct mock_frame frame;
    if (recv(portid, &frame, sizeof frame, MSG_PEEK | MSG_WAITALL) != sizeof frame)
        return -EIO;
    int room = *length;
    *length = (int)frame.size;
    if (*length > room)
        return -ENOSPC;
    memset(umad, 0, umad_size());
    umad_set_addr(umad, (int)frame.lid, 1, 0, 0);
    recv(portid, &frame, sizeof frame, 0);
    return recv(portid, umad_get_mad(umad), frame.size, MSG_WAITALL) == *length ? 0 : -EIO;
}
