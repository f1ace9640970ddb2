/* Requests with libcurl, and looking into their replies. */
#include "base/file.h"
#include "tests/harness/internal.h"

#include <curl/curl.h>
#include <fcntl.h>

char *header_of(struct response response, const char *name)
{
    const char *line = strcasestr(response.headers, format("\n%s: ", name));
    const char *value = line ? line + strlen(name) + 3 : "";
    return format("%.*s", (int)strcspn(value, "\r\n"), value);
}

static void release_json(void *json)
{
    json_decref(json);
}

/* Appends the reply to the file that tests/spec/check.mjs reads. */
static void record(const struct call *call, struct response response)
{
    const char *path = getenv("TEST_REPLIES");
    if (!path || !response.status || response.size > 1 << 20)
        return;
    json_t *entry = json_pack("{ss so si ss sO?}", "method", call->method, "path",
                              json_bytes(call->path), "status", (int)response.status, "type",
                              header_of(response, "Content-Type"), "body", response.json);
    char *line = format("%s\n", dump(entry));
    json_decref(entry);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    assert_true(write_all(fd, line, strlen(line)));
    close(fd);
}

static struct curl_slist *make_headers(const struct gateway *gateway, const struct call *call)
{
    const char *token = call->token ? call->token : gateway->token;
    struct curl_slist *headers = NULL;
    if (*token)
        headers = curl_slist_append(headers, format("Authorization: Bearer %s", token));
    for (size_t i = 0; i < COUNT_OF(call->headers) && call->headers[i]; i++)
        headers = curl_slist_append(headers, call->headers[i]);
    return headers;
}

struct response http(const struct gateway *gateway, struct call call)
{
    struct response response = {0};
    size_t header_size;
    FILE *body = open_memstream(&response.body, &response.size);
    FILE *head = open_memstream(&response.headers, &header_size);
    struct curl_slist *headers = make_headers(gateway, &call);
    call.method = call.method ? call.method : "GET";

    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, format("%s%s", gateway->url, call.path));
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call.method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)!strcmp(call.method, "HEAD"));
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 150L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, head);
    if (call.body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call.body);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE,
                         (long)(call.size ? call.size : strlen(call.body)));
    }
    if (call.prepare)
        call.prepare(curl);
    CURLcode code = curl_easy_perform(curl);
    if (code == CURLE_OK)
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    else
        fputs(curl_easy_strerror(code), body);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    fclose(body);
    fclose(head);
    keep(response.body);
    keep(response.headers);

    if (strstr(header_of(response, "Content-Type"), "json"))
        response.json = json_loadb(response.body, response.size, JSON_REJECT_DUPLICATES, NULL);
    test_defer(release_json, response.json);
    if (!gateway->program || !strcmp(gateway->program, PSMGATE)) /* not another build */
        record(&call, response);
    return response;
}

struct response get(const struct gateway *gateway, const char *path_format, ...)
{
    FORMAT_ARGS(path, path_format);
    return http(gateway, (struct call){.path = path});
}

struct response send_json(const struct gateway *gateway, const char *method, const char *path,
                          const char *body_format, ...)
{
    FORMAT_ARGS(body, body_format);
    for (char *quote = body; (quote = strchr(quote, '\''));)
        *quote = '"';
    return http(gateway, (struct call){.method = method,
                                       .path = path,
                                       .body = body,
                                       .headers = {"Content-Type: application/json"}});
}

json_t *check_status(struct response response, long status, const char *file, int line)
{
    if (response.status != status)
        test_fail(file, line, "expected HTTP %ld, got %ld: %.2000s", status, response.status,
                  response.body);
    return response.json;
}

json_t *check_problem(struct response response, long status, const char *code, const char *part,
                      const char *file, int line)
{
    json_t *problem = check_status(response, status, file, line);
    if (strcmp(text_at(problem, "code"), code))
        test_fail(file, line, "expected the code %s in %s", code, response.body);
    check_contains(text_at(problem, "detail"), part, true, file, line);
    return problem;
}

char *dump(const json_t *json)
{
    return json ? keep(json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY)) : format("(absent)");
}

json_t *at(const json_t *json, const char *path)
{
    for (char *rest = format("%s", path), *step; *path && (step = strsep(&rest, "."));)
        json = json_is_array(json) ? json_array_get(json, strtoul(step, NULL, 10))
                                   : json_object_get(json, step);
    return (json_t *)json;
}

static json_t *typed(const json_t *json, const char *path, bool right, const char *type)
{
    if (!right)
        FAIL("%s is not %s in %.2000s", path, type, dump(json));
    return at(json, path);
}

const char *text_of(const json_t *json, const char *path)
{
    return json_string_value(typed(json, path, json_is_string(at(json, path)), "a string"));
}

int64_t int_of(const json_t *json, const char *path)
{
    return json_integer_value(typed(json, path, json_is_integer(at(json, path)), "an integer"));
}

double number_of(const json_t *json, const char *path)
{
    return json_number_value(typed(json, path, json_is_number(at(json, path)), "a number"));
}

size_t count_of(const json_t *json, const char *path)
{
    return json_array_size(typed(json, path, json_is_array(at(json, path)), "an array"));
}

json_t *find_by(const json_t *array, const char *key, const char *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!strcmp(text_at(json_array_get(array, i), key), value))
            return json_array_get(array, i);
    return NULL;
}

const char *follow_events(const struct gateway *gateway, const char *last_event_id)
{
    const char *path = format("%s/events-%d", gateway->dir, test_port());
    background(path, "curl -sN --noproxy '*' -H 'Authorization: Bearer %s' %s %s/v1/events",
               gateway->token, last_event_id ? format("-H 'Last-Event-ID: %s'", last_event_id) : "",
               gateway->url);
    WAIT_FOR(strstr(read_text(path), ": alive"));
    return path;
}
