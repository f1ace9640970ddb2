/* A job is first looked for with "history.stay". Then its nodes are asked for "history.account". */
#include "server/report/report.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/peers/peers.h"
#include "server/report/causes.h"
#include "server/report/verdict.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    MOST_SERIES_POINTS = 32768, /* of all nodes together */
};
static const double CALL_SECONDS = 5;

struct member {
    struct inquiry *inquiry;
    const char *node;
    struct awaited reply;
    bool wanted;     /* in the report */
    json_t *account; /* or: */
    struct error silence;
};

struct inquiry {
    struct loop_task task;
    struct reports *owner;
    struct callback callback;
    int64_t job;
    struct window window;
    struct strings nodes;
    bool nodes_given;
    struct member *members;
    size_t pending;
    double job_from, job_to;
    struct inquiry *prev, *next;
};

static struct reports {
    struct loop *loop;
    struct inquiry *inquiries;
} instance;

static void free_inquiry(struct inquiry *inquiry)
{
    for (size_t i = 0; inquiry->members && i < inquiry->nodes.count; i++) {
        await_cancel(&inquiry->members[i].reply);
        json_decref(inquiry->members[i].account);
    }
    free(inquiry->members);
    strings_free(&inquiry->nodes);
    free(inquiry);
}

static void conclude(struct inquiry *inquiry, json_t *report, const struct error *err)
{
    if (err)
        callback_error(inquiry->callback, err);
    else
        callback_ok(inquiry->callback, report);
    DL_DELETE(inquiry->owner->inquiries, inquiry);
    free_inquiry(inquiry);
}

static void ask(struct member *member, const char *method, awaited_fn *replied)
{
    struct inquiry *inquiry = member->inquiry;
    inquiry->pending++;
    peers_call(member->node, method, codec_encode(&window_codec, &inquiry->window), CALL_SECONDS,
               loop_await(inquiry->owner->loop, &member->reply, replied, member));
}

static void note_silence(struct member *member, const struct error *err)
{
    member->silence = *err;
    if (err->code == STATUS_UNSUPPORTED)
        error_set(&member->silence, err->code, "its release keeps no history");
}

static void assemble(struct inquiry *inquiry)
{
    struct witness *witnesses = calloc(inquiry->nodes.count, sizeof *witnesses);
    size_t count = 0;
    for (size_t i = 0; witnesses && i < inquiry->nodes.count; i++) {
        const struct member *member = &inquiry->members[i];
        if (member->wanted)
            witnesses[count++] =
                (struct witness){member->node, member->account, member->silence.detail};
    }
    conclude(inquiry,
             witnesses ? report_assemble(inquiry->job, &inquiry->window, witnesses, count) : NULL,
             NULL);
    free(witnesses);
}

static void account_given(void *arg, json_t *result, const struct error *err)
{
    struct member *member = arg;
    if (err)
        note_silence(member, err);
    member->account = json_incref(result);
    if (!--member->inquiry->pending)
        assemble(member->inquiry);
}

static void ask_for_accounts(struct inquiry *inquiry)
{
    struct window *window = &inquiry->window;
    size_t wanted = 0;
    for (size_t i = 0; i < inquiry->nodes.count; i++)
        wanted += inquiry->members[i].wanted;
    window->job = 0;
    window->points = (unsigned)MIN(window->points, MOST_SERIES_POINTS / MAX(wanted, 1));
    for (size_t i = 0; i < inquiry->nodes.count; i++)
        if (inquiry->members[i].wanted && !inquiry->members[i].silence.code)
            ask(&inquiry->members[i], "history.account", account_given);
}

static void fail_unknown_job(struct inquiry *inquiry)
{
    const struct member *first = NULL;
    size_t silent = 0;
    for (size_t i = inquiry->nodes.count; i--;) {
        if (inquiry->members[i].silence.code) {
            first = &inquiry->members[i];
            silent++;
        }
    }
    struct error err;
    error_set(&err, STATUS_NOT_FOUND,
              "no node has seen job %" PRId64 ". A gateway knows a job by the prolog's mark, or by "
              "the contexts that it holds. Name the nodes and the times instead",
              inquiry->job);
    if (first)
        error_prefix(&err, "%zu of %zu nodes, such as %s, did not answer", silent,
                     inquiry->nodes.count, first->node);
    conclude(inquiry, NULL, &err);
}

/* A node that does not answer may have been one of the job's, so it is named as silent. */
static void stay_given(void *arg, json_t *result, const struct error *err)
{
    struct member *member = arg;
    struct inquiry *inquiry = member->inquiry;
    double from = number_at(result, "from"), to = number_at(result, "to");
    member->wanted = inquiry->nodes_given || err || to != 0;
    if (err)
        note_silence(member, err);
    if (err && !inquiry->nodes_given)
        error_prefix(&member->silence, "it may or may not have run the job");
    if (to != 0) {
        inquiry->job_from = inquiry->job_to != 0 ? fmin(inquiry->job_from, from) : from;
        inquiry->job_to = fmax(inquiry->job_to, to);
    }
    if (--inquiry->pending)
        return;
    if (inquiry->job_to == 0) {
        fail_unknown_job(inquiry);
        return;
    }
    inquiry->window.from = inquiry->job_from;
    inquiry->window.to = fmax(inquiry->job_to, inquiry->job_from + 0.001);
    ask_for_accounts(inquiry);
}

