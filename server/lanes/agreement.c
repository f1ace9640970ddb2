#include "server/lanes/agreement.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum {
    SMALLEST_CHUNK = 128 << 10,
    LARGEST_CHUNK = 2 << 20
};

static bool check_chunk_size(void *member, struct error *err)
{
    int64_t size = *(int64_t *)member;
    return powerof2(size) || fail(err, STATUS_INVALID, "'chunk_size' must be a power of two");
}

CODEC(agreement, FIELD_NAMED(agreement, name, "kind"), FIELD(agreement, transport),
      FIELD(agreement, fallback), FIELD(agreement, may_return),
      FIELD(agreement, tag_layout, .presence = REQUIRED, .min = TAG_LAYOUT_60,
            .max = TAG_LAYOUT_64),
      FIELD(agreement, copy_mode, .max = COPY_MODE_NONE),
      FIELD(agreement, chunk_size, .presence = REQUIRED, .min = SMALLEST_CHUNK,
            .max = LARGEST_CHUNK, .check = check_chunk_size),
      FIELD(agreement, encrypted), FIELD(agreement, why_clear));

struct offers {
    const struct offer *ours, *theirs;
};

static bool fail_differing(struct offers both, const char *what, const char *our_value,
                           const char *their_value, struct error *err)
{
    return fail(err, STATUS_MISMATCH, "%s has %s %s and %s has %s: make them the same",
                both.theirs->node, what, their_value, both.ours->node, our_value);
}

/* The first of `words` is auto, which follows the other end. */
static bool agree_choice(struct offers both, const char *setting, const char *const words[],
                         int count, int our, int their, int *choice, struct error *err)
{
    bool known = their < count;
    *choice = our ? our : their;
    return (known && (!our || !their || our == their)) ||
           fail_differing(both, setting, words[our], known ? words[their] : "unknown", err);
}

static void identity_text(const struct identity *identity, char text[64])
{
    snprintf(text, 64, "uid %ld %s CAP_SYS_ADMIN", (long)identity->uid,
             identity->sys_admin ? "with" : "without");
}

/* The hardware's job key comes from the uid and CAP_SYS_ADMIN; a segment's name from the uid. */
static bool agree_psm2(struct offers both, struct agreement *agreement, struct error *err)
{
    static const char *const layouts[] = {"auto", "tag60", "tag64"};
    static const char *const modes[] = {"auto", "cma-put", "cma-get", "none"};
    const struct offer *ours = both.ours, *theirs = both.theirs;
    bool shm = !strcmp(agreement->name, TRANSPORT_SHM), rma = ours->tagged_rma;
    char our[64], their[64];
    identity_text(&ours->identity, our);
    identity_text(&theirs->identity, their);
    if (ours->identity.uid != theirs->identity.uid ||
        (!shm && ours->identity.sys_admin != theirs->identity.sys_admin))
        return fail_differing(both, "the identity", our, their, err);
    if (rma != theirs->tagged_rma)
        return fail_differing(both, "tagged_rma", rma ? "yes" : "no", rma ? "no" : "yes", err);
    if (!agree_choice(both, "tag_layout", layouts, COUNT_OF(layouts), ours->tag_layout,
                      theirs->tag_layout, &agreement->tag_layout, err))
        return false;
    return !shm || agree_choice(both, "copy_mode", modes, COUNT_OF(modes), ours->copy_mode,
                                theirs->copy_mode, &agreement->copy_mode, err);
}

static int64_t chunk_wanted(const struct offer *offer, const char *name)
{
    int64_t size = LARGEST_CHUNK;
    if (!offer->chunk_size)
        return text_starts(name, "psm2/") ? 512 << 10 : 256 << 10;
    while (size > SMALLEST_CHUNK && size > offer->chunk_size)
        size /= 2;
    return size;
}

static bool is_one_node(struct offers both)
{
    return !strcmp(both.ours->node, both.theirs->node);
}

static bool can_use(const struct offer *offer, const char *name, struct error *err)
{
    const struct offered_transport *entry = offer_find(offer, name);
    bool may_return = entry && (entry->may_return || reason_names_a_link(entry->reason));
    return (entry && entry->available) ||
           fail(err, may_return ? STATUS_UNAVAILABLE : STATUS_NO_TRANSPORT, "%s on %s: %s", name,
                offer->node, entry ? entry->reason : "it has no such module");
}

static bool may_ever_use(const struct offer *offer, const char *name, struct error *err)
{
    return can_use(offer, name, err) || err->code == STATUS_UNAVAILABLE;
}

static bool share_a_subnet(struct offers both, struct error *err)
{
    const struct offer *ours = both.ours, *theirs = both.theirs;
    const struct offer *down = *ours->link_down ? ours : theirs;
    if (!ours->units.count || !theirs->units.count)
        return true;
    for (size_t i = 0; i < ours->units.count; i++)
        for (size_t k = 0; k < theirs->units.count; k++)
            if (units_meet(&ours->units.items[i], &theirs->units.items[k]))
                return true;
    if (*down->link_down)
        return fail(err, STATUS_UNAVAILABLE,
                    TRANSPORT_HFI " on %s: %s; the other units share no subnet", down->node,
                    down->link_down);
    return fail(err, STATUS_NO_TRANSPORT,
                TRANSPORT_HFI ": no units share a subnet: %s is on 0x%" PRIx64
                              " and %s on 0x%" PRIx64,
                theirs->node, theirs->units.items->subnet, ours->node, ours->units.items->subnet);
}

