#include "server/lanes/offer.h"

#include "base/file.h"
#include "server/peers/peers.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

CODEC(identity, FIELD(identity, uuid), FIELD(identity, uid), FIELD(identity, sys_admin),
      FIELD(identity, host));

static CODEC(offered_transport, FIELD(offered_transport, name), FIELD(offered_transport, transport),
             FIELD(offered_transport, available), FIELD(offered_transport, wanted),
             FIELD(offered_transport, reason), FIELD(offered_transport, may_return));

static CODEC(offered_unit, FIELD(offered_unit, unit), FIELD(offered_unit, subnet),
             FIELD(offered_unit, contexts, .choices = "free|idle|busy"),
             FIELD(offered_unit, suspect));

CODEC(offer, FIELD(offer, node), FIELD(offer, protocol), INLINED(offer, identity, identity),
      FIELD_AS(LIST, offer, transports, .codec = &offered_transport_codec, .max = 64),
      FIELD(offer, tag_layout), FIELD(offer, copy_mode), FIELD(offer, tagged_rma),
      FIELD(offer, chunk_size), FIELD(offer, encrypt_lanes, .choices = WISH_CHOICES),
      FIELD(offer, serves_tls), INLINED(offer, share, key_share),
      FIELD_AS(LIST, offer, units, .codec = &offered_unit_codec, .max = 64),
      FIELD(offer, link_down));

static bool has_sys_admin(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, data);
    return data[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN);
}

struct identity identity_read(const struct settings *settings)
{
    struct identity identity = {.uid = getuid(), .sys_admin = has_sys_admin()};
    struct error ignored;
    char boot[64] = "";
    struct stat shm = {0}, pids = {0};
    file_read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot, &ignored);
    stat("/dev/shm", &shm);
    stat("/proc/self/ns/pid", &pids);
    COPY_TEXT(identity.uuid, settings->uuid);
    snprintf(identity.host, sizeof identity.host, "%s/%lx.%lx/%lx", boot, (unsigned long)shm.st_dev,
             (unsigned long)shm.st_ino, (unsigned long)pids.st_ino);
    return identity;
}

struct offer offer_from_settings(const struct settings *settings)
{
    struct offer offer = {.protocol = PROTOCOL_VERSION,
                          .identity = identity_read(settings),
                          .tag_layout = settings->tag_layout,
                          .copy_mode = settings->copy_mode,
                          .tagged_rma = settings->tagged_rma,
                          .chunk_size = settings->chunk_size,
                          .encrypt_lanes = settings->encrypt_lanes,
                          .serves_tls = *settings->tls_cert_file};
    COPY_TEXT(offer.node, peers_self());
    return offer;
}

struct offered_transport *offer_find(const struct offer *offer, const char *name)
{
    for (size_t i = 0; i < offer->transports.count; i++)
        if (!strcmp(offer->transports.items[i].name, name))
            return &offer->transports.items[i];
    return NULL;
}

void offer_withdraw(struct offered_transport *entry, const struct error *why)
{
    entry->available = false;
    entry->may_return = why->code == STATUS_UNAVAILABLE;
    COPY_TEXT(entry->reason, why->detail);
}

bool units_meet(const struct offered_unit *one, const struct offered_unit *other)
{
    return !one->subnet || !other->subnet || one->subnet == other->subnet;
}

bool reason_names_a_link(const char *reason)
{
    return strstr(reason, "the link of hfi1_");
}