static void begin(struct loop_task *task)
{
    struct inquiry *inquiry = (struct inquiry *)task;
    DL_APPEND(inquiry->owner->inquiries, inquiry);
    for (size_t i = 0; i < inquiry->nodes.count; i++) {
        inquiry->members[i] = (struct member){inquiry, inquiry->nodes.items[i], .wanted = true};
        if (inquiry->job)
            ask(&inquiry->members[i], "history.stay", stay_given);
    }
    if (!inquiry->job)
        ask_for_accounts(inquiry);
}

/* ---- The request ---- */

static bool read_time(const char *name, const char *text, double now, double *wall,
                      struct error *err)
{
    double ago = 0;
    char copy[64];
    if (!text)
        return true;
    /* In a query, a '+' that was not encoded arrives as a space. */
    COPY_TEXT(copy, text);
    char *space = strrchr(copy, ' ');
    if (space && strchr(copy, 'T'))
        *space = '+';
    if (clock_parse(copy, wall))
        return true;
    if (!strcasecmp(text, "now") ||
        (parse_seconds(text, &ago) && ago >= 0 && ago <= 3660 * 86400.0)) {
        *wall = now - ago;
        return true;
    }
    return fail(err, STATUS_INVALID,
                "'%s' must be a time with its zone, such as 2030-01-31T18:00:00Z, or how long ago, "
                "such as 2h",
                name);
}

static bool read_nodes(const char *hostlist, struct strings *nodes, struct error *err)
{
    if (!hostlist)
        return strings_add(nodes, peers_self(), NAME_SIZE, err) && peers_names(nodes, err);
    if (!hostlist_expand(hostlist, nodes, err))
        return false;
    for (size_t i = 0; i < nodes->count; i++)
        if (!peers_check(nodes->items[i], err))
            return false;
    return nodes->count || fail(err, STATUS_INVALID, "'nodes' names no node");
}

static bool read_request(struct inquiry *inquiry, struct report_request request, struct error *err)
{
    double now = clock_wall();
    struct window *window = &inquiry->window;
    *window = (struct window){.to = now, .job = request.job, .points = (unsigned)request.points};
    if (!request.job && !(request.nodes && request.from))
        return fail(err, STATUS_INVALID, "give 'job', or 'nodes' and 'from'");
    if (!read_time("from", request.from, now, &window->from, err) ||
        !read_time("to", request.to, now, &window->to, err))
        return false;
    window->to = fmin(window->to, now);
    if (window->from >= window->to)
        return fail(err, STATUS_INVALID, "'from' must be before 'to', and in the past");
    if (!read_nodes(request.nodes, &inquiry->nodes, err))
        return false;
    inquiry->members = calloc(inquiry->nodes.count, sizeof *inquiry->members);
    return inquiry->members || fail_memory(err);
}

void report_make(struct report_request request, struct callback callback)
{
    struct inquiry *inquiry = malloc(sizeof *inquiry);
    if (!inquiry) {
        callback_ok(callback, NULL);
        return;
    }
    *inquiry = (struct inquiry){.task.run = begin,
                                .owner = &instance,
                                .callback = callback,
                                .job = request.job,
                                .nodes_given = request.nodes};
    struct error err;
    if (read_request(inquiry, request, &err)) {
        if (loop_post(instance.loop, &inquiry->task))
            return;
        error_set(&err, STATUS_STOPPING, "the gateway is stopping");
    }
    free_inquiry(inquiry);
    callback_error(callback, &err);
}

/* ---- The node that is asked ---- */

static void serve(json_t *args, bool of_job, struct callback callback)
{
    struct window window;
    struct error err;
    if (!codec_decode(&window_codec, args, &window, &err))
        callback_error(callback, &err);
    else if (window.from >= window.to || (window.job != 0) != of_job)
        callback_fail(callback, STATUS_INVALID, "the window is not valid");
    else
        history_read(window, of_job ? node_stay : node_account, callback);
}

static void serve_stay(json_t *args, struct callback callback)
{
    serve(args, true, callback);
}

static void serve_account(json_t *args, struct callback callback)
{
    serve(args, false, callback);
}

bool report_start(const struct settings *settings, struct error *err)
{
    (void)settings;
    peers_serve("history.stay", NULL, serve_stay);
    peers_serve("history.account", NULL, serve_account);
    instance.loop = loop_start("reports", err);
    return instance.loop;
}

static void give_up(void)
{
    while (instance.inquiries)
        conclude(instance.inquiries, NULL,
                 &(struct error){STATUS_STOPPING, "the gateway is stopping"});
}

void report_stop(void)
{
    if (!instance.loop)
        return;
    loop_run(instance.loop, give_up);
    loop_stop(instance.loop);
    loop_free(instance.loop);
}