/* A lasting reason comes before one that may pass, so that nothing waits in vain. */
static bool both_can_use(struct offers both, const char *name, struct error *err)
{
    bool hfi = !strcmp(name, TRANSPORT_HFI);
    if (!may_ever_use(both.ours, name, err) || !may_ever_use(both.theirs, name, err))
        return false;
    if (hfi && is_one_node(both))
        return fail(err, STATUS_NO_TRANSPORT, "%s: a copy within a node takes no context", name);
    if (!strcmp(name, TRANSPORT_SHM) &&
        strcmp(both.ours->identity.host, both.theirs->identity.host))
        return fail(err, STATUS_NO_TRANSPORT,
                    "%s: the two do not share /dev/shm and a pid namespace", name);
    if (!can_use(both.ours, name, err) || !can_use(both.theirs, name, err))
        return false;
    const char *our = offer_find(both.ours, name)->transport;
    const char *their = offer_find(both.theirs, name)->transport;
    if (strcmp(our, their))
        return fail(err, STATUS_NO_TRANSPORT, "%s: one end has %s and the other %s", name, our,
                    their);
    return !hfi || share_a_subnet(both, err);
}

/*
 * Whether passing over a transport counts as a fall-back. It does not for shared memory between
 * two machines, nor for the adapter within one node or where neither has one.
 */
static bool is_expected(struct offers both, const char *name)
{
    const char *host = both.ours->identity.host;
    const struct offered_transport *their = offer_find(both.theirs, name);
    bool one_kernel = !strncmp(host, both.theirs->identity.host, strcspn(host, "/") + 1);
    if (!strcmp(name, TRANSPORT_SHM) && !one_kernel)
        return false;
    if (!strcmp(name, TRANSPORT_HFI) && is_one_node(both))
        return false;
    return offer_find(both.ours, name)->wanted || (their && their->wanted);
}

static void append_reason(char *text, size_t size, const char *reason)
{
    size_t used = strlen(text);
    snprintf(text + used, size - used, "%s%.180s", used ? "; " : "", reason);
}

static bool choose_transport(struct offers both, struct agreement *agreement, struct error *err)
{
    char reasons[sizeof err->detail] = "";
    enum status code = STATUS_NO_TRANSPORT;
    for (size_t i = 0; i < both.ours->transports.count; i++) {
        const struct offered_transport *entry = &both.ours->transports.items[i];
        if (both_can_use(both, entry->name, err)) {
            COPY_TEXT(agreement->name, entry->name);
            COPY_TEXT(agreement->transport, entry->transport);
            return true;
        }
        append_reason(reasons, sizeof reasons, err->detail);
        if (err->code == STATUS_UNAVAILABLE)
            code = err->code;
        if (is_expected(both, entry->name)) {
            append_reason(agreement->fallback, sizeof agreement->fallback, err->detail);
            agreement->may_return |= err->code == STATUS_UNAVAILABLE;
        }
    }
    return fail(err, code, "%s and %s have no transports in common: %s", both.theirs->node,
                both.ours->node, reasons);
}

static bool wants_encryption(const struct offer *offer, const char *transport)
{
    return offer->encrypt_lanes == WISH_YES ||
           (offer->encrypt_lanes == WISH_AUTO && offer->serves_tls &&
            !text_starts(transport, "psm2/"));
}

bool agreement_on_encryption(const struct offer *ours, const struct offer *theirs,
                             struct agreement *agreement, struct error *err)
{
    const struct offer *refuser = ours->encrypt_lanes == WISH_NO ? ours : theirs;
    const struct offer *other = refuser == ours ? theirs : ours;
    bool refuses = refuser->encrypt_lanes == WISH_NO;
    if (!wants_encryption(ours, agreement->name) && !wants_encryption(theirs, agreement->name))
        return true;
    agreement->encrypted = !refuses && *theirs->share.nonce;
    if (agreement->encrypted)
        return true;
    snprintf(agreement->why_clear, sizeof agreement->why_clear, "%s %s", refuser->node,
             refuses ? "has encrypt_lanes no" : "is too old to encrypt lanes");
    return other->encrypt_lanes != WISH_YES ||
           fail(err, STATUS_MISMATCH, "%s has encrypt_lanes yes, and %s: %s", other->node,
                agreement->why_clear, refuses ? "make them the same" : "upgrade it");
}

bool agreement_reach(const struct offer *ours, const struct offer *theirs,
                     struct agreement *agreement, struct error *err)
{
    struct offers both = {ours, theirs};
    *agreement = (struct agreement){.copy_mode = COPY_MODE_NONE};
    if (ours->protocol != theirs->protocol)
        return fail(err, STATUS_MISMATCH,
                    "%s speaks protocol version %d and %s version %d: upgrade the older one",
                    theirs->node, theirs->protocol, ours->node, ours->protocol);
    if (strcasecmp(ours->identity.uuid, theirs->identity.uuid))
        return fail_differing(both, "the uuid", ours->identity.uuid, theirs->identity.uuid, err);
    if (!choose_transport(both, agreement, err) ||
        !agreement_on_encryption(ours, theirs, agreement, err))
        return false;
    if (text_starts(agreement->name, "psm2/") && !agree_psm2(both, agreement, err))
        return false;
    if (agreement->tag_layout == TAG_LAYOUT_AUTO)
        agreement->tag_layout = TAG_LAYOUT_64;
    agreement->chunk_size =
        MIN(chunk_wanted(ours, agreement->name), chunk_wanted(theirs, agreement->name));
    return true;
}
