/* The metrics of the gateway as a whole. */
#include "api/routes/metrics.h"

#include "api/http/http.h"
#include "base/fields.h"
#include "server/doctor/doctor.h"
#include "server/lanes/lanes.h"
#include "server/names/names.h"
#include "server/paths/paths.h"
#include "server/peers/peers.h"
#include "server/transfers/transfers.h"

#include <stdlib.h>
#include <string.h>

enum {
    USUAL_SIZE = 48 << 10
};

static void single(struct exposition *text, const char *name, const char *help, double value)
{
    metric_family(text, name, help);
    metric_sample(text, "", value);
    text->name = text->help = ""; /* they may be the caller's locals */
}

static void labelled(struct exposition *text, const char *name, const char *value, double sample)
{
    struct labels labels;
    labels.text[0] = '\0';
    label_add(&labels, name, value);
    metric_sample(text, labels.text, sample);
}

static size_t count_with(const json_t *objects, const char *key, const char *value)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(objects); i++)
        count += !strcmp(text_at(json_array_get(objects, i), key), value);
    return count;
}

static void metrics_of_health(struct exposition *text)
{
    json_t *health = doctor_health();
    const json_t *findings = json_object_get(health, "findings");
    single(text, "simulated", "1 if sysfs_root is not /sys, so that no unit's figure is real.",
           bool_at(health, "simulated"));
    metric_family(text, "health_findings", "Findings of GET /v1/health, by code.");
    for (const char *const *code = finding_codes; *code; code++)
        labelled(text, "code", *code, (double)count_with(findings, "code", *code));
    json_decref(health);
}

static void metrics_of_lanes(struct exposition *text)
{
    struct lane_stats stats = lanes_stats();
    single(text, "lanes_open", "Lanes that are open.", stats.open);
    single(text, "lanes_waiting", "Pieces of work that wait for a lane.", stats.waiting);
    single(text, "drained", "1 while the gateway is drained.", stats.drained);
    single(text, "lanes_opened_total", "Lanes opened.", (double)stats.opened);
    single(text, "lanes_failed_total", "Lanes that ended in a fault.", (double)stats.failed);
    single(text, "lane_sent_bytes_total", "File data sent.", (double)stats.bytes_sent);
    single(text, "lane_received_bytes_total", "File data received.", (double)stats.bytes_received);
    single(text, "lane_corrupt_chunks_total", "Chunks that a checksum caught.",
           (double)stats.chunks_corrupt);

    json_t *transports = lanes_transports(), *each;
    size_t index;
    metric_family(text, "transport_available", "1 if lanes can use the transport.");
    json_array_foreach(transports, index, each) {
        labelled(text, "transport", text_at(each, "name"), bool_at(each, "available"));
    }
    json_decref(transports);
}

static void metrics_of_transfers(struct exposition *text)
{
    struct transfer_stats stats = driver_stats(transfers_driver());
    metric_family(text, "transfers_unfinished", "Transfers that have not ended, by state.");
    labelled(text, "state", "queued", stats.queued);
    labelled(text, "state", "running", stats.running);
    metric_family(text, "transfers_total", "Transfers that have ended, by state.");
    labelled(text, "state", "succeeded", (double)stats.succeeded);
    labelled(text, "state", "failed", (double)stats.failed);
    labelled(text, "state", "cancelled", (double)stats.cancelled);
    single(text, "transfer_files_total", "Files done by transfers that have ended.",
           (double)stats.files_done);
    single(text, "transfer_bytes_total", "Bytes done by transfers that have ended.",
           (double)stats.bytes_done);
}

/* A subject that names its own figures. */
static void metrics_of(struct exposition *text, const char *subject, void (*fill)(json_t *counts))
{
    json_t *counts = json_object(), *value;
    const char *key;
    fill(counts);
    json_object_foreach(counts, key, value) {
        char name[96], help[128];
        stpcpy(stpcpy(stpcpy(name, subject), "_"), key);
        stpcpy(stpcpy(stpcpy(stpcpy(stpcpy(help, "Of the "), subject), ": "), key), ".");
        for (char *at = help; (at = strchr(at, '_'));)
            *at = ' ';
        single(text, name, help, json_number_value(value));
    }
    json_decref(counts);
}

void get_metrics(struct request *request)
{
    struct exposition text = {.body = malloc(USUAL_SIZE), .capacity = USUAL_SIZE};
    struct labels labels = {""};
    label_add(&labels, "node", peers_self());
    label_add(&labels, "version", PSMGATE_VERSION);
    metric_family(&text, "build_info", "The gateway's name and release. Always 1.");
    metric_sample(&text, labels.text, 1);
    metrics_of_health(&text);
    metrics_of_units(&text);
    metrics_of_lanes(&text);
    metrics_of_transfers(&text);
    metrics_of(&text, "names", names_counts);
    metrics_of(&text, "paths", paths_counts);
    http_write_metrics(&text);
    if (text.body)
        reply_allocated(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text.body,
                        text.size);
    else
        reply_fail(request, STATUS_NO_MEMORY, "out of memory");
}
