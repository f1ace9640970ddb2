/*
 * Setting a lane up, in three calls from the end that asks for it:
 *
 *   lanes.open     the offer; the reply has the agreement and the other worker's pid
 *   lanes.check    our worker's pid and cross-memory result; the reply has the copy mode
 *   lanes.connect  our endpoint's address; the reply has the other's
 *
 * libpsm2 crashes on an address whose endpoint is not fully open, and loses data if the two ends
 * differ in copy mode: hence this order.
 */
#include "base/clock.h"
#include "base/cpuset.h"
#include "base/fields.h"
#include "base/file.h"
#include "base/log.h"
#include "server/lanes/lane.h"
#include "server/peers/peers.h"

#include <netdb.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

/* The arguments of lanes.open, and its reply. */
struct open_request {
    uint64_t lane;
    int rail;
    bool needed;
    struct actor actor;
    struct offer offer;
};

struct open_reply {
    char node[NAME_SIZE];
    char ip[HOST_SIZE]; /* at which the asker reached it */
    int pid;
    struct agreement agreement;
    int own_unit, asker_unit; /* NO_UNIT if the lane has none, or from release 410dccf */
    unsigned unit_choices;
    struct key_share share;
    bool declined; /* no lane is made, since the asker has no free context on its unit */
};

static CODEC(open_request, FIELD(open_request, lane), FIELD(open_request, rail),
             FIELD(open_request, needed, .initial = true),
             NESTED(open_request, actor, "actor", actor),
             NESTED(open_request, offer, "offer", offer, .presence = REQUIRED));
static CODEC(open_reply, FIELD(open_reply, node), FIELD(open_reply, ip), FIELD(open_reply, pid),
             NESTED(open_reply, agreement, "terms", agreement, .presence = REQUIRED),
             FIELD(open_reply, own_unit, .initial = NO_UNIT, .min = NO_UNIT),
             FIELD(open_reply, asker_unit, .initial = NO_UNIT, .min = NO_UNIT),
             FIELD(open_reply, unit_choices), INLINED(open_reply, share, key_share),
             FIELD(open_reply, declined));

static void call(struct lane *lane, const char *method, json_t *args, awaited_fn *replied)
{
    const struct settings *settings = lane->owner->settings;
    json_object_set_new(args, "lane", json_hex(lane->id ^ 1));
    peers_call(lane->peer, method, args, settings->conn_timeout + settings->stall_timeout,
               loop_await(lane->owner->loop, &lane->reply, replied, lane));
}

static void give_pending(struct lane *lane, json_t *result)
{
    callback_ok(lane->pending, result);
    lane->pending = NO_CALLBACK;
}

static bool is_on_hfi(const struct agreement *agreement)
{
    return !strcmp(agreement->name, TRANSPORT_HFI);
}

static bool make_offer(const struct lanes *lanes, const char *peer, struct offer *offer,
                       struct error *err)
{
    return transports_offer(&lanes->transports, offer, err) && units_offer(lanes, peer, offer, err);
}

static bool equip(struct lane *lane, int unit, struct error *err)
{
    return (!is_on_hfi(&lane->agreement) || units_take(lane, unit, err)) &&
           lane_take_worker(lane, err);
}

static void check(const struct lane *lane, int peer_pid)
{
    bool needed = lane->agreement.copy_mode != COPY_MODE_NONE;
    process_send(lane->process, "check", json_pack("{si}", "pid", needed ? peer_pid : 0));
}

static void open_endpoint(struct lane *lane)
{
    const struct agreement *agreement = &lane->agreement;
    process_mark(lane->process);
    process_send(lane->process, "open",
                 json_pack("{so si si si ss sI si so ss sb}", "key", json_hex(lane->id & ~1ULL),
                           "unit", lane->unit, "tag_layout", agreement->tag_layout, "copy_mode",
                           agreement->copy_mode, "host", lane->host, "chunk_size",
                           (json_int_t)agreement->chunk_size, "window", (int)lane_window(lane),
                           "cpus", cpuset_to_json(&lane->near), "secret", lane->secret, "asked",
                           lane_is_ours(lane)));
    explicit_bzero(lane->secret, sizeof lane->secret);
    lane_enter(lane, LANE_OPENING);
}

