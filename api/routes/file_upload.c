/* PUT of a file. */
#include "api/routes/file_streams.h"
#include "server/files/store.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct incoming {
    struct relay relay;
    struct store_request wanted;
    struct store store;
    size_t block_size;
    atomic_int before_commit; /* the body, and each write that is under way */
};

static bool read_size(const struct request *request, int64_t *size, struct error *err)
{
    const char *length = request_header(request, "Content-Length");
    *size = -1;
    if (request_header(request, "Content-Range"))
        return fail(err, STATUS_INVALID, "a PUT stores a whole file: drop Content-Range");
    /* Otherwise a PUT whose sender forgot the file would empty the one that is there. */
    return request_header(request, "Transfer-Encoding") || (length && parse_int(length, size)) ||
           fail(err, STATUS_INVALID,
                "the request has no body: send the file, as curl -T FILE does, or Content-Length: "
                "0 for an empty one");
}

static bool read_mode(const struct request *request, int *mode, struct error *err)
{
    const char *text = request_query(request, "mode");
    long value = text ? strtol(text, NULL, 8) : -1;
    if (text && (!*text || text[strspn(text, "01234567")] || value > ACCESSPERMS))
        return fail(err, STATUS_INVALID, "'mode' must be octal, from 0 to 0777");
    *mode = (int)value;
    return true;
}

static bool read_conditions(const struct request *request, struct store_request *wanted,
                            struct error *err)
{
    const char *match = request_header(request, "If-Match");
    const char *none = request_header(request, "If-None-Match");
    if (none && *none != '*')
        return fail(err, STATUS_INVALID, "on a PUT, If-None-Match must be *");
    if (match && (!*match || strlen(match) >= sizeof wanted->if_match))
        return fail(err, STATUS_INVALID, "If-Match must hold an ETag, in at most %zu bytes",
                    sizeof wanted->if_match - 1);
    COPY_TEXT(wanted->if_match, match ? match : "");
    wanted->must_be_new = none;
    return true;
}

static bool read_request(const struct request *request, struct store_request *wanted,
                         struct error *err)
{
    const char *path = request_param(request, 1);
    if (!file_address_set(&wanted->address, request_param(request, 0), path, err))
        return false;
    if (!*wanted->address.path || path[strlen(path) - 1] == '/')
        return fail(err, STATUS_INVALID, "the URL must end with the file's name");
    return read_size(request, &wanted->size, err) && read_mode(request, &wanted->mode, err) &&
           read_conditions(request, wanted, err);
}

static void close_store(struct job *job)
{
    struct incoming *in = (struct incoming *)job;
    store_close(&in->store);
    in->relay.is_open = false;
}

static bool open_store(struct relay *relay, struct error *err)
{
    struct incoming *in = (struct incoming *)relay;
    relay->is_open = store_open(&in->store, &relay->job.root, &in->wanted, err);
    if (!relay->is_open)
        store_close(&in->store);
    return relay->is_open;
}

static bool write_block(struct relay *relay, struct error *err)
{
    struct incoming *in = (struct incoming *)relay;
    bool ok = store_write(&in->store, relay->back.bytes, relay->back.size, err);
    relay->back.size = 0;
    if (!ok) /* gives the space back while the rest of the body is read and dropped */
        close_store(&relay->job.job);
    return ok;
}

static bool commit(struct relay *relay, struct error *err)
{
    bool ok = write_block(relay, err) && store_commit(&((struct incoming *)relay)->store, err);
    close_store(&relay->job.job);
    return ok;
}

static void reply_stored(struct relay *relay)
{
    const struct store *store = &((struct incoming *)relay)->store;
    if (relay->failed) {
        reply_error(relay->request, &relay->err);
        return;
    }
    char tag[FILE_TAG_SIZE];
    file_tag(&store->status, tag);
    reply_header(relay->request, "ETag", tag);
    reply_json(relay->request, store->replaces ? MHD_HTTP_OK : MHD_HTTP_CREATED,
               file_describe(store->place.name, &store->status, NULL));
}

static void commit_if_last(struct relay *relay)
{
    if (--((struct incoming *)relay)->before_commit > 0)
        return;
    if (relay->failed)
        reply_error(relay->request, &relay->err);
    else
        relay_run(relay, commit, reply_stored);
}

/* Replies with the error itself if it fails. */
static bool start_upload(struct request *request)
{
    struct incoming *in = relay_new(request, sizeof *in, close_store);
    struct error err;
    if (!in)
        return false;
    if (!read_request(request, &in->wanted, &err) ||
        !request_actor(request, request_query(request, "user"), &in->wanted.address.actor, &err)) {
        reply_error(request, &err);
        return false;
    }
    in->relay.export = in->wanted.address.export;
    in->relay.job.actor = in->wanted.address.actor;
    in->relay.job.writes = true;
    in->before_commit = 1;
    in->block_size = in->wanted.size > 0 ? (size_t)MIN(in->wanted.size, BLOCK_BYTES) : BLOCK_BYTES;
    if (!relay_prepare(&in->relay, in->block_size))
        return false;
    relay_run(&in->relay, open_store, NULL);
    return true;
}

enum disk_state {
    DISK_READY,
    DISK_WAITED_FOR,
    DISK_REFUSED
};

/* Pauses while the export's thread works, and replies if it has failed. */
static enum disk_state await_disk(struct relay *relay)
{
    if (relay->busy) {
        if (request_pause(relay->request))
            return DISK_WAITED_FOR;
        reply_fail(relay->request, STATUS_STOPPING, "the gateway is stopping");
        return DISK_REFUSED;
    }
    if (relay->failed)
        reply_error(relay->request, &relay->err);
    return relay->failed ? DISK_REFUSED : DISK_READY;
}

static bool begin_upload(struct request *request)
{
    if (!request_state(request) && !start_upload(request))
        return true;
    return await_disk(request_state(request)) != DISK_WAITED_FOR;
}

static size_t take_bytes(struct request *request, const char *data, size_t size)
{
    struct incoming *in = request_state(request);
    struct block *front = &in->relay.front;
    size_t taken = 0;
    while (taken < size) {
        if (front->size == in->block_size) {
            enum disk_state state = await_disk(&in->relay);
            if (state != DISK_READY)
                return state == DISK_REFUSED ? size : taken;
            in->before_commit++;
            relay_run(&in->relay, write_block, commit_if_last);
        }
        size_t count = MIN(size - taken, in->block_size - front->size);
        memcpy(front->bytes + front->size, data + taken, count);
        front->size += count;
        taken += count;
    }
    return taken;
}

void upload_finish(struct request *request)
{
    commit_if_last(request_state(request));
}

const struct upload file_upload = {.begin = begin_upload, .take = take_bytes};
