/* GET of a file: conditions, ranges, and the body. */
#include "api/routes/file_streams.h"
#include "base/file.h"
#include "base/log.h"
#include "server/peers/peers.h"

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
    /* Copies: the connection is gone if the server stops while the disk is waited for. */
    char *headers[CONDITION_COUNT];
    int fd;
    struct stat status;
    int64_t next, end; /* what is still to read */
    size_t sent;       /* of the front block */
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
    if (!range || (tag && !file_tag_matches(&download->status, tag)) ||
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

/* No block is handed on once the file has changed, so a client never gets a mixture. */
static void read_block(struct job *job)
{
    struct download *download = (struct download *)job;
    struct relay *relay = &download->relay;
    size_t size = (size_t)MIN(download->end - download->next, BLOCK_BYTES);
    ssize_t count = read_at(download->fd, relay->back.bytes, size, download->next);
    struct stat now;
    char tag[FILE_TAG_SIZE];
    file_tag(&download->status, tag);
    if (count < 0 || fstat(download->fd, &now))
        relay->failed = !fail_errno(&relay->err, "cannot read %.300s", download->address.path);
    else if ((size_t)count < size || !file_tag_matches(&now, tag))
        relay->failed =
            !fail(&relay->err, STATUS_SOURCE_CHANGED, "%.300s changed while it was read: try again",
                  download->address.path);
    relay->back.size = size;
    download->next += (int64_t)size;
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
        download->sent = 0;
        relay_run(relay, read_block);
    }
    size_t count = MIN(room, relay->front.size - download->sent);
    memcpy(buffer, relay->front.bytes + download->sent, count);
    download->sent += count;
    return (ssize_t)count;
}

/* The first block is read before the reply, so that most faults can still be put in words. */
static void send_bytes(struct download *download, unsigned status)
{
    struct relay *relay = &download->relay;
    struct request *request = relay->request;
    uint64_t size = (uint64_t)(download->end - download->next);
    if (!relay_prepare(relay, MIN(size, BLOCK_BYTES)))
        return;
    read_block(&relay->job);
    if (relay->failed) {
        reply_error(request, &relay->err);
        return;
    }
    /* A browser must never run a user's file in the dashboard's origin. */
    reply_header(request, "Content-Disposition", "attachment");
    if (size <= BLOCK_BYTES)
        reply_text(request, status, "application/octet-stream", relay->back.bytes, size);
    else
        reply_response(
            request, status, "application/octet-stream",
            MHD_create_response_from_callback(size, BLOCK_BYTES, send_block, download, NULL));
}

static void describe_file(struct request *request, const struct stat *status)
{
    char text[FILE_TAG_SIZE];
    struct tm parts;
    file_tag(status, text);
    reply_header(request, "ETag", text);
    reply_header(request, "Accept-Ranges", "bytes");
    if (gmtime_r(&status->st_mtime, &parts) &&
        strftime(text, sizeof text, "%a, %d %b %Y %T GMT", &parts))
        reply_header(request, "Last-Modified", text);
}

static void send_file(struct download *download)
{
    struct request *request = download->relay.request;
    const char *match = download->headers[IF_MATCH], *known = download->headers[IF_NONE_MATCH];
    unsigned status;
    describe_file(request, &download->status);
    if (match && !file_tag_matches(&download->status, match))
        reply_fail(request, STATUS_PRECONDITION, "the file does not have the ETag in If-Match");
    else if (known && file_tag_matches(&download->status, known))
        reply_empty(request, MHD_HTTP_NOT_MODIFIED);
    else if ((status = choose_range(download)))
        send_bytes(download, status);
}

static void open_download(struct job *job)
{
    struct download *download = (struct download *)job;
    struct request *request = download->relay.request;
    struct error err;
    download->fd = file_open(&download->address, &download->status, &err);
    if (download->fd < 0)
        reply_error(request, &err);
    else if (S_ISDIR(download->status.st_mode))
        files_list(peers_self(), &download->address, request_query(request, "cursor"),
                   download->limit, reply_callback(request));
    else
        send_file(download);
}

static void release_download(void *arg)
{
    struct download *download = arg;
    for (size_t i = 0; i < CONDITION_COUNT; i++)
        free(download->headers[i]);
    close_fd(&download->fd);
    relay_free(&download->relay);
}

void download_start(struct request *request, const struct file_address *address, int64_t limit)
{
    static const char *const names[] = {[RANGE] = "Range",
                                        [IF_RANGE] = "If-Range",
                                        [IF_MATCH] = "If-Match",
                                        [IF_NONE_MATCH] = "If-None-Match"};
    struct download *download = calloc(1, sizeof *download);
    bool ok = download;
    if (ok) {
        *download = (struct download){.relay = {.job.run = open_download, .request = request},
                                      .address = *address,
                                      .limit = limit,
                                      .fd = -1};
        request_attach(request, download, release_download);
    }
    for (size_t i = 0; ok && i < CONDITION_COUNT; i++) {
        const char *value = request_header(request, names[i]);
        ok = !value || (download->headers[i] = strdup(value));
    }
    if (ok)
        files_submit(&download->relay.job);
    else
        reply_fail(request, STATUS_NO_MEMORY, "out of memory");
}
