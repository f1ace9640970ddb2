/* Routes about transfers. */
#include "server/transfers/transfers.h"
#include "api/routes/routes.h"
#include "base/fields.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_KEY = 255,
    DEFAULT_PAGE = 100,
    LARGEST_PAGE = 1000
};

static void give_accepted(void *request, json_t *transfer, const struct error *err)
{
    char location[64];
    if (err) {
        reply_error(request, err);
        return;
    }
    snprintf(location, sizeof location, "/v1/transfers/%s", text_at(transfer, "id"));
    reply_header(request, "Location", location);
    bool ended = *text_at(transfer, "finished_at");
    reply_json(request, ended ? MHD_HTTP_OK : MHD_HTTP_ACCEPTED, transfer);
}

static void post_transfer(struct request *request)
{
    const char *key = request_header(request, "Idempotency-Key");
    double wait;
    json_t *body;
    if (key && (!*key || strlen(key) > LONGEST_KEY))
        reply_fail(request, STATUS_INVALID, "an Idempotency-Key has 1 to %d bytes", LONGEST_KEY);
    else if (query_wait(request, &wait) && (body = request_json(request)))
        driver_submit(transfers_driver(), body, key, wait,
                      (struct callback){give_accepted, request});
}

static bool read_states(const char *text, unsigned *states, struct error *err)
{
    for (char word[32]; *(text += strspn(text, ",| "));) {
        int length = (int)strcspn(text, ",| ");
        snprintf(word, sizeof word, "%.*s", length, text);
        if (!choice_known(STATE_CHOICES, word, "state", err))
            return false;
        *states |= 1U << choice_index(STATE_CHOICES, word);
        text += length;
    }
    return true;
}

static char *prefix(const struct request *request, const char *name)
{
    const char *text = request_query(request, name);
    char *bytes = strdup(text ? text : "");
    if (bytes)
        bytes_decode(bytes);
    return bytes;
}

static void list_transfers(struct request *request)
{
    struct error err;
    struct transfer_filter filter = {.limit = DEFAULT_PAGE, .before = INT64_MAX};
    const char *wanted = request_query(request, "state");
    if (!query_int(request, "limit", 1, LARGEST_PAGE, &filter.limit) ||
        !query_int(request, "cursor", 1, INT64_MAX, &filter.before))
        return;
    if (!read_states(wanted && *wanted ? wanted : STATE_CHOICES, &filter.states, &err)) {
        reply_error(request, &err);
        return;
    }
    filter.source = prefix(request, "source");
    filter.destination = prefix(request, "destination");
    driver_list(transfers_driver(), filter, reply_callback(request));
}

static void get_transfer(struct request *request)
{
    double wait;
    if (query_wait(request, &wait))
        driver_get(transfers_driver(), request_param(request, 0), wait, reply_callback(request));
}

static void delete_transfer(struct request *request)
{
    driver_cancel(transfers_driver(), request_param(request, 0), reply_callback(request));
}

static void post_retry(struct request *request)
{
    double wait;
    if (query_wait(request, &wait))
        driver_retry(transfers_driver(), request_param(request, 0), wait,
                     (struct callback){give_accepted, request});
}

const struct route transfer_routes[] = {
    {"POST", "/v1/transfers", ACCESS_WRITE, .handle = post_transfer, .query = "wait"},
    {"GET", "/v1/transfers", ACCESS_READ, .handle = list_transfers,
     .query = "limit|cursor|state|source|destination"},
    {"GET", "/v1/transfers/{id}", ACCESS_READ, .handle = get_transfer, .query = "wait"},
    {"DELETE", "/v1/transfers/{id}", ACCESS_WRITE, .handle = delete_transfer},
    {"POST", "/v1/transfers/{id}/retry", ACCESS_WRITE, .handle = post_retry, .query = "wait"},
    {0},
};
