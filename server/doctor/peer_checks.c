/* The checks of the way to a peer, from what the two gateways say of themselves. */
#include "server/doctor/checks.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/fabric/describe.h"
#include "server/lanes/lanes.h"
#include "server/peers/peers.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    FULL_MEMBER = 0x8000
};
static const double MOST_SKEW = 2;

/* The ports that a subnet manager looks after: not those of RoCE or iWARP. */
static json_t *describe_ports(const struct snapshot *snapshot, unsigned pkey)
{
    json_t *ports = json_array();
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        for (const struct port *port = unit->ports; port < unit->ports + unit->port_count; port++)
            if (unit->hfi || !strcmp(port->link_layer, "InfiniBand"))
                json_array_append_new(
                    ports, json_pack("{so sb sb so so so}", "unit", json_bytes(unit->name), "hfi",
                                     unit->hfi, "active", port->active, "prefix",
                                     port->gid_count ? json_hex(port->gids[0].prefix) : json_null(),
                                     "sm_lid", json_known_int(port->sm_lid), "held_pkey",
                                     json_known_int(port_find_pkey(port, pkey))));
    }
    return ports;
}

json_t *profile_describe(const char *asker)
{
    struct error ignored;
    unsigned pkey = (unsigned)doctor_settings()->pkey;
    const struct snapshot *snapshot = fabric_snapshot();
    json_t *profile =
        json_pack("{ss ss sf sb so si so}", "node", peers_self(), "version", PSMGATE_VERSION,
                  "time", clock_wall(), "knows_asker", peers_check(asker, &ignored), "identity",
                  lanes_identity(), "pkey", pkey, "ports", describe_ports(snapshot, pkey));
    snapshot_release(snapshot);
    return profile;
}

static void check_reachability(struct check *check, const struct meeting *meeting)
{
    enum status code = meeting->err ? meeting->err->code : STATUS_OK;
    if (code == STATUS_KEY_MISMATCH)
        check_ok(check, "a gateway answers at the URL of %s", meeting->peer);
    else if (code == STATUS_PEER_UNREACHABLE)
        check_fail(check,
                   "Start the peer's gateway with a listen address that this node can reach, "
                   "check its URL in peers, and open that port in any firewall between them.",
                   "%s", meeting->err->detail);
    else if (code != STATUS_OK)
        check_fail(check,
                   "Run the same release on both, and list each in the other's peers under its "
                   "own node_name.",
                   "%s", meeting->err->detail);
    else if (!bool_at(meeting->theirs, "knows_asker"))
        check_fail(check, "Add this node to the peer's peers setting.",
                   "%s answers, but does not have %s among its peers", meeting->peer, peers_self());
    else
        check_ok(check, "%s answers, and runs psmgate %s", meeting->peer,
                 text_at(meeting->theirs, "version"));
}

static void check_key(struct check *check, const struct meeting *meeting)
{
    if (meeting->theirs)
        check_ok(check, "both have the same cluster key");
    else if (meeting->err->code == STATUS_KEY_MISMATCH)
        check_fail(check, "Copy one cluster_key_file to every node, and restart their gateways.",
                   "%s and %s have different cluster keys", peers_self(), meeting->peer);
    else
        check_skip(check, "%s has given no answer", meeting->peer);
}

/* The peer read its clock at some time during the call, so only what lies outside it is skew. */
static void check_clock(struct check *check, const struct meeting *meeting)
{
    double theirs = number_at(meeting->theirs, "time");
    double ahead = theirs - number_at(meeting->ours, "time"), behind = meeting->asked_at - theirs;
    if (fmax(ahead, behind) > MOST_SKEW)
        check_warn(check, "Run chrony or another NTP client on both nodes.",
                   "the clock of %s is %.0f s %s, which shifts deadlines and the times in logs",
                   meeting->peer, fmax(ahead, behind), ahead > behind ? "ahead" : "behind");
    else
        check_ok(check, "the clocks agree within %g s", MOST_SKEW);
}

