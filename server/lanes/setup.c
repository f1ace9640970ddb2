/*
 * Setting a lane up, in three calls from the end that asks for it:
 *
 *   lanes.open     the offer; the reply has the terms and the other worker's pid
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
#include "server/fabric/rails.h"
#include "server/lanes/lane.h"
#include "server/peers/peers.h"

#include <netdb.h>
#include <string.h>
#include <utlist.h>

static void call(const struct lane *lane, const char *method, json_t *args, reply_fn *replied)
{
    const struct settings *settings = lanes.settings;
    json_object_set_new(args, "lane", json_hex(lane->id ^ 1));
    peers_call(lane->peer, method, args,
               settings->conn_timeout + (lane->process ? settings->stall_timeout : 0),
               loop_callback(lanes.loop, replied, lane->id));
}

static void give_pending(struct lane *lane, json_t *result)
{
    callback_ok(lane->pending, result);
    lane->pending = NO_CALLBACK;
}

static bool unit_is_taken(const struct lane *lane, int unit)
{
    for (const struct lane *other = lanes.list; other; other = other->next)
        if (other->unit == unit && other->state != LANE_CLOSING && !strcmp(other->peer, lane->peer))
            return true;
    return false;
}

/* Round-robin over the units with a free context, best one that this link does not use yet. */
static bool choose_unit(struct lane *lane, struct error *err)
{
    static size_t turn;
    struct rail rails[MOST_RAILS];
    const struct rail *chosen = NULL;
    size_t count = fabric_rails(rails, err);
    if (!count) {
        err->code = STATUS_LANE_FAILED;
        return fail_within(err, "%s", peers_self());
    }
    for (size_t i = 0; i < count; i++) {
        const struct rail *rail = &rails[(turn + i) % count];
        if (rail->free_contexts != 0 &&
            (!chosen || (unit_is_taken(lane, chosen->unit) && !unit_is_taken(lane, rail->unit))))
            chosen = rail;
    }
    if (!chosen) {
        char holders[256];
        fabric_holders_text(rails[0].unit, holders, sizeof holders);
        return fail(err, STATUS_BUSY, "%s has no free context on hfi1_%d; held by: %s",
                    peers_self(), rails[0].unit, holders);
    }
    turn = (size_t)(chosen - rails) + 1;
    lane->unit = chosen->unit;
    lane->near = chosen->cpus;
    return true;
}

static bool equip(struct lane *lane, struct error *err)
{
    return (strcmp(lane->terms.kind, KIND_HFI) || choose_unit(lane, err)) &&
           lane_take_worker(lane, err);
}

static void check(const struct lane *lane, const json_t *message)
{
    bool needed = lane->terms.copy_mode != COPY_MODE_NONE;
    process_send(lane->process, "check",
                 json_pack("{si}", "pid", needed ? (int)int_at(message, "pid") : 0));
}

static void open_endpoint(struct lane *lane)
{
    const struct terms *terms = &lane->terms;
    process_mark(lane->process);
    process_send(lane->process, "open",
                 json_pack("{so si si si ss sI si so}", "key", json_hex(lane->id & ~1ULL), "unit",
                           lane->unit, "tag_layout", terms->tag_layout, "copy_mode",
                           terms->copy_mode, "host", lane->host, "chunk_size",
                           (json_int_t)terms->chunk_size, "window", (int)lane_window(lane), "cpus",
                           cpuset_to_json(&lane->near)));
    lane_enter(lane, LANE_OPENING);
}

static void connect_endpoint(struct lane *lane, const char *address)
{
    process_send(lane->process, "connect", json_pack("{ss}", "address", address));
    lane_enter(lane, LANE_CONNECTING);
}

/* The end that asks. */

/* The lane, if it still waits for this reply and the reply is good. */
static struct lane *awaiting(uint64_t id, const struct error *err)
{
    struct lane *lane = lane_find(id, NULL);
    if (lane && err && lane->state == LANE_ASKING)
        lane_drop(lane, err);
    else if (lane && err)
        lane_close(lane, err, NO_CALLBACK);
    return err ? NULL : lane;
}

static void connect_replied(uint64_t id, json_t *result, const struct error *err)
{
    struct lane *lane = awaiting(id, err);
    if (lane)
        connect_endpoint(lane, text_at(result, "address"));
}

static void check_replied(uint64_t id, json_t *result, const struct error *err)
{
    struct lane *lane = awaiting(id, err);
    if (!lane)
        return;
    lane->terms.copy_mode = (int)int_at(result, "copy_mode");
    open_endpoint(lane);
}

/* Asks the routing table which of our addresses leads to the peer's. Sends nothing. */
static bool find_host(struct lane *lane, const char *peer_ip, struct error *err)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
    struct addrinfo *peer;
    union address local = {0};
    if (text_starts(lane->terms.kind, "psm2/"))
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

static void open_replied(uint64_t id, json_t *result, const struct error *err)
{
    struct error fault;
    struct lane *lane = awaiting(id, err);
    if (!lane) {
        if (result)
            peers_call(text_at(result, "node"), "lanes.close",
                       json_pack("{so}", "lane", json_hex(id ^ 1)), 2, NO_CALLBACK);
    } else if (terms_from_json(json_object_get(result, "terms"), &lane->terms, &fault) &&
               find_host(lane, text_at(result, "ip"), &fault) && equip(lane, &fault)) {
        check(lane, result);
    } else {
        lane_close(lane, &fault, NO_CALLBACK);
    }
}

