/* Routes about link tests. */
#include "api/routes/routes.h"
#include "base/fields.h"
#include "server/linktest/linktest.h"

static void give_created(void *request, json_t *test, const struct error *err)
{
    char location[64];
    if (err) {
        reply_error(request, err);
        return;
    }
    snprintf(location, sizeof location, "/v1/link-tests/%s", text_at(test, "id"));
    reply_header(request, "Location", location);
    reply_json(request, *text_at(test, "ended_at") ? MHD_HTTP_OK : MHD_HTTP_ACCEPTED, test);
}

static void post_test(struct request *request)
{
    double wait;
    if (!query_wait(request, &wait))
        return;
    json_t *body = request_json(request);
    if (body)
        linktest_create(body, wait, (struct callback){give_created, request});
}

static void give_list(void *request, json_t *tests, const struct error *err)
{
    if (err)
        reply_error(request, err);
    else
        reply_page(request, "link_tests", tests);
}

static void list_tests(struct request *request)
{
    linktest_list((struct callback){give_list, request});
}

static void get_test(struct request *request)
{
    double wait;
    int64_t first = 0, limit = MOST_PAIRS_IN_PAGE;
    if (query_int(request, "limit", 1, MOST_PAIRS_IN_PAGE, &limit) &&
        query_int(request, "cursor", 0, INT32_MAX, &first) && query_wait(request, &wait))
        linktest_get(request_param(request, 0), wait, first, limit, reply_callback(request));
}

static void delete_test(struct request *request)
{
    linktest_cancel(request_param(request, 0), reply_callback(request));
}

const struct route link_test_routes[] = {
    {"POST", "/v1/link-tests", ACCESS_WRITE, .handle = post_test, .query = "wait"},
    {"GET", "/v1/link-tests", ACCESS_STATUS, .handle = list_tests, .query = "limit|cursor"},
    {"GET", "/v1/link-tests/{id}", ACCESS_STATUS, .handle = get_test, .query = "wait|limit|cursor"},
    {"DELETE", "/v1/link-tests/{id}", ACCESS_WRITE, .handle = delete_test},
    {0},
};
