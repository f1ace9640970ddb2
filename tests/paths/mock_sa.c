#include "tests/paths/mock_sa.h"

#include "base/file.h"

#include <endian.h>
#include <infiniband/sa.h>
#include <infiniband/umad_sa.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#define LINK_LOCAL (UINT64_C(0xfe80) << 48)

enum {
    HEADER = offsetof(struct umad_sa_packet, data),
    PACKET = sizeof(struct umad_sa_packet),
    VF_INFO = 0x89,
    NO_RECORDS = UMAD_SA_STATUS_NO_RECORDS << 8,
    NOBODY = MOST_MOCK_NODES + 1,
    MOST_HELD = 512,
    FIRST_LINK = 2,
};

struct __attribute__((packed)) wire_node {
    uint16_t lid, reserved;
    uint8_t base_version, class_version, type, port_count;
    uint64_t system_guid, node_guid, guid;
    uint16_t partition_cap, device;
    uint32_t revision;
    uint8_t port, vendor[3];
    char description[64];
    uint32_t padding;
};

struct __attribute__((packed)) wire_fabric {
    uint16_t index, pkey;
    uint32_t reserved;
    char name[64];
    uint64_t service_id;
    uint8_t mgid[16], sl, rest[31];
};

struct reply {
    int fd;
    _Alignas(8) struct mock_frame frame; /* so that no padding parts it from the packet */
    struct umad_sa_packet packet;        /* a table goes on past its end */
};

static struct mock mock;
static pthread_t thread;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of all that follows */
static struct pollfd fds[FIRST_LINK + 16];
static struct reply *held[MOST_HELD];

static unsigned lid_of(unsigned node)
{
    return node == MOCK_SWITCH ? 1 : node == mock.moved_node ? mock.moved_lid : mock_lid(node);
}

static unsigned node_at(unsigned lid)
{
    unsigned node =
        lid >> MOCK_LMC == mock.moved_lid >> MOCK_LMC ? mock.moved_node : lid >> MOCK_LMC;
    bool there = node <= mock.node_count && !mock.absent[node] &&
                 (node ? lid_of(node) >> MOCK_LMC == lid >> MOCK_LMC : lid == 1);
    return there ? node : NOBODY;
}

static void add_record(struct reply *reply, const void *record, size_t size)
{
    memcpy((char *)reply + offsetof(struct reply, packet) + reply->frame.size, record, size);
    reply->frame.size += size;
    reply->packet.attr_offset = htobe16(size / 8);
}

static void answer_nodes(const struct umad_sa_packet *query, struct reply *reply)
{
    const struct wire_node *asked = (const void *)query->data;
    uint64_t mask = be64toh(query->comp_mask);
    mask ? mock.node_gets++ : mock.node_tables++;
    for (unsigned node = 0; node <= mock.node_count; node++) {
        if (mock.absent[node] || (mask & 1 && node != node_at(be16toh(asked->lid))) ||
            (mask & 1 << 8 && be64toh(asked->guid) != mock_guid(node)))
            continue;
        struct wire_node record = {.lid = htobe16(lid_of(node)),
                                   .type = node ? 1 : 2,
                                   .node_guid = htobe64(mock_guid(node) - 1),
                                   .guid = htobe64(mock_guid(node)),
                                   .port = node > 0};
        snprintf(record.description, 64, node ? "n%u hfi1_0" : "leaf \"\xff\"",
                 node && node == mock.twin_node ? node - 1 : node);
        if (!mask && node && node == mock.corrupt_node)
            record.type = 77;
        if (!(mask & 1 << 14) || !strncmp(asked->description, record.description, 64))
            add_record(reply, &record, sizeof record);
    }
    if (!mask && mock.cut_tables)
        reply->frame.size = PACKET;
}

static void answer_switch(struct reply *reply)
{
    uint16_t record[12] = {htobe16(1)};
    record[5] = htobe16(mock.moved_node ? mock.moved_lid + 3 : mock_lid(mock.node_count) + 3);
    add_record(reply, record, sizeof record);
}

