/* The check that uses a lane. A probe sends bulk data one way, so each end runs one. */
#include "server/doctor/checks.h"

#include "base/fields.h"
#include "server/lanes/lanes.h"
#include "server/peers/peers.h"

#include <stdlib.h>
#include <string.h>

#define PROBE_METHOD "doctor.probe"
#define FIX                                                                                        \
    "Mend the checks that fail above. If none does, compare GET /v1/health and /v1/transports on " \
    "both nodes."
static const double CALL_TIMEOUT = 25; /* longer than a probe can take */

struct probing {
    char peer[NAME_SIZE];
    struct check check;
    probe_checked_fn *done;
    void *arg;
};

static void finish(struct probing *probing)
{
    probing->done(probing->arg, &probing->check);
    free(probing);
}

static void probed_back(void *arg, json_t *result, const struct error *err)
{
    struct probing *probing = arg;
    if (result)
        check_ok(&probing->check, "bulk data passes both ways");
    else if (err->code == STATUS_UNSUPPORTED)
        check_ok(&probing->check, "bulk data reaches %s, which is too old to send some back",
                 probing->peer);
    else
        check_fail(&probing->check, FIX, "on the way back: %s", err->detail);
    json_decref(result);
    finish(probing);
}

static void probed(void *arg, json_t *result, const struct error *err)
{
    struct probing *probing = arg;
    struct check *check = &probing->check;
    if (!result) {
        if (strcmp(doctor_settings()->transports, "none"))
            check_fail(check, FIX, "%s", err->detail);
        else
            check_skip(check, "transports is none");
        finish(probing);
        return;
    }
    check_ok(check, "a message over %s takes %.1f us", text_at(result, "transport"),
             number_at(result, "latency_us"));
    if (*text_at(result, "fallback"))
        check_warn(check, FIX, "the lane fell back to %s: %s", text_at(result, "transport"),
                   text_at(result, "fallback"));
    json_decref(result);
    peers_call(probing->peer, PROBE_METHOD, json_object(), CALL_TIMEOUT,
               (struct callback){probed_back, probing});
}

void probe_check(const char *peer, probe_checked_fn *done, void *arg)
{
    struct probing *probing = malloc(sizeof *probing);
    if (!probing) {
        done(arg, &(struct check){.verdict = VERDICT_SKIPPED, .detail = "out of memory"});
        return;
    }
    *probing = (struct probing){.done = done, .arg = arg};
    COPY_TEXT(probing->peer, peer);
    lanes_probe(peer, "latency", (struct callback){probed, probing});
}

static void serve_probe(json_t *args, struct callback callback)
{
    lanes_probe(text_at(args, "from"), "latency", callback);
}

void probe_check_prepare(void)
{
    peers_serve(PROBE_METHOD, NULL, serve_probe);
}