static void connect_endpoint(struct lane *lane, const char *address)
{
    process_send(lane->process, "connect", json_pack("{ss}", "address", address));
    lane_enter(lane, LANE_CONNECTING);
}

/* The end that asks. */

static void connect_replied(void *lane, json_t *result, const struct error *err)
{
    if (err)
        lane_close(lane, err, NO_CALLBACK);
    else
        connect_endpoint(lane, text_at(result, "address"));
}

static void check_replied(void *arg, json_t *result, const struct error *err)
{
    struct lane *lane = arg;
    if (err) {
        lane_close(lane, err, NO_CALLBACK);
        return;
    }
    lane->agreement.copy_mode = (int)int_at(result, "copy_mode");
    open_endpoint(lane);
}

/* Asks the routing table which of our addresses leads to the peer's. Sends nothing. */
static bool find_host(struct lane *lane, const char *peer_ip, struct error *err)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
    struct addrinfo *peer;
    union address local = {0};
    if (text_starts(lane->agreement.name, "psm2/"))
        return true;
    if (getaddrinfo(peer_ip, "9", &hints, &peer))
        return fail(err, STATUS_LANE_FAILED, "%s was not reached by an IP address", lane->peer);
    int fd = socket(peer->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool ok = fd >= 0 && !connect(fd, peer->ai_addr, peer->ai_addrlen) &&
              !getsockname(fd, &local.any, &(socklen_t){sizeof local});
    if (ok)
        address_host(&local, lane->host);
    else
        error_set(err, STATUS_LANE_FAILED, "%s has no route to %s at %s: %m", peers_self(),
                  lane->peer, peer_ip);
    close_fd(&fd);
    freeaddrinfo(peer);
    return ok;
}

/* Release 410dccf leaves our unit to us, and does not say whether a fall-back may pass. */
static bool complete_reply(const struct lane *lane, struct open_reply *reply, struct error *err)
{
    const struct error *cause = setbacks_cause(lane->owner, lane->peer);
    struct offer ours;
    reply->agreement.may_return |= reason_names_a_link(reply->agreement.fallback) ||
                                   (cause && cause->code == STATUS_UNAVAILABLE);
    if (!is_on_hfi(&reply->agreement) || reply->asker_unit != NO_UNIT)
        return true;
    bool made = make_offer(lane->owner, lane->peer, &ours, err);
    reply->asker_unit = units_choose(lane->owner, lane->peer, &ours, NULL).ours.unit;
    reply->unit_choices = (unsigned)ours.units.count;
    codec_clear(&offer_codec, &ours);
    return made;
}

static bool settle_encryption(struct lane *lane, struct open_reply *reply, struct error *err)
{
    if (*reply->share.nonce)
        return !reply->agreement.encrypted ||
               keys_agree(&lane->share, &reply->share, lane->secret, err);
    struct offer ours = offer_from_settings(lane->owner->settings), theirs = {0};
    COPY_TEXT(theirs.node, lane->peer);
    reply->agreement.encrypted = false;
    return agreement_on_encryption(&ours, &theirs, &reply->agreement, err);
}

static bool take_open_reply(struct lane *lane, const json_t *result, struct error *err)
{
    struct open_reply reply;
    if (!codec_decode(&open_reply_codec, result, &reply, err)) {
        err->code = STATUS_BAD_REPLY;
        return fail_within(err, "%s's reply to lanes.open", lane->peer);
    }
    if (reply.declined)
        return units_fail_full(lane, reply.asker_unit, err);
    if (!complete_reply(lane, &reply, err) || !settle_encryption(lane, &reply, err))
        return false;
    lane->agreement = reply.agreement;
    lane->peer_unit = reply.own_unit;
    lane->unit_choices = reply.unit_choices;
    if (!find_host(lane, reply.ip, err) || !equip(lane, reply.asker_unit, err))
        return false;
    check(lane, reply.pid);
    return true;
}