/* Adapter n hangs on port n of the switch. As opafm does, it answers only in its own format. */
static void answer_link(const struct umad_sa_packet *query, struct reply *reply)
{
    struct __attribute__((packed)) {
        uint32_t from_lid;
        uint8_t from_port, to_port;
        uint16_t reserved;
        uint32_t to_lid, padding;
    } record;
    memcpy(&record, query->data, sizeof record);
    record.to_port = (uint8_t)node_at(be32toh(record.from_lid));
    record.to_lid = htobe32(1);
    if (query->mad_hdr.base_version == 0x80 && record.from_port == 1)
        add_record(reply, &record, sizeof record);
}

static bool serves(const struct mock_fabric *fabric, uint64_t service_id)
{
    return !service_id || (service_id >= fabric->low && service_id <= fabric->high);
}

static void answer_fabrics(const struct umad_sa_packet *query, struct reply *reply)
{
    const struct wire_fabric *asked = (const void *)query->data;
    for (uint16_t i = 0; mock.fabrics[i].name; i++) {
        const struct mock_fabric *fabric = &mock.fabrics[i];
        struct wire_fabric record = {htobe16(i), htobe16(fabric->pkey), .sl = 0xc0 | fabric->sl};
        COPY_TEXT(record.name, fabric->name);
        if (serves(fabric, query->comp_mask ? be64toh(asked->service_id) : 0))
            add_record(reply, &record, sizeof record);
    }
}

static const struct mock_fabric *fabric_for(const struct ibv_path_record *path, unsigned node)
{
    static const struct mock_fabric plain[2] = {{"", 0x8001, .high = UINT64_MAX}};
    for (const struct mock_fabric *at = mock.fabrics->name ? mock.fabrics : plain; at->name; at++)
        if (serves(at, be64toh(path->service_id)) &&
            (!at->last_member || node <= at->last_member) &&
            (!path->pkey || !((be16toh(path->pkey) ^ at->pkey) & 0x7fff)))
            return at;
    return NULL;
}

static void answer_path(const struct umad_sa_packet *query, struct reply *reply)
{
    struct ibv_path_record path;
    memcpy(&path, query->data, sizeof path);
    mock.path_gets++;
    unsigned from = node_at(be16toh(path.slid)), to = node_at(be16toh(path.dlid));
    const struct mock_fabric *fabric = fabric_for(&path, to);
    if (from == NOBODY || to == NOBODY || !fabric)
        return;
    path.sgid.global.subnet_prefix = path.dgid.global.subnet_prefix = htobe64(LINK_LOCAL);
    path.sgid.global.interface_id = htobe64(mock_guid(from));
    path.dgid.global.interface_id = htobe64(mock_guid(to));
    path.pkey = htobe16(fabric->pkey);
    path.qosclass_sl = htobe16(fabric->sl + mock.extra_sl);
    path.mtu = mock.fault == FAULT_ZERO_MTU ? 0 : 0x80 | 7;
    path.rate = 0x80 | (to % 5 ? 16 : 15); /* 100 Gb/s, but 25 to every fifth */
    path.packetlifetime = 0x80 | 18;
    if (mock.fault == FAULT_WRONG_LID)
        path.dlid = htobe16(be16toh(path.dlid) + 4);
    add_record(reply, &path, sizeof path);
}

static void transmit(const struct reply *reply)
{
    send(reply->fd, &reply->frame, sizeof reply->frame + reply->frame.size, MSG_NOSIGNAL);
}

static void spoil_path_reply(struct reply *reply)
{
    if (mock.fault == FAULT_SHORT)
        reply->frame.size = HEADER + 40;
    if (mock.fault == FAULT_WRONG_SENDER)
        reply->frame.lid = mock_lid(2);
    if (mock.fault == FAULT_REFUSE)
        reply->packet.mad_hdr.status = htobe16(UMAD_SA_STATUS_REQ_DENIED << 8);
    if (mock.fault == FAULT_DUPLICATE) {
        transmit(reply);
        reply->packet.data[offsetof(struct ibv_path_record, qosclass_sl) + 1] = 9;
    }
}

