/* Counts of requests for the metrics. The labels are routes' patterns, never what a client sent. */
#include "api/http/exchange.h"
#include "api/http/http.h"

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

struct route_counts {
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
static struct route_counts by_route[MOST_ROUTES];
static size_t route_count;

static struct route_counts *counts_of(const struct route *route)
{
    for (size_t i = 0; i < route_count; i++)
        if (by_route[i].route == route)
            return &by_route[i];
    if (route_count == MOST_ROUTES)
        return NULL;
    struct route_counts *counts = &by_route[route_count++];
    counts->route = route;
    label_add(&counts->labels, "method", route ? route->method : "other");
    label_add(&counts->labels, "route", route ? route->pattern : "other");
    return counts;
}

static void count(struct route_counts *counts, unsigned status, double seconds)
{
    for (size_t i = 0; i < MOST_STATUSES; i++) {
        if (counts->statuses[i].count && counts->statuses[i].status != status)
            continue;
        counts->statuses[i].status = status;
        counts->statuses[i].count++;
        break;
    }
    for (size_t i = 0; i < COUNT_OF(buckets); i++)
        counts->within[i] += seconds <= buckets[i].seconds;
    counts->seconds += seconds;
}

void request_metrics_add(const struct route *route, unsigned status, double seconds)
{
    pthread_mutex_lock(&lock);
    struct route_counts *counts = counts_of(route);
    if (counts)
        count(counts, status, seconds);
    pthread_mutex_unlock(&lock);
}

void http_write_metrics(struct exposition *text)
{
    char labels[sizeof by_route->labels.text + 32];
    pthread_mutex_lock(&lock);
    metric_family(text, "http_requests_total", "Requests answered, by route and status.");
    for (const struct route_counts *counts = by_route; counts < by_route + route_count; counts++) {
        for (size_t i = 0; i < MOST_STATUSES && counts->statuses[i].count; i++) {
            snprintf(labels, sizeof labels, "%s,code=\"%u\"", counts->labels.text,
                     counts->statuses[i].status);
            metric_sample(text, labels, (double)counts->statuses[i].count);
        }
    }
    metric_family(text, "http_request_duration_seconds", "The time to answer, waits included.");
    text->type = "histogram";
    for (const struct route_counts *counts = by_route; counts < by_route + route_count; counts++) {
        for (size_t i = 0; i < COUNT_OF(buckets); i++) {
            snprintf(labels, sizeof labels, "%s,le=\"%s\"", counts->labels.text, buckets[i].label);
            metric_part(text, "_bucket", labels, (double)counts->within[i]);
        }
        metric_part(text, "_sum", counts->labels.text, counts->seconds);
        size_t last = COUNT_OF(buckets) - 1;
        metric_part(text, "_count", counts->labels.text, (double)counts->within[last]);
    }
    pthread_mutex_unlock(&lock);
}
