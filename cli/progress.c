#include "cli/progress.h"

#include "base/clock.h"
#include "cli/client.h"
#include "cli/outcome.h"
#include "cli/output.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#define POLL_SECONDS 0.25
#define FIRST_WAIT 0.25 /* a small copy ends within this, and needs no second request */
enum {
    LONGEST_LINE_GAP = 30, /* seconds; plain lines start a second apart, and thin out to this */
    SHORTEST_BAR = 10,
    LONGEST_BAR = 30
};

static volatile sig_atomic_t caught;

static void note_signal(int number)
{
    caught = number;
}

void cancel_on_signal(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

int signal_caught(void)
{
    return caught;
}

const char *transfer_path(const char *id)
{
    if (!*id)
        quit_with(STATUS_INVALID, "the transfer's id is empty");
    return text_printf("/v1/transfers/%s", url_part(id));
}

static bool state_is(const json_t *transfer, const char *state)
{
    return !strcmp(text_at(transfer, "state"), state);
}

static bool is_under_way(const json_t *transfer)
{
    return state_is(transfer, "queued") || state_is(transfer, "running");
}

/* From 0 to 1; negative while the total is unknown. Empty files count by their number. */
static double share_done(const json_t *transfer)
{
    double bytes = number_at(transfer, "bytes_total"), files = number_at(transfer, "files_total");
    double share = state_is(transfer, "succeeded") ? 1
                   : bytes > 0                     ? number_at(transfer, "bytes_done") / bytes
                   : files > 0                     ? number_at(transfer, "files_done") / files
                                                   : -1;
    return MIN(share, 1);
}

const char *as_progress(const json_t *transfer)
{
    double share = share_done(transfer);
    return share < 0 ? "-" : text_printf("%d%%", (int)(100 * share));
}

/* What matters most comes first, since a narrow terminal cuts the end. */
static const char *progress_text(const json_t *transfer)
{
    const char *text = as_size(member(transfer, "bytes_done"));
    if (share_done(transfer) >= 0)
        text = text_printf("%s %s of %s", as_progress(transfer), text,
                           as_size(member(transfer, "bytes_total")));
    if (*text_at(transfer, "waiting"))
        return text_printf("%s, waiting: %s", text, text_at(transfer, "waiting"));
    if (state_is(transfer, "queued"))
        return text_printf("%s, queued", text);
    if (json_is_number(member(transfer, "bytes_per_second")))
        text = text_printf("%s, %s", text, as_rate(member(transfer, "bytes_per_second")));
    if (json_is_number(member(transfer, "seconds_left")))
        text = text_printf("%s, %s left", text, as_duration(member(transfer, "seconds_left")));
    if (bool_at(transfer, "congested"))
        text = text_printf("%s, slowed by congestion", text);
    if (int_at(transfer, "files_total") > 1)
        text = text_printf("%s, %" PRId64 " of %s", text, int_at(transfer, "files_done"),
                           counted(int_at(transfer, "files_total"), "file"));
    return text;
}

static void draw_bar(const json_t *transfer, size_t columns)
{
    char bar[LONGEST_BAR + 1] = "";
    size_t length = MIN(columns / 5, LONGEST_BAR);
    memset(bar, '.', length);
    memset(bar, '#', (size_t)(MAX(share_done(transfer), 0) * (double)length));
    status_draw(length < SHORTEST_BAR ? progress_text(transfer)
                                      : text_printf("[%s] %s", bar, progress_text(transfer)));
}

struct follower {
    const char *id;
    bool quiet, cancelling;
    double next_line, line_gap;
    double lost_at; /* when the gateway stopped answering; 0 while it answers */
};

static void show_progress(struct follower *follower, const json_t *transfer)
{
    if (follower->quiet)
        return;
    if (status_width()) {
        draw_bar(transfer, status_width());
    } else if (clock_now() >= follower->next_line) {
        note("%s", progress_text(transfer));
        follower->next_line = clock_now() + follower->line_gap;
        follower->line_gap = MIN(follower->line_gap * 1.5, LONGEST_LINE_GAP);
    }
}

/* A transfer outlives a restart of its gateway, so the command does too. */
static void bear_with(struct follower *follower, struct error *err)
{
    bool passing = err->code == STATUS_NO_GATEWAY || status_http(err->code) == 503;
    if (passing && follower->lost_at == 0) {
        follower->lost_at = clock_now();
        if (!follower->quiet)
            note("The gateway does not answer; trying for %s", duration_text(api_timeout()));
    }
    if (!passing || caught || clock_now() - follower->lost_at > api_timeout()) {
        error_prefix(err, "lost sight of the transfer %s, which %s", follower->id,
                     caught ? "is not cancelled" : "may go on");
        quit(err);
    }
    clock_sleep(POLL_SECONDS);
}

static json_t *poll_transfer(struct follower *follower)
{
    struct error err;
    struct api_call call = {.path = transfer_path(follower->id), .held = POLL_SECONDS};
    if (caught && !follower->cancelling)
        call = (struct api_call){.method = "DELETE", .path = call.path};
    json_t *transfer = api_try(call, &err);
    if (!transfer) {
        bear_with(follower, &err);
        return NULL;
    }
    follower->lost_at = 0;
    follower->cancelling |= call.method != NULL;
    return transfer;
}

json_t *transfer_follow(json_t *transfer)
{
    struct follower follower = {
        .id = text_at(transfer, "id"), .quiet = option_given("quiet"), .line_gap = 1};
    if (is_under_way(transfer) && !follower.quiet)
        note("Transfer %s", follower.id);
    for (size_t mark = kept_mark(); !transfer || is_under_way(transfer);) {
        if (transfer)
            show_progress(&follower, transfer);
        kept_release(mark);
        transfer = poll_transfer(&follower);
    }
    return transfer;
}

enum exit_status transfer_report(const json_t *transfer)
{
    if (transfer_print_outcome(transfer))
        return EXIT_OK;
    return caught && state_is(transfer, "cancelled") ? EXIT_SIGNALLED + caught : EXIT_FAILED;
}

enum exit_status transfer_start(struct api_call call)
{
    bool detach = option_given("detach");
    if (caught)
        return EXIT_SIGNALLED + caught;
    if (!detach)
        cancel_on_signal();
    call.method = "POST";
    call.held = detach ? 0 : FIRST_WAIT;
    json_t *transfer = api_do(call);
    if (!detach)
        return transfer_report(transfer_follow(transfer));
    if (!shown_as_json(transfer))
        say("%s", text_at(transfer, "id"));
    return EXIT_OK;
}