/* With no transport left, the fault that took the best one away says most. */
static void take_refusal(struct lane *lane, const struct error *refusal)
{
    struct error why = *refusal;
    if (why.code == STATUS_NO_TRANSPORT && reason_names_a_link(why.detail))
        why.code = STATUS_UNAVAILABLE;
    if (!lane_is_trial(lane) &&
        (why.code == STATUS_NO_TRANSPORT || why.code == STATUS_UNAVAILABLE)) {
        const struct error *cause = setbacks_cause(lane->owner, lane->peer);
        if (cause && (cause->code == why.code || cause->code == STATUS_UNAVAILABLE))
            why = *cause;
        setbacks_forgive(lane->owner, lane->peer);
    }
    lane_drop(lane, &why);
}

/* By id, because the peer must be told if it has agreed to a lane that is gone by now. */
static void open_replied(uint64_t id, json_t *result, const struct error *err)
{
    struct error why;
    struct lane *lane = lane_find(lanes_instance(), id, NULL);
    if (!lane && !err)
        peers_call(text_at(result, "node"), "lanes.close",
                   json_pack("{so}", "lane", json_hex(id ^ 1)), 2, NO_CALLBACK);
    if (!lane)
        return;
    if (err)
        take_refusal(lane, err);
    else if (!take_open_reply(lane, result, &why))
        lane_close(lane, &why, NO_CALLBACK);
}

void setup_ask(struct lanes *lanes, const char *peer, int rail, const struct actor *needed_by)
{
    struct error err;
    uint64_t id = random_u64() | 1;
    struct open_request request = {.lane = id ^ 1, .rail = rail, .needed = needed_by != NULL};
    if (needed_by)
        request.actor = *needed_by;
    bool offered =
        make_offer(lanes, peer, &request.offer, &err) && key_share_make(&request.offer.share, &err);
    struct lane *lane = offered ? lane_new(lanes, id, peer, rail, &err) : NULL;
    if (lane) {
        lane->share = request.offer.share;
        lane->needed = request.needed;
        lane->asked_for = request.actor;
        if (lane_is_trial(lane))
            trials_narrow(lanes, peer, &request.offer);
        else
            setbacks_withdraw(lanes, peer, &request.offer);
        peers_call(peer, "lanes.open", codec_encode(&open_request_codec, &request),
                   lanes->settings->conn_timeout, loop_callback(lanes->loop, open_replied, id));
    }
    codec_clear(&open_request_codec, &request);
}

/* The end that is asked. */

/* When both ask at once, the request of the first by name stands. */
static bool settle_crossed_requests(struct lanes *lanes, const char *peer, int rail,
                                    struct error *err)
{
    struct lane *lane = strcmp(peer, peers_self()) ? lane_to(lanes, peer, rail) : NULL;
    if (lane && (lane->state != LANE_ASKING || strcmp(peers_self(), peer) < 0))
        return fail(err, STATUS_BUSY, "%s still has a lane to %s", peers_self(), peer);
    if (lane)
        lane_free(lane);
    return true;
}

/* A trial stands beside the lane that it would replace, and does not count against max_endpoints.
 */
static bool has_room(struct lanes *lanes, const char *peer, const struct open_request *request,
                     struct error *err)
{
    if (request->rail != TRIAL_RAIL)
        return capacity_make(lanes, 1, request->needed, err);
    return trials_fallback_lane(lanes, peer) ||
           fail(err, STATUS_BUSY, "%s has no lane that a trial could replace", peers_self());
}

static bool agree(const struct lanes *lanes, const char *peer, const struct offer *theirs,
                  struct open_reply *reply, struct error *err)
{
    struct offer ours;
    if (!transports_checked(&lanes->transports))
        return fail(err, STATUS_BUSY, "%s is still checking its transports", peers_self());
    bool agreed = make_offer(lanes, peer, &ours, err) &&
                  agreement_reach(&ours, theirs, &reply->agreement, err);
    if (agreed && is_on_hfi(&reply->agreement)) {
        struct unit_pair pair = units_choose(lanes, peer, &ours, theirs);
        reply->own_unit = pair.ours.unit;
        reply->asker_unit = pair.theirs.unit;
        reply->unit_choices = (unsigned)MAX(ours.units.count, theirs->units.count);
        reply->declined = pair.theirs.contexts != CONTEXTS_FREE;
    }
    codec_clear(&offer_codec, &ours);
    return agreed;
}

