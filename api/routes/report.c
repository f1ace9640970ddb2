/* The route that says why a job was slow. */
#include "server/report/report.h"
#include "api/routes/routes.h"
#include "server/history/digest.h"

enum {
    DEFAULT_POINTS = 120
};

static void get_report(struct request *request)
{
    struct report_request asked = {.points = DEFAULT_POINTS,
                                   .nodes = request_query(request, "nodes"),
                                   .from = request_query(request, "from"),
                                   .to = request_query(request, "to")};
    if (query_int(request, "job", 1, UINT32_MAX, &asked.job) &&
        query_int(request, "points", 0, MOST_DIGEST_POINTS, &asked.points) && request_hold(request))
        report_make(asked, reply_callback(request));
}

const struct route report_routes[] = {
    {"GET", "/v1/report", ACCESS_READ, .handle = get_report, .query = "job|nodes|from|to|points"},
    {0},
};
