/* The psm2 module: starting libpsm2, and opening, connecting and closing its one endpoint. */
#include "transport/psm2/endpoint.h"

#include "base/clock.h"
#include "base/text.h"
#include "transport/psm2/naps.h"
#include "transport/segments.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uuid/uuid.h>

#define COPY_MODE_VARIABLE "PSM2_KASSIST_MODE="

static bool on_hfi;
static char last_error[PSM2_ERRSTRING_MAXLEN];

/* Part of the environment from `load` on, so that `open` need not call setenv beside threads. */
static char copy_mode_entry[32] = COPY_MODE_VARIABLE "none";

static psm2_error_t keep_error(psm2_ep_t ep, const psm2_error_t code, const char *text,
                               psm2_error_token_t token)
{
    (void)ep, (void)token;
    COPY_TEXT(last_error, text);
    return code;
}

bool psm2_succeeded(psm2_error_t code, const char *what, struct error *err)
{
    if (code == PSM2_OK)
        return true;
    error_set(err, STATUS_LANE_FAILED, "%s: %s", what,
              *last_error ? text_trim(last_error) : psm2_error_get_string(code));
    *last_error = '\0';
    return false;
}

static int64_t nanoseconds(double seconds)
{
    return (int64_t)(seconds * 1e9);
}

/* ---- Loading ---- */

static void set_variables(void)
{
    /* libpsm2 prefers these to its arguments. The settings have read them, at their own rank. */
    static const char *const overriding[] = {
        "HFI_UNIT",      "HFI_PORT",           "HFI_SL",
        "PSM2_PKEY",     "PSM2_IB_SERVICE_ID", "PSM2_PATH_REC",
        "PSM2_MULTI_EP", "PSM2_CLOSE_TIMEOUT", "PSM2_CONNECT_TIMEOUT"};
    for (size_t i = 0; i < COUNT_OF(overriding); i++)
        unsetenv(overriding[i]);
    /* Without shm, an hfi lane always crosses the adapter, and has no segment to leave behind. */
    setenv("PSM2_DEVICES", on_hfi ? "self,hfi" : "self,shm", 1);
    /* The library's own thread would run our handlers beside the progress thread. */
    setenv("PSM2_RCVTHREAD", "0", 1);
    /* Inside a job, the library would wait to share a context with that job's ranks. */
    setenv("PSM2_SHAREDCONTEXTS", "0", 1);
    if (on_hfi) {
        setenv("PSM2_HFI_LOOPBACK", "1", 0); /* for two gateways behind one LID */
        /* Else each 128 KiB of a chunk costs a round trip and an SDMA request of its own. */
        setenv("PSM2_MQ_RNDV_HFI_WINDOW", "4194304", 0);
    } else {
        setenv("PSM2_ADDR_FMT", "2", 1);
    }
    putenv(copy_mode_entry);
}

/* Without the node, psm2_init can wait 15 s, and then does not say what is missing. */
static bool find_device(const struct transport_options *options, struct error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/hfi1_0", options->dev_root);
    return access(path, F_OK) == 0 ||
           fail(err, STATUS_NO_TRANSPORT,
                "there is no %s, which libpsm2 needs for any unit: load the hfi1 driver, or map "
                "the device into the container",
                path);
}

static bool load(const struct transport_options *options, const char *device,
                 struct transport_info *info, struct error *err)
{
    on_hfi = !strcmp(device, "hfi");
    if (on_hfi && !find_device(options, err))
        return false;
    set_variables();
    int major = PSM2_VERNO_MAJOR, minor = PSM2_VERNO_MINOR;
    psm2_error_register_handler(NULL, keep_error);
    if (!psm2_succeeded(psm2_init(&major, &minor), "libpsm2 cannot start", err)) {
        err->code = STATUS_NO_TRANSPORT;
        return false;
    }
    snprintf(info->name, sizeof info->name, "psm2/%s", device);
    snprintf(info->library, sizeof info->library, "libpsm2 %d.%d", major, minor);
    return true;
}

/* ---- Connecting ---- */

/* libpsm2 crashes on a segment that is absent or another user's, and hangs on a half-made one. */
static bool check_segment(psm2_epid_t epid, struct error *err)
{
    char path[SEGMENT_PATH_SIZE];
    struct stat status;
    pid_t owner = (pid_t)(epid >> 32);
    segment_path(owner, path);
    if (owner > 0 && epid == segment_epid(owner) && kill(owner, 0) == 0 &&
        lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == getuid() &&
        status.st_size > 0)
        return true;
    return fail(err, STATUS_LANE_FAILED,
                "no live endpoint has the segment %s: the peer's worker has ended, or does not "
                "share this user, /dev/shm and pid namespace",
                path);
}