static bool share_keys(struct lane *lane, const struct key_share *theirs, struct key_share *ours,
                       struct error *err)
{
    return key_share_make(ours, err) &&
           (!lane->agreement.encrypted || keys_agree(theirs, ours, lane->secret, err));
}

/* Makes this end of the lane, and completes `reply`. */
static bool accept_lane(struct lanes *lanes, const char *peer, const struct open_request *request,
                        struct open_reply *reply, struct error *err)
{
    if (!lanes_admit(&request->actor, err) || !peers_check(peer, err) ||
        !agree(lanes, peer, &request->offer, reply, err))
        return false;
    if (reply->declined)
        return true;
    if (!settle_crossed_requests(lanes, peer, request->rail, err) ||
        !has_room(lanes, peer, request, err))
        return false;
    struct lane *lane = lane_new(lanes, request->lane & ~1ULL, peer, request->rail, err);
    if (!lane)
        return false;
    lane->agreement = reply->agreement;
    lane->needed = request->needed;
    lane->peer_unit = reply->asker_unit;
    COPY_TEXT(lane->host, reply->ip);
    if (!share_keys(lane, &request->offer.share, &reply->share, err) ||
        !equip(lane, reply->own_unit, err)) {
        lane_free(lane);
        return false;
    }
    reply->pid = lane->process->pid;
    return true;
}

static void serve_open(void *lanes, json_t *args, struct callback callback)
{
    struct error err;
    struct open_request request;
    struct open_reply reply = {.own_unit = NO_UNIT, .asker_unit = NO_UNIT};
    COPY_TEXT(reply.node, peers_self());
    COPY_TEXT(reply.ip, text_at(args, "local_ip"));
    if (codec_decode(&open_request_codec, args, &request, &err) &&
        accept_lane(lanes, text_at(args, "from"), &request, &reply, &err)) {
        callback_ok(callback, codec_encode(&open_reply_codec, &reply));
    } else {
        callback_error(callback, &err);
        streams_schedule(lanes);
    }
    codec_clear(&open_request_codec, &request);
}

/* The lane that a call is for, which keeps the callback. NULL if the lane is not at that step. */
static struct lane *called(const struct lanes *lanes, const json_t *args, enum lane_state state,
                           struct callback callback)
{
    struct lane *lane = lane_find(lanes, hex_at(args, "lane"), text_at(args, "from"));
    if (lane && lane->state == state && !lane->pending.give) {
        lane->pending = callback;
        return lane;
    }
    DL_SEARCH_SCALAR(lanes->list, lane, id, hex_at(args, "lane"));
    const struct error *why =
        lane ? &lane->why : setbacks_of_lane(lanes, text_at(args, "from"), hex_at(args, "lane"));
    if (why && why->code)
        callback_error(callback, why);
    else
        callback_fail(callback, STATUS_LANE_FAILED, "%s has given the lane up", peers_self());
    return NULL;
}

static void serve_check(void *lanes, json_t *args, struct callback callback)
{
    struct lane *lane = called(lanes, args, LANE_CHECKING, callback);
    if (!lane)
        return;
    lane->cross_memory = bool_at(args, "cross_memory");
    check(lane, (int)int_at(args, "pid"));
}

static void swap_addresses(struct lane *lane)
{
    if (!lane->pending.give || !*lane->address)
        return;
    give_pending(lane, json_pack("{ss}", "address", lane->address));
    connect_endpoint(lane, lane->peer_address);
}

static void serve_connect(void *lanes, json_t *args, struct callback callback)
{
    struct lane *lane = called(lanes, args, LANE_OPENING, callback);
    if (!lane)
        return;
    COPY_TEXT(lane->peer_address, text_at(args, "address"));
    swap_addresses(lane);
}

static void settle_copy_mode(struct lane *lane, bool allowed)
{
    int *mode = &lane->agreement.copy_mode;
    if (*mode == COPY_MODE_AUTO)
        *mode = allowed ? COPY_MODE_CMA_PUT : COPY_MODE_NONE;
    if (*mode != COPY_MODE_NONE && !allowed) {
        lane_close(lane,
                   &(struct error){STATUS_MISMATCH,
                                   "copy_mode needs cross-memory access, which the kernel denies "
                                   "between the two workers: set copy_mode to auto or none"},
                   NO_CALLBACK);
        return;
    }
    give_pending(lane, json_pack("{si}", "copy_mode", *mode));
    open_endpoint(lane);
}