static void finish_reply(const struct umad_sa_packet *query, struct reply *reply)
{
    struct umad_hdr *header = &reply->packet.mad_hdr;
    bool table = query->mad_hdr.method == UMAD_SA_METHOD_GET_TABLE;
    header->method = table ? UMAD_SA_METHOD_GET_TABLE_RESP : UMAD_METHOD_GET_RESP;
    if (!table) {
        bool several = reply->frame.size > PACKET;
        header->status = htobe16(several ? UMAD_SA_STATUS_TOO_MANY_RECORDS << 8
                                         : NO_RECORDS * (reply->frame.size == HEADER));
        reply->frame.size = PACKET;
    }
    if (mock.fault == FAULT_BUSY && mock.busy_replies-- > 0)
        header->status = htobe16(UMAD_STATUS_BUSY);
    if (be16toh(header->attr_id) == UMAD_SA_ATTR_PATH_REC)
        spoil_path_reply(reply);
}

static void answer(int fd, unsigned lid, const struct umad_sa_packet *query)
{
    uint16_t attribute = be16toh(query->mad_hdr.attr_id);
    mock.packets++;
    mock.last_lid = lid;
    mock.receipts += query->mad_hdr.method == UMAD_METHOD_REPORT_RESP;
    bool dropped =
        attribute == VF_INFO && (!mock.fabrics->name || query->mad_hdr.base_version != 0x80);
    if (mock.fault == FAULT_SILENT || dropped || attribute == UMAD_ATTR_NOTICE)
        return;
    size_t room = query->comp_mask ? 2048 : sizeof(struct wire_node) * (mock.node_count + 16);
    struct reply *reply = calloc(1, sizeof *reply + room);
    if (!reply)
        abort();
    *reply = (struct reply){fd, {HEADER, lid}, {.mad_hdr = query->mad_hdr}};
    if (attribute == UMAD_SA_ATTR_NODE_REC) {
        answer_nodes(query, reply);
    } else if (attribute == UMAD_SA_ATTR_PATH_REC) {
        answer_path(query, reply);
    } else if (attribute == UMAD_SA_ATTR_SWITCH_INFO_REC) {
        answer_switch(reply);
    } else if (attribute == UMAD_SA_ATTR_LINK_REC) {
        answer_link(query, reply);
    } else if (attribute == VF_INFO) {
        answer_fabrics(query, reply);
    } else {
        query->data[23] ? mock.subscribes++ : mock.unsubscribes++;
        add_record(reply, query->data, 40);
    }
    finish_reply(query, reply);
    if (mock.fault == FAULT_HOLD && mock.held < MOST_HELD) {
        held[mock.held++] = reply;
        return;
    }
    transmit(reply);
    free(reply);
}

static void read_link(struct pollfd *link)
{
    struct {
        struct mock_frame frame;
        struct umad_sa_packet packet;
    } query;
    if (recv(link->fd, &query, sizeof query, MSG_WAITALL) == sizeof query)
        answer(link->fd, query.frame.lid, &query.packet);
    else
        close_fd(&link->fd);
}

static void *serve(void *arg)
{
    while (poll(fds, COUNT_OF(fds), -1) < 0 || !fds[0].revents) {
        pthread_mutex_lock(&lock);
        for (size_t i = FIRST_LINK; i < COUNT_OF(fds); i++) {
            if (fds[i].revents) {
                read_link(&fds[i]);
            } else if (fds[i].fd < 0 && fds[1].revents) {
                fds[i].fd = accept4(fds[1].fd, NULL, NULL, SOCK_CLOEXEC);
                fds[1].revents = 0;
            }
        }
        pthread_mutex_unlock(&lock);
    }
    return arg;
}