static bool parse_epid(const struct psm2_endpoint *self, const char *address, psm2_epid_t *epid,
                       struct error *err)
{
    enum {
        VERSION_BITS = 7,
        SHM_ONLY_BIT = 8, /* these two are in version 2 */
        SUBNET_SHIFT = 48,
    };
    if (!text_starts(address, "0x") || !parse_u64(address, epid) || *epid == self->epid)
        return fail(err, STATUS_INVALID, "'%.64s' is not the address of a peer", address);
    uint64_t kind = (self->epid & VERSION_BITS) == 2 ? VERSION_BITS | SHM_ONLY_BIT : VERSION_BITS;
    if ((*epid & kind) != (self->epid & kind))
        return fail(err, STATUS_INVALID,
                    "the address %s is of another kind than %s: both ends need the same device "
                    "and PSM2_ADDR_FMT",
                    address, self->endpoint.address);
    if (self->epid & kind & SHM_ONLY_BIT)
        return check_segment(*epid, err);
    if ((self->epid & VERSION_BITS) == 2 && *epid >> SUBNET_SHIFT != self->epid >> SUBNET_SHIFT)
        return fail(err, STATUS_LANE_FAILED, /* libpsm2 would abort */
                    "the peer's endpoint %s is on another subnet than %s", address,
                    self->endpoint.address);
    return true;
}

static bool connect_peer(struct endpoint *endpoint, const char *address, struct error *err)
{
    struct psm2_endpoint *self = (struct psm2_endpoint *)endpoint;
    psm2_epid_t epid;
    psm2_epaddr_t peer;
    psm2_error_t outcome = PSM2_OK;
    if (!parse_epid(self, address, &epid, err))
        return false;
    naps_begin();
    psm2_error_t code = psm2_ep_connect(self->ep, 1, &epid, NULL, &outcome, &peer,
                                        nanoseconds(self->options->conn_timeout));
    naps_end();
    if (!psm2_succeeded(code == PSM2_OK ? outcome : code, address, err))
        return fail_within(err, "cannot connect within conn_timeout (%g s)",
                           self->options->conn_timeout);
    self->peer = peer;
    return !on_hfi || fragments_fit_path(self, err);
}

/* ---- Sleeping, describing and closing ---- */

static void wait_for_wake(struct endpoint *endpoint, double seconds)
{
    doorbell_wait(&((struct psm2_endpoint *)endpoint)->bell, seconds);
}

static void wake(struct endpoint *endpoint)
{
    doorbell_ring(&((struct psm2_endpoint *)endpoint)->bell);
}

static bool wakes_on_arrival(const struct endpoint *endpoint)
{
    (void)endpoint;
    return false;
}

static void describe(const struct endpoint *endpoint, json_t *object)
{
    const struct psm2_endpoint *self = (const struct psm2_endpoint *)endpoint;
    json_object_update_new(
        object,
        json_pack("{ss ss? sI sb s{sI sI sI sI}}", "tag_layout", self->tag60 ? "tag60" : "tag64",
                  "copy_mode", on_hfi ? NULL : copy_mode_entry + strlen(COPY_MODE_VARIABLE),
                  "rendezvous_above", (json_int_t)self->rendezvous_above, "peer_disconnected",
                  self->peer_left, "sent", "inject", self->counts.inject, "eager",
                  self->counts.eager, "rendezvous", self->counts.rendezvous, "active_messages",
                  self->counts.active_messages));
}

static bool finish_sends(struct psm2_endpoint *self, double deadline)
{
    struct error err;
    struct completion unwanted[16];
    while (self->unfinished_sends && self->peer && clock_now() < deadline) {
        if (messages_poll(&self->endpoint, unwanted, COUNT_OF(unwanted), &err) < 0)
            return false;
        clock_sleep(100e-6);
    }
    return !self->unfinished_sends && clock_now() < deadline;
}

/*
 * libpsm2 frees the endpoint even when a graceful close times out, so there is no second try: the
 * choice between graceful and forced is made first, by whether the sends finish in time.
 */