static const json_t *identity_of(const json_t *profile)
{
    return json_object_get(profile, "identity");
}

static void check_uuid(struct check *check, const struct meeting *meeting)
{
    const char *ours = text_at(identity_of(meeting->ours), "uuid");
    const char *theirs = text_at(identity_of(meeting->theirs), "uuid");
    if (strcasecmp(ours, theirs))
        check_fail(check, "Give both gateways the same uuid (FI_PSM2_UUID).",
                   "%s has the UUID %s and %s has %s", peers_self(), ours, meeting->peer, theirs);
    else
        check_ok(check, "both have %s", ours);
}

static bool has_port(const json_t *profile, const char *quality)
{
    const json_t *ports = json_object_get(profile, "ports");
    for (size_t i = 0; i < json_array_size(ports); i++)
        if (!quality || bool_at(json_array_get(ports, i), quality))
            return true;
    return false;
}

/* An adapter's job key comes from the uid and CAP_SYS_ADMIN; a shared segment's from the uid. */
static void check_identity(struct check *check, const struct meeting *meeting)
{
    const json_t *ours = identity_of(meeting->ours), *theirs = identity_of(meeting->theirs);
    bool hfi = has_port(meeting->ours, "hfi") && has_port(meeting->theirs, "hfi");
    bool psm2 = hfi || !strcmp(text_at(ours, "host"), text_at(theirs, "host"));
    bool admin = bool_at(ours, "sys_admin");
    if (int_at(ours, "uid") != int_at(theirs, "uid"))
        check_note(check, psm2 ? VERDICT_FAILED : VERDICT_WARNING,
                   "Run both gateways under the same numeric uid.",
                   "%s runs as uid %" PRId64 " and %s as uid %" PRId64 ", which PSM2 keeps apart",
                   peers_self(), int_at(ours, "uid"), meeting->peer, int_at(theirs, "uid"));
    else if (hfi && admin != bool_at(theirs, "sys_admin"))
        check_fail(check, "Drop CAP_SYS_ADMIN from both gateways.",
                   "only %s has CAP_SYS_ADMIN, so their adapters use different job keys",
                   admin ? peers_self() : meeting->peer);
    else
        check_ok(check, "both run as uid %" PRId64, int_at(ours, "uid"));
}

static bool may_be_same(const json_t *one, const json_t *other, const char *key)
{
    const json_t *a = json_object_get(one, key), *b = json_object_get(other, key);
    return json_is_null(a) || json_is_null(b) || json_equal(a, b);
}

/* Most subnets keep the default prefix, so the manager's LID is compared too. */
static bool find_pair(const struct meeting *meeting, const json_t *pair[2])
{
    const json_t *ours = json_object_get(meeting->ours, "ports");
    const json_t *theirs = json_object_get(meeting->theirs, "ports");
    for (size_t i = 0; (pair[0] = json_array_get(ours, i)); i++)
        for (size_t j = 0; (pair[1] = json_array_get(theirs, j)); j++)
            if (bool_at(pair[0], "active") && bool_at(pair[1], "active") &&
                may_be_same(pair[0], pair[1], "hfi") && may_be_same(pair[0], pair[1], "prefix") &&
                may_be_same(pair[0], pair[1], "sm_lid"))
                return true;
    return false;
}

static void note_subnets(struct check *check, const json_t *profile)
{
    const json_t *ports = json_object_get(profile, "ports"), *port;
    for (size_t i = 0; (port = json_array_get(ports, i)); i++)
        if (bool_at(port, "active"))
            check_fail(check,
                       "Cable both nodes to the same fabric, and see that one subnet manager is "
                       "master of all of it.",
                       "%s of %s is on %s subnet %s, managed from LID %" PRId64,
                       text_at(port, "unit"), text_at(profile, "node"),
                       bool_at(port, "hfi") ? "Omni-Path" : "InfiniBand", text_at(port, "prefix"),
                       int_at(port, "sm_lid"));
}