void mock_trap(uint16_t trap, unsigned node)
{
    struct reply report = {.frame = {PACKET, mock.ports->sm_lid}};
    report.packet.mad_hdr = (struct umad_hdr){1, UMAD_CLASS_SUBN_ADM, 2, UMAD_METHOD_REPORT,
                                              .attr_id = htobe16(UMAD_ATTR_NOTICE)};
    uint64_t gid[] = {htobe64(LINK_LOCAL), htobe64(mock_guid(node))};
    report.packet.data[0] = 0x83;
    report.packet.data[5] = (uint8_t)trap;
    memcpy(report.packet.data + 16, gid, sizeof gid);
    pthread_mutex_lock(&lock);
    for (size_t i = FIRST_LINK; i < COUNT_OF(fds); i++)
        if ((report.fd = fds[i].fd) >= 0)
            transmit(&report);
    pthread_mutex_unlock(&lock);
}

void mock_release(void)
{
    pthread_mutex_lock(&lock);
    mock.fault = FAULT_NONE;
    for (int i = 0; i < mock.held; i++) {
        transmit(held[i]);
        free(held[i]);
    }
    mock.held = 0;
    pthread_mutex_unlock(&lock);
}

void mock_save_ports(void)
{
    size_t count = 0;
    while (count < MOST_MOCK_PORTS && *mock.ports[count].unit)
        count++;
    const char *draft = format("%s/ports.new", test_dir());
    FILE *out = fopen(draft, "we");
    if (!out)
        FAIL("cannot write %s", draft);
    fwrite(mock.ports, sizeof *mock.ports, count, out);
    fclose(out);
    assert_int_equal(rename(draft, format("%s/ports", test_dir())), 0);
}

static void stop(void *arg)
{
    (void)arg;
    mock_release();
    eventfd_write(fds[0].fd, 1);
    pthread_join(thread, NULL);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close_fd(&fds[i].fd);
}

struct mock *mock_start(unsigned node_count)
{
    mock = (struct mock){
        .ports = {{"hfi1_0", .lid = mock_lid(1), MOCK_LMC, 1, 100, mock_guid(1), {0x8001, 0xffff}}},
        .fabrics = {{"Compute", 0x8001, 0, 1, UINT64_MAX, 0}},
        .node_count = node_count,
    };
    mock_save_ports();
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = (struct pollfd){-1, POLLIN, 0};
    struct sockaddr_un address = {AF_UNIX, ""};
    COPY_TEXT(address.sun_path, format("%s/sa", test_dir()));
    fds[0].fd = eventfd(0, EFD_CLOEXEC);
    fds[1].fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fds[1].fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(fds[1].fd, 8), 0);
    assert_int_equal(pthread_create(&thread, NULL, serve, NULL), 0);
    test_defer(stop, NULL);
    return &mock;
}

struct gateway *mock_gateway(const char *name)
{
    /* The lock orders what the test has set before anything that the SA's thread reads. */
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    mock_save_ports();
    struct gateway *gateway = gateway_new(name);
    gateway_env(gateway, "LD_PRELOAD", "%s", MOCK_UMAD);
    gateway_env(gateway, "MOCK_SA", "%s", test_dir());
    gateway_env(gateway, "ASAN_OPTIONS", "%s:verify_asan_link_order=0",
                getenv("ASAN_OPTIONS") ?: "");
    gateway_set(gateway, "transports", "none");
    gateway_set(gateway, "sysfs_root", "%s/sysfs", gateway->dir);
    gateway_unset(gateway, "path_resolution");
    gateway_set(gateway, "scan_min_interval", "0");
    gateway_set(gateway, "sa_timeout", "30");
    write_text(format("%s/sysfs/class/infiniband/.keep", gateway->dir), "");
    write_text(format("%s/sysfs/SIMULATED", gateway->dir), "");
    return gateway;
}
