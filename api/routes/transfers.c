/* Routes about transfers. */
#include "server/transfers/transfers.h"
#include "api/routes/routes.h"
#include "base/fields.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_KEY = 255,
    DEFAULT_PAGE = 100,
    LARGEST_PAGE = 1000,
    LARGEST_PAGE_OF_CHANGES = 10000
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

/* Replies with the error itself if it fails. */
static bool read_asking(struct request *request, const char *user, struct callback callback,
                        struct asking *asking)
{
    struct error err;
    asking->callback = callback;
    if (request_actor(request, user, &asking->actor, &err))
        return query_wait(request, &asking->wait);
    reply_error(request, &err);
    return false;
}

static void post_transfer(struct request *request)
{
    const char *key = request_header(request, "Idempotency-Key");
    struct asking asking;
    if (key && (!*key || strlen(key) > LONGEST_KEY)) {
        reply_fail(request, STATUS_INVALID, "an Idempotency-Key has 1 to %d bytes", LONGEST_KEY);
        return;
    }
    json_t *body = request_json(request);
    if (body && read_asking(request, json_string_value(json_object_get(body, "user")),
                            (struct callback){give_accepted, request}, &asking))
        driver_submit(transfers_driver(), body, key, asking);
    else
        json_decref(body);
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
    struct asking asking;
    if (!read_asking(request, NULL, reply_callback(request), &asking) ||
        !query_int(request, "limit", 1, LARGEST_PAGE, &filter.limit) ||
        !query_int(request, "cursor", 1, INT64_MAX, &filter.before))
        return;
    if (!read_states(wanted && *wanted ? wanted : STATE_CHOICES, &filter.states, &err)) {
        reply_error(request, &err);
        return;
    }
    filter.source = prefix(request, "source");
    filter.destination = prefix(request, "destination");
    driver_list(transfers_driver(), filter, asking);
}

static void get_transfer(struct request *request)
{
    struct asking asking;
    if (read_asking(request, NULL, reply_callback(request), &asking))
        driver_get(transfers_driver(), request_param(request, 0), asking);
}

static void delete_transfer(struct request *request)
{
    struct asking asking;
    if (read_asking(request, NULL, reply_callback(request), &asking))
        driver_cancel(transfers_driver(), request_param(request, 0), asking);
}

static void post_retry(struct request *request)
{
    struct asking asking;
    if (read_asking(request, NULL, (struct callback){give_accepted, request}, &asking))
        driver_retry(transfers_driver(), request_param(request, 0), asking);
}

static void get_changes(struct request *request)
{
    struct asking asking;
    int64_t limit = LARGEST_PAGE, cursor = 0;
    if (query_int(request, "limit", 1, LARGEST_PAGE_OF_CHANGES, &limit) &&
        query_int(request, "cursor", 1, INT64_MAX, &cursor) &&
        read_asking(request, NULL, reply_callback(request), &asking))
        driver_changes(transfers_driver(), request_param(request, 0), cursor, limit, asking);
}

static void get_passing(struct request *request)
{
    struct asking asking;
    if (read_asking(request, NULL, reply_callback(request), &asking))
        transfers_passing(&asking.actor, asking.callback);
}

const struct route transfer_routes[] = {
    {"POST", "/v1/transfers", ACCESS_WRITE, .for_users = true, .takes_list = true,
     .handle = post_transfer, .query = "wait"},
    {"GET", "/v1/transfers", ACCESS_READ, .for_users = true, .handle = list_transfers,
     .query = "limit|cursor|state|source|destination"},
    {"GET", "/v1/transfers/{id}", ACCESS_READ, .for_users = true, .handle = get_transfer,
     .query = "wait"},
    {"DELETE", "/v1/transfers/{id}", ACCESS_WRITE, .for_users = true, .handle = delete_transfer},
    {"POST", "/v1/transfers/{id}/retry", ACCESS_WRITE, .for_users = true, .handle = post_retry,
     .query = "wait"},
    {"GET", "/v1/transfers/{id}/changes", ACCESS_READ, .for_users = true, .handle = get_changes,
     .query = "limit|cursor"},
    {"GET", "/v1/passing", ACCESS_READ, .for_users = true, .handle = get_passing},
    {0},
};
