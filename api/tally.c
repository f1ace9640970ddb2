/* Counts of requests for the metrics. The labels are routes' patterns, never what a client sent. */
#include "api/exchange.h"
#include "api/metrics.h"

#include <math.h>

enum {
    MOST_ROUTES = 128,
    MOST_STATUSES = 32, /* of one route */
};

static const struct {
    double seconds;
    const char *label;
} buckets[] = {{0.001, "0.001"}, {0.01, "0.01"}, {0.1, "0.1"},
               {1, "1"},         {10, "10"},     {INFINITY, "+Inf"}};

struct tally {
    const struct route *route;
    struct labels labels;
    struct {
        unsigned status;
        uint64_t count;
    } statuses[MOST_STATUSES];
    uint64_t within[COUNT_OF(buckets)];
    double seconds;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tally tallies[MOST_ROUTES];
static size_t tally_count;

static struct tally *tally_of(const struct route *route)
{
    for (size_t i = 0; i < tally_count; i++)
        if (tallies[i].route == route)
            return &tallies[i];
    if (tally_count == MOST_ROUTES)
        return NULL;
    struct tally *tally = &tallies[tally_count++];
    tally->route = route;
    label_add(&tally->labels, "method", route ? route->method : "other");
    label_add(&tally->labels, "route", route ? route->pattern : "other");
    return tally;
}

static void count(struct tally *tally, unsigned status, double seconds)
{
    for (size_t i = 0; i < MOST_STATUSES; i++) {
        if (tally->statuses[i].count && tally->statuses[i].status != status)
            continue;
        tally->statuses[i].status = status;
        tally->statuses[i].count++;
        break;
    }
    for (size_t i = 0; i < COUNT_OF(buckets); i++)
        tally->within[i] += seconds <= buckets[i].seconds;
    tally->seconds += seconds;
}

void tally_request(const struct route *route, unsigned status, double seconds)
{
    pthread_mutex_lock(&lock);
    struct tally *tally = tally_of(route);
    if (tally)
        count(tally, status, seconds);
    pthread_mutex_unlock(&lock);
}

void metrics_of_requests(struct exposition *text)
{
    char labels[sizeof tallies->labels.text + 32];
    pthread_mutex_lock(&lock);
    metric_family(text, "http_requests_total", "Requests answered, by route and status.");
    for (const struct tally *tally = tallies; tally < tallies + tally_count; tally++) {
        for (size_t i = 0; i < MOST_STATUSES && tally->statuses[i].count; i++) {
            snprintf(labels, sizeof labels, "%s,code=\"%u\"", tally->labels.text,
                     tally->statuses[i].status);
            metric_sample(text, labels, (double)tally->statuses[i].count);
        }
    }
    metric_family(text, "http_request_duration_seconds", "The time to answer, waits included.");
    text->type = "histogram";
    for (const struct tally *tally = tallies; tally < tallies + tally_count; tally++) {
        for (size_t i = 0; i < COUNT_OF(buckets); i++) {
            snprintf(labels, sizeof labels, "%s,le=\"%s\"", tally->labels.text, buckets[i].label);
            metric_part(text, "_bucket", labels, (double)tally->within[i]);
        }
        metric_part(text, "_sum", tally->labels.text, tally->seconds);
        size_t last = COUNT_OF(buckets) - 1;
        metric_part(text, "_count", tally->labels.text, (double)tally->within[last]);
    }
    pthread_mutex_unlock(&lock);
}