void setup_ask(const char *peer, int rail)
{
    struct error err;
    struct lane *lane = lane_new(random_u64() | 1, peer, rail, &err);
    if (!lane)
        return;
    call(lane, "lanes.open",
         json_pack("{si so}", "rail", rail, "offer",
                   terms_offer(lanes.settings, kinds_describe(true))),
         open_replied);
}

/* The end that is asked. */

/* When both ask at once, the request of the first by name stands. */
static bool make_way(const char *peer, int rail, struct error *err)
{
    struct lane *lane = strcmp(peer, peers_self()) ? lane_to(peer, rail) : NULL;
    if (lane && (lane->state != LANE_ASKING || strcmp(peers_self(), peer) < 0))
        return fail(err, STATUS_BUSY, "%s still has a lane to %s", peers_self(), peer);
    if (lane)
        lane_free(lane);
    return true;
}

static void serve_open(json_t *args, struct callback callback)
{
    const char *peer = text_at(args, "from");
    int rail = (int)int_at(args, "rail");
    struct error err;
    struct terms terms;
    json_t *offer = terms_offer(lanes.settings, kinds_describe(true));
    bool ok = lanes_welcome(&err) && peers_check(peer, &err) &&
              (kinds_checked() ||
               fail(&err, STATUS_BUSY, "%s is still checking its transports", peers_self())) &&
              terms_agree(offer, json_object_get(args, "offer"), &terms, &err) &&
              make_way(peer, rail, &err) && room_make(1, &err);
    json_decref(offer);
    struct lane *lane = ok ? lane_new(hex_at(args, "lane") & ~1ULL, peer, rail, &err) : NULL;
    if (lane) {
        lane->terms = terms;
        COPY_TEXT(lane->host, text_at(args, "local_ip"));
        ok = equip(lane, &err);
    }
    if (lane && ok) {
        callback_ok(callback,
                    json_pack("{ss ss si so}", "node", peers_self(), "ip", lane->host, "pid",
                              (int)lane->process->pid, "terms", terms_to_json(&terms)));
        return;
    }
    if (lane)
        lane_free(lane);
    callback_error(callback, &err);
    streams_schedule();
}

/* The lane, holding the call, if it is at the step that the call is for. */
static struct lane *called(const json_t *args, enum lane_state state, struct callback callback)
{
    struct lane *lane = lane_find(hex_at(args, "lane"), text_at(args, "from"));
    if (lane && lane->state == state && !lane->pending.give) {
        lane->pending = callback;
        return lane;
    }
    DL_SEARCH_SCALAR(lanes.list, lane, id, hex_at(args, "lane"));
    if (lane && lane->why.code)
        callback_error(callback, &lane->why);
    else
        callback_fail(callback, STATUS_LANE_FAILED, "%s has given the lane up", peers_self());
    return NULL;
}

static void serve_check(json_t *args, struct callback callback)
{
    struct lane *lane = called(args, LANE_CHECKING, callback);
    if (!lane)
        return;
    lane->cross_memory = bool_at(args, "cross_memory");
    check(lane, args);
}

static void swap_addresses(struct lane *lane)
{
    if (!lane->pending.give || !*lane->address)
        return;
    give_pending(lane, json_pack("{ss}", "address", lane->address));
    connect_endpoint(lane, lane->peer_address);
}

static void serve_connect(json_t *args, struct callback callback)
{
    struct lane *lane = called(args, LANE_OPENING, callback);
    if (!lane)
        return;
    COPY_TEXT(lane->peer_address, text_at(args, "address"));
    swap_addresses(lane);
}

static void settle_copy_mode(struct lane *lane, bool allowed)
{
    int *mode = &lane->terms.copy_mode;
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
    const struct terms *terms = &lane->terms;
    lane->connected = json_incref(message);
    lane->idle_since = clock_now();
    lanes.stats.opened++;
    lane_enter(lane, LANE_CONNECTED);
    log_at(LEVEL_TRACE, "lanes", terms->transport, "worker %d has a lane to %s",
           (int)lane->process->pid, lane->peer);
    if (*terms->fallback)
        log_at(LEVEL_WARN, "lanes", terms->transport, "the lane to %s falls back to %s: %s",
               lane->peer, terms->transport, terms->fallback);
    streams_schedule();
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

static void serve_close(json_t *args, struct callback callback)
{
    struct lane *lane = lane_find(hex_at(args, "lane"), text_at(args, "from"));
    const json_t *error = json_object_get(args, "error");
    struct error why = {STATUS_BUSY, "the peer no longer wants the lane"};
    if (error)
        error_from_json(&why, error);
    if (lane)
        lane_drop(lane, &why);
    callback_ok(callback, json_object());
}

/* A lane that is only being asked for has just found the new instance. */
static void peer_restarted(json_t *args, struct callback callback)
{
    struct error err;
    struct lane *lane, *after;
    error_set(&err, STATUS_LANE_FAILED, "%s has restarted", text_at(args, "node"));
    DL_FOREACH_SAFE(lanes.list, lane, after) {
        if (lane->process && lane->state != LANE_CLOSING &&
            !strcmp(lane->peer, text_at(args, "node")))
            lane_drop(lane, &err);
    }
    callback_ok(callback, json_object());
}

void setup_start(void)
{
    peers_serve("lanes.open", lanes.loop, serve_open);
    peers_serve("lanes.check", lanes.loop, serve_check);
    peers_serve("lanes.connect", lanes.loop, serve_connect);
    peers_serve("lanes.close", lanes.loop, serve_close);
    peers_on_restart(lanes.loop, peer_restarted);
}
