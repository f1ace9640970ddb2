/* GET of a file: conditions, ranges, and the body. */
#include "api/routes/file_streams.h"
#include "base/file.h"
#include "base/log.h"
#include "server/peers/peers.h"
#include "storage/times.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <time.h>

enum condition {
    RANGE,
    IF_RANGE,
    IF_MATCH,
    IF_NONE_MATCH,
    CONDITION_COUNT
};

struct download {
    struct relay relay;
    struct file_address address;
    int64_t limit;
    /* In `text`: the connection is gone if the server stops while the disk is waited for. */
    const char *headers[CONDITION_COUNT];
    int fd;
    struct stat status;
    bool unsized;            /* its size reads 0, yet it has content, as in /proc */
    char tag[FILE_TAG_SIZE]; /* "" if a write might not change it */
    unsigned reply_status;
    int64_t next, end; /* what is still to read */
    size_t sent;       /* of the front block */
    char text[];
};

/* A number too large to hold is as good as the largest. */
static bool take_offset(const char **at, int64_t *offset)
{
    char *end;
    if (!isdigit((unsigned char)**at))
        return false;
    *offset = strtoll(*at, &end, 10);
    *at = end;
    return true;
}

/* Whether the header is one range of bytes; RFC 9110 lets a server ignore any other. */
static bool parse_range(const char *at, int64_t size, int64_t *first, int64_t *end)
{
    int64_t from = 0, to = INT64_MAX;
    if (strncasecmp(at, "bytes=", 6))
        return false;
    at += 6 + strspn(at + 6, " \t");
    bool has_from = take_offset(&at, &from);
    if (*at++ != '-')
        return false;
    bool has_to = take_offset(&at, &to);
    if (at[strspn(at, " \t")] || (!has_from && !has_to) || to < from)
        return false;
    *first = has_from ? from : size - MIN(to, size);
    *end = has_from && to < size ? to + 1 : size;
    return true;
}

/* Picks the bytes to send, and returns the status; 0 after it has replied with an error. */
static unsigned choose_range(struct download *download)
{
    struct request *request = download->relay.request;
    const char *range = download->headers[RANGE], *tag = download->headers[IF_RANGE];
    int64_t size = download->end = download->status.st_size;
    char header[80];
    if (download->unsized)
        download->end = INT64_MAX;
    if (!range || download->unsized || (tag && !file_tag_matches(download->tag, tag)) ||
        !parse_range(range, size, &download->next, &download->end))
        return MHD_HTTP_OK;
    if (download->next >= size) {
        snprintf(header, sizeof header, "bytes */%" PRId64, size);
        reply_header(request, "Content-Range", header);
        reply_fail(request, STATUS_BAD_RANGE, "the file has %" PRId64 " bytes", size);
        return 0;
    }
    snprintf(header, sizeof header, "bytes %" PRId64 "-%" PRId64 "/%" PRId64, download->next,
             download->end - 1, size);
    reply_header(request, "Content-Range", header);
    return MHD_HTTP_PARTIAL_CONTENT;
}

static bool fail_changed(const struct download *download, struct error *err)
{
    return fail(err, STATUS_SOURCE_CHANGED, "%.300s changed while it was read: try again",
                download->address.path);
}

/* No block is handed on once the file has changed, so a client never gets a mixture. */
static bool read_block(struct relay *relay, struct error *err)
{
    struct download *download = (struct download *)relay;
    size_t size = (size_t)MIN(download->end - download->next, BLOCK_BYTES);
    ssize_t count = read_at(download->fd, relay->back.bytes, size, download->next);
    struct stat now;
    if (count < 0 || !stat_fresh(download->fd, "", &now))
        return fail_errno(err, "cannot read %.300s", download->address.path);
    char before[FILE_TAG_SIZE], after[FILE_TAG_SIZE];
    file_tag(&download->status, before);
    file_tag(&now, after);
    if (strcmp(before, after) || ((size_t)count < size && !download->unsized))
        return fail_changed(download, err);
    relay->back.size = (size_t)count;
    download->next += count;
    if ((size_t)count < size)
        download->end = download->next;
    return true;
}

static ssize_t send_block(void *arg, uint64_t position, char *buffer, size_t room)
{
    struct download *download = arg;
    struct relay *relay = &download->relay;
    (void)position;
    if (download->sent == relay->front.size) {
        if (relay->busy)
            return request_pause(relay->request) ? 0 : MHD_CONTENT_READER_END_WITH_ERROR;
        if (relay->failed) {
            log_info("api", "a download is cut off: %s", relay->err.detail);
            return MHD_CONTENT_READER_END_WITH_ERROR;
        }
        if (!relay->back.size)
            return MHD_CONTENT_READER_END_OF_STREAM;
        download->sent = 0;
        relay_run(relay, read_block, NULL);
    }
    size_t count = MIN(room, relay->front.size - download->sent);
    memcpy(buffer, relay->front.bytes + download->sent, count);
    download->sent += count;
    return (ssize_t)count;
}