/* Both ends. */

static void take_connected(struct lane *lane, json_t *message)
{
    struct lanes *lanes = lane->owner;
    const struct agreement *agreement = &lane->agreement;
    const json_t *cpus = json_object_get(message, "cpus");
    for (size_t i = 0; i < json_array_size(cpus); i++)
        CPU_SET((size_t)json_integer_value(json_array_get(cpus, i)), &lane->cpus);
    lane->progress_thread = (int)int_at(message, "thread");
    lane->idle_since = lane->tried_at = clock_now();
    lanes->stats.opened += !lane_is_trial(lane);
    lane_enter(lane, LANE_CONNECTED);
    setbacks_note_success(lane);
    if (lane_is_trial(lane)) {
        if (lane_is_ours(lane))
            trials_passed(lane);
        return;
    }
    log_at(LEVEL_TRACE, "lanes", agreement->transport, "worker %d has a lane to %s",
           (int)lane->process->pid, lane->peer);
    if (*agreement->fallback)
        log_at(LEVEL_WARN, "lanes", agreement->transport, "the lane to %s falls back to %s: %s",
               lane->peer, agreement->transport, agreement->fallback);
    if (*agreement->why_clear && lanes->settings->encrypt_lanes != WISH_NO)
        log_at(LEVEL_WARN, "lanes", agreement->transport, "the lane to %s is not encrypted: %s",
               lane->peer, agreement->why_clear);
    streams_schedule(lanes);
}

void setup_heard(struct lane *lane, const char *op, json_t *message)
{
    bool allowed = bool_at(message, "cross_memory");
    if (!strcmp(op, "checked") && lane_is_ours(lane)) {
        call(lane, "lanes.check",
             json_pack("{si sb}", "pid", (int)lane->process->pid, "cross_memory", allowed),
             check_replied);
    } else if (!strcmp(op, "checked")) {
        settle_copy_mode(lane, allowed && lane->cross_memory);
    } else if (!strcmp(op, "opened")) {
        lane->opened_at = clock_now();
        COPY_TEXT(lane->address, text_at(message, "address"));
        if (lane_is_ours(lane))
            call(lane, "lanes.connect", json_pack("{ss}", "address", lane->address),
                 connect_replied);
        else
            swap_addresses(lane);
    } else if (!strcmp(op, "connected")) {
        take_connected(lane, message);
    }
}

static void serve_close(void *lanes, json_t *args, struct callback callback)
{
    struct lane *lane = lane_find(lanes, hex_at(args, "lane"), text_at(args, "from"));
    const json_t *error = json_object_get(args, "error");
    struct error why = {STATUS_BUSY, "the peer no longer wants the lane"};
    if (error)
        error_from_json(&why, error);
    if (lane)
        lane_drop(lane, &why);
    callback_ok(callback, json_object());
}

/* A lane with no worker yet is spared: its request is on its way to the new instance. */
static void peer_restarted(json_t *args, struct callback callback)
{
    struct error err;
    struct lane *lane, *after;
    error_set(&err, STATUS_LANE_FAILED, "%s has restarted", text_at(args, "node"));
    setbacks_forgive(lanes_instance(), text_at(args, "node"));
    DL_FOREACH_SAFE(lanes_instance()->list, lane, after) {
        if (lane->process && lane->state != LANE_CLOSING &&
            !strcmp(lane->peer, text_at(args, "node")))
            lane_drop(lane, &err);
    }
    callback_ok(callback, json_object());
}

void setup_start(struct lanes *lanes)
{
    peers_serve_with("lanes.open", lanes->loop, serve_open, lanes);
    peers_serve_with("lanes.check", lanes->loop, serve_check, lanes);
    peers_serve_with("lanes.connect", lanes->loop, serve_connect, lanes);
    peers_serve_with("lanes.close", lanes->loop, serve_close, lanes);
    peers_on_restart(lanes->loop, peer_restarted);
}