static void check_subnet(struct check *check, const struct meeting *meeting)
{
    const json_t *profiles[] = {meeting->ours, meeting->theirs}, *pair[2];
    bool attached = true;
    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        const char *node = text_at(profiles[i], "node");
        if (!has_port(profiles[i], NULL))
            check_skip(check, "%s has no port on a managed fabric", node);
        else if (!has_port(profiles[i], "active"))
            check_fail(check, "Bring that node's link up: its GET /v1/health says more.",
                       "%s has no active port", node);
        attached &= has_port(profiles[i], "active");
    }
    if (attached && find_pair(meeting, pair)) {
        check_ok(check, "%s here and %s on %s have the same prefix and subnet manager",
                 text_at(pair[0], "unit"), text_at(pair[1], "unit"), meeting->peer);
    } else if (attached) {
        note_subnets(check, meeting->ours);
        note_subnets(check, meeting->theirs);
    }
}

static void check_pkey(struct check *check, const struct meeting *meeting)
{
    const json_t *pair[2];
    if (!find_pair(meeting, pair) || !bool_at(pair[0], "hfi")) {
        check_skip(check, "the two share no Omni-Path subnet");
        return;
    }
    unsigned ours = (unsigned)int_at(meeting->ours, "pkey");
    unsigned theirs = (unsigned)int_at(meeting->theirs, "pkey");
    int64_t held[] = {int_at(pair[0], "held_pkey"), int_at(pair[1], "held_pkey")};
    if ((ours ^ theirs) & ~FULL_MEMBER)
        check_fail(check, "Give both gateways the same pkey (PSM2_PKEY).",
                   "%s uses pkey 0x%04x and %s uses 0x%04x", peers_self(), ours, meeting->peer,
                   theirs);
    else if (!held[0] || !held[1])
        check_fail(check,
                   "Add the port to that partition in the fabric manager, or set pkey to one that "
                   "both ports hold.",
                   "the port of %s does not hold pkey 0x%04x",
                   held[0] ? meeting->peer : peers_self(), ours);
    else if (!((held[0] | held[1]) & FULL_MEMBER))
        check_fail(check, "Make the ports full members of the partition in the fabric manager.",
                   "both are limited members of partition 0x%04x, and those cannot talk to each "
                   "other",
                   ours & ~FULL_MEMBER);
    else
        check_ok(check, "both ports hold pkey 0x%04x", ours);
}

static void check_peer_setup(struct check *check, const struct meeting *meeting)
{
    const json_t *checks = json_object_get(meeting->theirs, "checks"), *each;
    for (size_t i = 0; (each = json_array_get(checks, i)); i++)
        if (!strcmp(text_at(each, "status"), "failed"))
            check_fail(check, "GET /v1/doctor on the peer names the fix of each.", "on %s, %s: %s",
                       meeting->peer, text_at(each, "name"), text_at(each, "detail"));
    check_ok(check, "none of the own checks of %s fails", meeting->peer);
}

void peer_checks(json_t *checks, const struct meeting *meeting)
{
    static const struct {
        const char *name;
        void (*run)(struct check *check, const struct meeting *meeting);
        bool needs_profile;
    } all[] = {
        {"reachability", check_reachability, false},
        {"key", check_key, false},
        {"clock", check_clock, true},
        {"uuid", check_uuid, true},
        {"identity", check_identity, true},
        {"subnet", check_subnet, true},
        {"pkey", check_pkey, true},
        {"peer_setup", check_peer_setup, true},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        struct check check = {0};
        if (meeting->theirs || !all[i].needs_profile)
            all[i].run(&check, meeting);
        else
            check_skip(&check, "%s has given no answer", meeting->peer);
        checks_append(checks, all[i].name, &check);
    }
}