/* The first block is read before the reply, so that most faults can still be put in words. */
static void send_bytes(struct relay *relay)
{
    struct download *download = (struct download *)relay;
    struct request *request = relay->request;
    if (relay->failed) {
        reply_error(request, &relay->err);
        return;
    }
    uint64_t size = (uint64_t)(download->end - download->next) + relay->back.size;
    /* A browser must never run a user's file in the dashboard's origin. */
    reply_header(request, "Content-Disposition", "attachment");
    if (download->next == download->end)
        reply_text(request, download->reply_status, "application/octet-stream", relay->back.bytes,
                   size);
    else
        reply_response(
            request, download->reply_status, "application/octet-stream",
            MHD_create_response_from_callback(download->unsized ? MHD_SIZE_UNKNOWN : size,
                                              BLOCK_BYTES, send_block, download, NULL));
}

static void describe_file(struct request *request, const struct download *download)
{
    char text[64];
    struct tm parts;
    if (*download->tag)
        reply_header(request, "ETag", download->tag);
    reply_header(request, "Accept-Ranges", download->unsized ? "none" : "bytes");
    if (gmtime_r(&download->status.st_mtime, &parts) &&
        strftime(text, sizeof text, "%a, %d %b %Y %T GMT", &parts))
        reply_header(request, "Last-Modified", text);
}

static void send_file(struct download *download)
{
    struct relay *relay = &download->relay;
    struct request *request = relay->request;
    const char *match = download->headers[IF_MATCH], *known = download->headers[IF_NONE_MATCH];
    describe_file(request, download);
    if (match && !file_tag_matches(download->tag, match))
        reply_fail(request, STATUS_PRECONDITION, "the file does not have the ETag in If-Match");
    else if (known && file_tag_matches(download->tag, known))
        reply_empty(request, MHD_HTTP_NOT_MODIFIED);
    else if ((download->reply_status = choose_range(download)) &&
             relay_prepare(relay, (size_t)MIN(download->end - download->next, BLOCK_BYTES)))
        relay_run(relay, read_block, send_bytes);
}

/* A file that never rests, such as a log, can still be read by ranges. */
static bool examine_file(struct download *download, struct error *err)
{
    char byte;
    ssize_t count = download->status.st_size ? 0 : read_at(download->fd, &byte, 1, 0);
    bool settled = false;
    if (count < 0 || !(count ? stat_fresh(download->fd, "", &download->status)
                             : file_settle(download->fd, &download->status, &settled)))
        return fail_errno(err, "cannot read %.300s", download->address.path);
    download->unsized = count && !download->status.st_size;
    if (settled)
        file_tag(&download->status, download->tag);
    return settled || download->unsized || download->headers[RANGE] || fail_changed(download, err);
}

static bool open_download(struct relay *relay, struct error *err)
{
    struct download *download = (struct download *)relay;
    download->fd = file_open(&relay->job.root, download->address.path, &download->status, err);
    relay->is_open = download->fd >= 0;
    return relay->is_open && (S_ISDIR(download->status.st_mode) || examine_file(download, err));
}

static void opened(struct relay *relay)
{
    struct download *download = (struct download *)relay;
    struct request *request = relay->request;
    if (relay->failed)
        reply_error(request, &relay->err);
    else if (S_ISDIR(download->status.st_mode))
        files_list(peers_self(), &download->address, request_query(request, "cursor"),
                   download->limit, reply_callback(request));
    else
        send_file(download);
}

static void close_download(struct job *job)
{
    close_fd(&((struct download *)job)->fd);
}

void download_start(struct request *request, const struct file_address *address, int64_t limit)
{
    static const char *const names[] = {[RANGE] = "Range",
                                        [IF_RANGE] = "If-Range",
                                        [IF_MATCH] = "If-Match",
                                        [IF_NONE_MATCH] = "If-None-Match"};
    const char *values[CONDITION_COUNT];
    size_t room = 0;
    for (size_t i = 0; i < CONDITION_COUNT; i++) {
        values[i] = request_header(request, names[i]);
        room += values[i] ? strlen(values[i]) + 1 : 0;
    }
    struct download *download = relay_new(request, sizeof *download + room, close_download);
    if (!download)
        return;
    char *text = download->text;
    for (size_t i = 0; i < CONDITION_COUNT; i++) {
        if (!values[i])
            continue;
        download->headers[i] = text;
        text = stpcpy(text, values[i]) + 1;
    }
    download->address = *address;
    download->limit = limit;
    download->relay.job.actor = address->actor;
    download->relay.export = download->address.export;
    relay_run(&download->relay, open_download, opened);
}
