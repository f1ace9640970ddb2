#include "server/peers/client.h"

#include "base/clock.h"
#include "server/peers/directory.h"
#include "server/peers/signing.h"
#include "server/peers/trust.h"

#include <curl/curl.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <utlist.h>

enum {
    MOST_REPLY_BYTES = 32 << 20,
    CONNECTIONS_PER_PEER = 160,
    IDLE_CONNECTIONS = 256
};

#define LONGEST_TURN_SECONDS 0.1

struct call {
    struct call *prev, *next;
    char node[NAME_SIZE], method[NAME_SIZE];
    char *body;
    double timeout;
    double deadline; /* a value of `waited` */
    struct callback callback;
    int tries;
    struct cluster_keys keys;
    size_t key_index;
    struct contact contact;
    char signature[SIGNATURE_SIZE];
    CURL *easy;
    struct curl_slist *headers;
    char *reply;
    size_t reply_size;
    char reply_instance[NAME_SIZE], reply_signature[SIGNATURE_SIZE];
    char curl_error[CURL_ERROR_SIZE];
};

static pthread_t thread;
static CURLM *multi;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct call *inbox;
static bool running;
static struct call *active; /* the thread's own, like the next */
/*
 * The clock of the timeouts. A turn of the thread adds LONGEST_TURN_SECONDS at most: if it took
 * longer, this node was short of cores, and its peers are not to blame.
 */
static double waited;

static size_t collect(char *data, size_t one, size_t size, void *arg)
{
    struct call *call = arg;
    (void)one;
    size_t total = call->reply_size + size;
    char *grown = total <= MOST_REPLY_BYTES ? realloc(call->reply, total + 1) : NULL;
    if (!grown)
        return 0;
    memcpy(grown + call->reply_size, data, size);
    call->reply = grown;
    call->reply_size = total;
    return size;
}

static void keep_header(const char *line, const char *name, char *value, size_t size)
{
    size_t length = strlen(name);
    if (!strncasecmp(line, name, length) && line[length] == ':')
        snprintf(value, size, "%s", line + length + 1 + strspn(line + length + 1, " \t"));
}

static size_t collect_header(char *data, size_t one, size_t size, void *arg)
{
    struct call *call = arg;
    char line[2 * CALL_HEADER_SIZE];
    (void)one;
    snprintf(line, sizeof line, "%.*s", (int)size, data);
    const char *text = text_trim(line);
    keep_header(text, CALL_HEADER, call->reply_instance, sizeof call->reply_instance);
    keep_header(text, SIGNATURE_HEADER, call->reply_signature, sizeof call->reply_signature);
    return size;
}

static void add_header(struct call *call, const char *name, const char *value)
{
    char line[2 * CALL_HEADER_SIZE];
    snprintf(line, sizeof line, "%s: %s", name, value);
    struct curl_slist *longer = curl_slist_append(call->headers, line);
    call->headers = longer ? longer : call->headers;
}

static void sign(struct call *call)
{
    struct call_header header = {.protocol = PROTOCOL_VERSION,
                                 .from_instance = signing_instance(),
                                 .to_instance = call->contact.instance,
                                 .sequence = call->contact.sequence};
    char text[CALL_HEADER_SIZE];
    COPY_TEXT(header.from, peers_self());
    COPY_TEXT(header.to, call->node);
    call_header_format(&header, text);
    sign_call(
        call->keys.key[call->key_index],
        &(struct signed_call){
            .method = call->method, .header = text, .body = call->body, .size = strlen(call->body)},
        call->signature);
    add_header(call, CALL_HEADER, text);
    add_header(call, SIGNATURE_HEADER, call->signature);
    add_header(call, "Content-Type", "application/json");
    add_header(call, "Expect", "");
}

static bool send_call(struct call *call, struct error *err)
{
    if (!directory_contact(call->node, &call->contact, err))
        return false;
    CURL *easy = call->easy = curl_easy_init();
    if (!easy)
        return fail_memory(err);
    char url[URL_SIZE + 2 * NAME_SIZE];
    snprintf(url, sizeof url, "%s/v1/cluster/calls/%s", call->contact.url, call->method);
    sign(call);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, call->body);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, collect_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, call->curl_error);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, call);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* else a dead resolver holds up every call */
#endif
    trust_apply(easy);
    call->tries++;
    return curl_multi_add_handle(multi, easy) == CURLM_OK || fail_memory(err);
}

static void end_try(struct call *call)
{
    if (call->easy)
        curl_multi_remove_handle(multi, call->easy);
    curl_easy_cleanup(call->easy);
    curl_slist_free_all(call->headers);
    free(call->reply);
    call->easy = NULL;
    call->headers = NULL;
    call->reply = NULL;
    call->reply_size = 0;
    *call->reply_instance = *call->reply_signature = '\0';
}

static void finish(struct call *call, json_t *result, const struct error *err)
{
    DL_DELETE(active, call); /* NOLINT(clang-analyzer-core.NullDereference): it is in the list */
    end_try(call);
    if (result)
        callback_ok(call->callback, result);
    else
        callback_error(call->callback, err);
    free(call->body);
    free(call);
}

