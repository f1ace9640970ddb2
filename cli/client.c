#include "cli/client.h"

#include "cli/gateway.h"
#include "cli/output.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_TIMEOUT = 60,
    CONNECT_TIMEOUT = 10,
    MOST_REPLY_BYTES = 256 << 20
};

static struct gateway gateway;
static CURL *curl;
static char curl_error[CURL_ERROR_SIZE];

struct reply {
    long status;
    char *text;
    size_t size;
};

static size_t collect(char *data, size_t size, size_t count, void *stream)
{
    return ftell(stream) > MOST_REPLY_BYTES ? 0 : fwrite(data, size, count, stream);
}

static void disconnect(void)
{
    curl_easy_cleanup(curl);
    curl_global_cleanup();
}

void api_connect(void)
{
    if (curl)
        return;
    gateway = gateway_find();
    curl = curl_easy_init();
    if (!curl)
        quit_with(STATUS_INTERNAL, "cannot start libcurl");
    atexit(disconnect);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, curl_error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "psmgate/" PSMGATE_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* a site's web proxy must not see the token */
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, gateway.socket);
    if (gateway.ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, gateway.ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
}

bool api_is_on_this_host(void)
{
    char *own = NULL, *far = NULL;
    curl_easy_getinfo(curl, CURLINFO_LOCAL_IP, &own);
    curl_easy_getinfo(curl, CURLINFO_PRIMARY_IP, &far);
    return gateway.socket || (own && far && (!strcmp(own, far) || text_starts(far, "127.")));
}

double api_timeout(void)
{
    return option_seconds("timeout", DEFAULT_TIMEOUT);
}

const char *url_part(const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    const char *copy = text_printf("%s", escaped ? escaped : "");
    curl_free(escaped);
    return copy;
}

const char *with_query(const char *path, const char *name, const char *value)
{
    if (!value)
        return path;
    return text_printf("%s%c%s=%s", path, strchr(path, '?') ? '&' : '?', name, url_part(value));
}

static const char *url_of(const struct api_call *call)
{
    const char *path = call->path;
    if (call->node)
        path = with_query(text_printf("/v1/cluster/nodes/%s", url_part(call->node)), "route", path);
    if (call->held > 0)
        path = with_query(path, "wait", text_printf("%g", call->held));
    return text_printf("%s%s", gateway.socket ? "http://localhost" : gateway.url, path);
}

static struct curl_slist *headers_of(const struct api_call *call)
{
    const char *lines[] = {
        "Accept: application/json", call->body ? "Content-Type: application/json" : "Content-Type:",
        gateway.token ? text_printf("Authorization: Bearer %s", gateway.token) : NULL,
        call->header};
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (lines[i])
            headers = curl_slist_append(headers, lines[i]);
    return headers;
}

static CURLcode exchange(const struct api_call *call, struct reply *reply)
{
    double timeout = call->timeout > 0 ? option_seconds("timeout", call->timeout) : api_timeout();
    FILE *stream = open_memstream(&reply->text, &reply->size);
    if (!stream)
        return CURLE_OUT_OF_MEMORY;
    struct curl_slist *headers = headers_of(call);
    char *body = call->body ? json_dumps(call->body, JSON_COMPACT) : NULL;
    if (call->method)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body ? body : "");
    else
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(curl, CURLOPT_URL, url_of(call));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, stream);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(1000 * (call->held + timeout)) + 1);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    fclose(stream);
    curl_slist_free_all(headers);
    free(body);
    return code;
}

static void explain_silence(CURLcode code, struct error *err)
{
    const char *remedy = code == CURLE_PEER_FAILED_VERIFICATION ? "; --ca-file names whom to trust"
                         : code == CURLE_COULDNT_CONNECT ? "; start it with psmgate serve, or set "
                                                           "PSMGATE_URL"
                                                         : "";
    error_set(err, code == CURLE_URL_MALFORMAT ? STATUS_INVALID : STATUS_NO_GATEWAY,
              "no answer from the gateway at %s (from %s): %s%s", gateway.url, gateway.origin,
              *curl_error && code != CURLE_COULDNT_CONNECT ? curl_error : curl_easy_strerror(code),
              remedy);
}

static void explain_refusal(long status, const json_t *problem, struct error *err)
{
    if (!*text_at(problem, "code"))
        error_set(err, STATUS_NO_GATEWAY, "%s answers HTTP %ld, but not as a psmgate gateway does",
                  gateway.url, status);
    else if (status == 401 && !strstr(text_at(problem, "detail"), "personal token"))
        error_set(err, STATUS_UNAUTHORIZED, "%s %s: %s", gateway.url,
                  gateway.token ? "refuses the token" : "needs a token", gateway.token_hint);
    else
        error_from_json(err, problem);
}

json_t *api_try(struct api_call call, struct error *err)
{
    struct reply reply = {0};
    api_connect();
    CURLcode code = exchange(&call, &reply);
    json_t *json =
        reply.status == 204 ? json_object() : json_loadb(reply.text, reply.size, 0, NULL);
    free(reply.text);
    if (json)
        kept(json);
    if (code != CURLE_OK)
        explain_silence(code, err);
    else if (reply.status / 100 != 2 || !json_is_object(json))
        explain_refusal(reply.status, json, err);
    else
        return json;
    return NULL;
}

json_t *api_do(struct api_call call)
{
    struct error err;
    json_t *reply = api_try(call, &err);
    if (!reply)
        quit(&err);
    return reply;
}

json_t *api_list(struct api_call call, const char *plural, size_t most)
{
    const char *path = call.path;
    json_t *first = api_do(call), *items = json_object_get(first, plural);
    for (const json_t *page = first;
         *text_at(page, "next_cursor") && json_array_size(items) < most;) {
        call.path = with_query(path, "cursor", text_at(page, "next_cursor"));
        page = api_do(call);
        json_array_extend(items, json_object_get(page, plural));
    }
    while (json_array_size(items) > most)
        json_array_remove(items, json_array_size(items) - 1);
    json_object_del(first, "next_cursor");
    return first;
}

bool shown_as_json(const json_t *reply)
{
    if (option_given("json"))
        print_json(reply);
    return option_given("json");
}