static void close_endpoint(struct endpoint *endpoint, bool graceful)
{
    struct psm2_endpoint *self = (struct psm2_endpoint *)endpoint;
    double deadline = clock_now() + self->options->timeout;
    graceful = graceful && finish_sends(self, deadline);
    if (graceful && self->peer && self->options->disconnect)
        messages_say_goodbye(self);
    int64_t left = graceful ? nanoseconds(deadline - clock_now()) : 0;
    naps_begin();
    psm2_ep_close(self->ep, graceful ? PSM2_EP_CLOSE_GRACEFUL : PSM2_EP_CLOSE_FORCE,
                  left > 0 ? left : 1); /* 0 would mean the longest wait */
    naps_end();
    free(self);
}

static const struct endpoint_ops ops = {
    .connect = connect_peer,
    .inject = messages_inject,
    .send = messages_send,
    .receive = messages_receive,
    .poll = messages_poll,
    .wait = wait_for_wake,
    .wake = wake,
    .wakes_on_arrival = wakes_on_arrival,
    .describe = describe,
    .close = close_endpoint,
};

/* ---- Opening ---- */

static struct psm2_ep_open_opts open_options(const struct transport_options *options, int unit)
{
    struct psm2_ep_open_opts opts;
    psm2_ep_open_opts_get_defaults(&opts);
    opts.timeout = nanoseconds(options->conn_timeout);
    opts.affinity = PSM2_EP_OPEN_AFFINITY_SKIP; /* the worker has pinned this thread already */
    if (on_hfi) {
        opts.unit = unit;
        opts.port = options->hfi_port;
        opts.outsl = options->hfi_sl;
        opts.network_pkey = options->pkey;
        opts.service_id = options->service_id;
        opts.path_res_type = options->query_paths ? PSM2_PATH_RES_OPP : PSM2_PATH_RES_NONE;
    }
    return opts;
}

static bool unit_is_ready(const struct transport_options *options, int unit, struct error *err)
{
    return !on_hfi ||
           (port_is_usable(options, unit, err) && port_has_free_context(options, unit, err));
}

static bool open_context(struct psm2_endpoint *self, const struct lane_options *lane,
                         struct error *err)
{
    if (!unit_is_ready(self->options, lane->unit, err))
        return false;
    snprintf(copy_mode_entry, sizeof copy_mode_entry, COPY_MODE_VARIABLE "%s", lane->copy_mode);
    psm2_uuid_t job_key;
    uuid_parse(self->options->uuid, job_key);
    struct psm2_ep_open_opts opts = open_options(self->options, lane->unit);
    psm2_error_t code = psm2_ep_open(job_key, &opts, &self->ep, &self->epid);
    if (psm2_succeeded(code, "cannot open a PSM2 endpoint", err))
        return true;
    if (code == PSM2_EPID_PATH_RESOLUTION)
        return fail(err, STATUS_INVALID,
                    "path_rec is opp, but libpsm2 cannot load libopasadb or open its table of "
                    "paths: install it and publish the table, or set path_rec to none");
    /* The link or the last context may have gone since we looked; libpsm2 does not say which. */
    if (unit_is_ready(self->options, lane->unit, err) && code == PSM2_EP_NO_PORTS_AVAIL)
        err->code = STATUS_BUSY;
    return false;
}

static bool open_queue(struct psm2_endpoint *self, struct error *err)
{
    psm2_error_t code = psm2_mq_init(self->ep, PSM2_MQ_ORDERMASK_ALL, NULL, 0, &self->mq);
    if (code == PSM2_OK)
        code = psm2_mq_getopt(self->mq, on_hfi ? PSM2_MQ_RNDV_HFI_SZ : PSM2_MQ_RNDV_SHM_SZ,
                              &self->rendezvous_above);
    return psm2_succeeded(code, "cannot set up the matched queue", err);
}

static struct endpoint *open_endpoint(const struct transport_options *options,
                                      const struct lane_options *lane, struct error *err)
{
    struct psm2_endpoint *self = calloc(1, sizeof *self);
    if (!self) {
        (void)fail_memory(err);
        return NULL;
    }
    self->options = options;
    self->lane_key = lane->key;
    self->tag60 = lane->tag60;
    if (!open_context(self, lane, err)) {
        free(self);
        return NULL;
    }
    self->endpoint.ops = &ops;
    self->endpoint.inject_size = options->inject_size;
    snprintf(self->endpoint.address, sizeof self->endpoint.address, "0x%" PRIx64, self->epid);
    if (open_queue(self, err) && messages_start(self, err) && fragments_start(self, err))
        return &self->endpoint;
    close_endpoint(&self->endpoint, false);
    return NULL;
}

TRANSPORT_MODULE = {.abi = TRANSPORT_ABI, .load = load, .open = open_endpoint};