/* Whether a gateway with our key answered this very call. */
static bool verify(const struct call *call, CURLcode code, long status, struct error *err)
{
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return fail(err, STATUS_MISMATCH,
                    "%s does not trust the certificate of %s at %s: check tls_ca_file, and the "
                    "names in that certificate (%s)",
                    peers_self(), call->node, call->contact.url, call->curl_error);
    if (code != CURLE_OK)
        return fail(err, STATUS_PEER_UNREACHABLE, "%s cannot reach %s at %s: %s", peers_self(),
                    call->node, call->contact.url,
                    *call->curl_error ? call->curl_error : curl_easy_strerror(code));
    const char *instance = call->reply_instance, *signature = call->reply_signature;
    if (reply_is_signed(call->keys.key[call->key_index], call->signature, (unsigned)status,
                        instance, call->reply, call->reply_size, signature)) {
        directory_saw_instance(call->node, strtoull(instance, NULL, 10));
        return true;
    }
    if (status == 401 || *signature)
        return fail(err, STATUS_KEY_MISMATCH,
                    "%s and %s have different cluster keys: give both the same cluster_key_file",
                    peers_self(), call->node);
    return fail(err, STATUS_PEER_UNREACHABLE,
                "%s at %s answered HTTP %ld without a signature: it is stopping, overloaded or "
                "not a gateway",
                call->node, call->contact.url, status);
}

static void complete(struct call *call, CURLcode code)
{
    struct error err;
    long status = 0;
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
    bool verified = verify(call, code, status, &err);
    json_t *reply = verified ? json_loadb(call->reply, call->reply_size, 0, NULL) : NULL;
    if (verified && !reply)
        fail(&err, STATUS_BAD_REPLY, "the reply of %s is not JSON", call->node);
    if (reply && status != 200) {
        error_from_json(&err, reply);
        json_decref(reply);
        reply = NULL;
    }
    bool other_key = !verified && status == 401 && !call->key_index && *call->keys.key[1];
    if (other_key || (!reply && err.code == STATUS_STALE_INSTANCE && call->tries < 4)) {
        call->key_index += other_key;
        end_try(call);
        if (!send_call(call, &err))
            finish(call, NULL, &err);
        return;
    }
    /* libcurl repeats a call whose connection broke, and the peer may have seen the first. */
    if (!reply && (err.code == STATUS_STOPPING || err.code == STATUS_REPLAYED)) {
        error_prefix(&err, "%s", call->node);
        verified = false;
        err.code = STATUS_PEER_UNREACHABLE;
    }
    directory_report(call->node, verified ? NULL : &err);
    finish(call, reply, &err);
}

static bool take_inbox(void)
{
    pthread_mutex_lock(&lock);
    struct call *calls = inbox, *call, *after;
    inbox = NULL;
    bool still_running = running;
    pthread_mutex_unlock(&lock);
    DL_FOREACH_SAFE(calls, call, after) {
        struct error err;
        DL_APPEND(active, call);
        call->deadline = waited + call->timeout;
        if (!send_call(call, &err))
            finish(call, NULL, &err);
    }
    return still_running;
}

/* Fails the calls whose time is up. Returns how long the thread may sleep. */
static double end_overdue(void)
{
    double pause = active ? LONGEST_TURN_SECONDS : 60;
    struct call *call, *after;
    DL_FOREACH_SAFE(active, call, after) {
        if (call->deadline > waited) {
            pause = fmin(pause, call->deadline - waited);
            continue;
        }
        long sent = 0;
        curl_easy_getinfo(call->easy, CURLINFO_REQUEST_SIZE, &sent);
        snprintf(call->curl_error, sizeof call->curl_error, "timed out after %.3g s with no %s",
                 call->timeout, sent ? "answer" : "connection");
        complete(call, CURLE_OPERATION_TIMEDOUT);
    }
    return pause;
}

static void *run(void *arg)
{
    pthread_setname_np(pthread_self(), "peers");
    for (double turned_at = clock_now(); take_inbox();) {
        int count;
        curl_multi_perform(multi, &count);
        for (CURLMsg *message; (message = curl_multi_info_read(multi, &count));) {
            char *ended;
            curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &ended);
            complete((struct call *)ended, message->data.result);
        }
        curl_multi_poll(multi, NULL, 0, (int)ceil(1e3 * end_overdue()), NULL);
        double now = clock_now();
        waited += fmin(now - turned_at, LONGEST_TURN_SECONDS);
        turned_at = now;
    }
    struct call *call, *after;
    DL_FOREACH_SAFE(active, call, after) {
        finish(call, NULL, &(struct error){STATUS_STOPPING, "the gateway is stopping"});
    }
    return arg;
}

void client_call(const char *node, const char *method, const json_t *args, double timeout,
                 struct callback callback)
{
    struct call *call = calloc(1, sizeof *call);
    char *body = json_dumps(args, JSON_COMPACT);
    bool sent = false;
    if (call && body) {
        *call = (struct call){.body = body, .timeout = timeout, .callback = callback};
        COPY_TEXT(call->node, node);
        COPY_TEXT(call->method, method);
        signing_keys(&call->keys);
        pthread_mutex_lock(&lock);
        sent = running;
        if (sent) {
            DL_APPEND(inbox, call);
            curl_multi_wakeup(multi);
        }
        pthread_mutex_unlock(&lock);
    }
    if (sent)
        return;
    callback_fail(callback, call && body ? STATUS_STOPPING : STATUS_NO_MEMORY, "cannot call %s now",
                  node);
    free(call);
    free(body);
}

bool client_start(struct error *err)
{
    multi = curl_multi_init();
    if (!multi)
        return fail_memory(err);
    curl_multi_setopt(multi, CURLMOPT_MAX_HOST_CONNECTIONS, (long)CONNECTIONS_PER_PEER);
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS);
    pthread_mutex_lock(&lock);
    errno = pthread_create(&thread, NULL, run, NULL);
    bool ok = running = !errno || fail_errno(err, "cannot start the peers thread");
    pthread_mutex_unlock(&lock);
    return ok;
}

void client_stop(void)
{
    pthread_mutex_lock(&lock);
    bool was_running = running;
    running = false;
    pthread_mutex_unlock(&lock);
    if (was_running) {
        curl_multi_wakeup(multi);
        pthread_join(thread, NULL);
    }
    curl_multi_cleanup(multi);
    multi = NULL;
}
