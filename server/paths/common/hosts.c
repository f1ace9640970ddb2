#include "server/paths/common/hosts.h"

#include "base/fields.h"
#include "base/log.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    LARGEST_FILE = 32 << 20,
    MOST_WORDS = 4,
    MOST_OWN_ADDRESSES = 256,
    GUID_KEY_SIZE = 17,
};

struct file {
    const char *setting;
    bool (*add_line)(json_t *content, char *const *words, size_t count, struct error *err);
    const char *path;
    struct stat read_as;
    /* {"gids": {address: GID}, "addresses": {GUID: [address]}, "own": [{...}]} */
    json_t *content;
};

void address_normalise(const char *text, char address[ADDRESS_SIZE])
{
    struct in6_addr ip;
    if (strchr(text, ':') && inet_pton(AF_INET6, text, &ip) == 1) {
        inet_ntop(AF_INET6, &ip, address, ADDRESS_SIZE);
        return;
    }
    size_t length = strnlen(text, ADDRESS_SIZE - 1);
    for (size_t i = 0; i < length; i++)
        address[i] = (char)tolower((unsigned char)text[i]);
    address[length] = '\0';
}

static const char *guid_key(uint64_t guid, char key[GUID_KEY_SIZE])
{
    snprintf(key, GUID_KEY_SIZE, "%" PRIx64, guid);
    return key;
}

static bool read_address(const char *word, char address[ADDRESS_SIZE], struct error *err)
{
    if (strlen(word) >= ADDRESS_SIZE - 1)
        return fail(err, STATUS_INVALID, "an address has at most %d bytes", ADDRESS_SIZE - 2);
    for (const char *at = word; *at; at++)
        if (!isgraph((unsigned char)*at))
            return fail(err, STATUS_INVALID, "an address must be plain ASCII text");
    address_normalise(word, address);
    return true;
}

static bool add_host(json_t *content, char *const *words, size_t count, struct error *err)
{
    char address[ADDRESS_SIZE], key[GUID_KEY_SIZE], text[GID_TEXT_SIZE];
    struct gid gid;
    if (count != 2 || !gid_parse(words[1], &gid) || !gid.guid)
        return fail(err, STATUS_INVALID,
                    "expected a name or IP address and a GID, such as 'n01 fe80::11:7501:0:21'");
    if (!read_address(words[0], address, err))
        return false;
    json_t *gids = json_object_get(content, "gids"), *lists = json_object_get(content, "addresses");
    gid_format(gid, text);
    const char *earlier = text_at(gids, address);
    if (*earlier)
        return !strcmp(earlier, text) ||
               fail(err, STATUS_INVALID, "%s already has the GID %s", address, earlier);
    if (!json_object_get(lists, guid_key(gid.guid, key)))
        json_object_set_new(lists, key, json_array());
    return (!json_object_set_new(gids, address, json_string(text)) &&
            !json_array_append_new(json_object_get(lists, key), json_string(address))) ||
           fail_memory(err);
}

static bool add_own(json_t *content, char *const *words, size_t count, struct error *err)
{
    char address[ADDRESS_SIZE], *end = "";
    int64_t port = 0;
    /* ibacm reads the pkey as hex, with or without 0x. */
    bool is_default = count < MOST_WORDS || !strcasecmp(words[3], "default");
    unsigned long pkey = is_default ? 0 : strtoul(words[3], &end, 16);
    if (count < 3 || count > MOST_WORDS || !parse_int(words[2], &port) || port < 1 || port > 255 ||
        *end || pkey > UINT16_MAX || (!is_default && !(pkey & PARTITION_MASK)))
        return fail(
            err, STATUS_INVALID,
            "expected an address, a unit, a port and a pkey, such as 'n01 hfi1_0 1 default'");
    json_t *own = json_object_get(content, "own");
    if (json_array_size(own) == MOST_OWN_ADDRESSES)
        return fail(err, STATUS_INVALID, "more than the limit of %d addresses", MOST_OWN_ADDRESSES);
    return read_address(words[0], address, err) &&
           (!json_array_append_new(own, json_pack("{ss so sI si}", "address", address, "unit",
                                                  json_bytes(words[1]), "port", (json_int_t)port,
                                                  "pkey", (int)pkey)) ||
            fail_memory(err));
}

static struct file files[] = {{"acm_hosts_file", .add_line = add_host},
                              {"acm_address_file", .add_line = add_own}};
static struct file *const hosts_file = &files[0], *const address_file = &files[1];

static bool parse_line(const struct file *file, json_t *content, char *line, struct error *err)
{
    char *words[MOST_WORDS + 1], *rest;
    size_t count = 0;
    line[strcspn(line, "#")] = '\0';
    for (char *word = strtok_r(line, " \t\r\n", &rest); word && count < COUNT_OF(words);
         word = strtok_r(NULL, " \t\r\n", &rest))
        words[count++] = word;
    return !count || file->add_line(content, words, count, err);
}

static bool parse_lines(const struct file *file, json_t *content, FILE *in, struct error *err)
{
    static const char bom[] = "\xef\xbb\xbf";
    char *line = NULL;
    size_t room = 0, number = 0;
    bool ok = true;
    for (ssize_t length; ok && (length = getline(&line, &room, in)) > 0;) {
        size_t skipped = !number++ && text_starts(line, bom) ? strlen(bom) : 0;
        ok = strlen(line) == (size_t)length
                 ? parse_line(file, content, line + skipped, err)
                 : fail(err, STATUS_INVALID, "it holds a NUL byte: save the file as UTF-8");
    }
    free(line);
    return ok || fail_within(err, "line %zu", number);
}

static bool parse_file(struct file *file, json_t *content, struct error *err)
{
    if (stat(file->path, &file->read_as)) {
        file->read_as = (struct stat){0};
        return fail_errno(err, "cannot read it");
    }
    if (!S_ISREG(file->read_as.st_mode) || file->read_as.st_size > LARGEST_FILE)
        return fail(err, STATUS_INVALID, "it must be a file of at most %d MiB", LARGEST_FILE >> 20);
    FILE *in = fopen(file->path, "re");
    if (!in)
        return fail_errno(err, "cannot read it");
    bool ok = parse_lines(file, content, in, err);
    fclose(in);
    return ok;
}

static json_t *read_file(struct file *file, struct error *err)
{
    json_t *content = json_pack("{s{} s{} s[]}", "gids", "addresses", "own");
    if (parse_file(file, content, err))
        return content;
    json_decref(content);
    error_prefix(err, "%s %.200s", file->setting, file->path);
    return NULL;
}

bool hosts_start(const struct settings *settings, struct error *err)
{
    hosts_file->path = settings->acm_hosts_file;
    address_file->path = settings->acm_address_file;
    for (struct file *file = files; file < files + COUNT_OF(files); file++) {
        if (!*file->path)
            continue;
        file->content = read_file(file, err);
        if (!file->content)
            return false;
    }
    return true;
}

void hosts_stop(void)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        json_decref(files[i].content);
}

static bool has_changed(const struct file *file)
{
    struct stat now = {0};
    stat(file->path, &now);
    return now.st_ino != file->read_as.st_ino || now.st_size != file->read_as.st_size ||
           memcmp(&now.st_ctim, &file->read_as.st_ctim, sizeof now.st_ctim);
}

json_t *hosts_reread(void)
{
    json_t *changed = json_object();
    for (struct file *file = files; file < files + COUNT_OF(files); file++) {
        if (!*file->path || !has_changed(file))
            continue;
        struct error err;
        json_t *content = read_file(file, &err);
        if (content)
            json_object_set_new(changed, file->setting, content);
        else
            log_warn("paths", "%s; its earlier content stays in use", err.detail);
    }
    return changed;
}

void hosts_adopt(json_t *changed)
{
    for (struct file *file = files; file < files + COUNT_OF(files); file++) {
        json_t *content = json_object_get(changed, file->setting);
        if (!content)
            continue;
        json_decref(file->content);
        file->content = json_incref(content);
    }
}

bool hosts_find(const char *address, struct gid *gid)
{
    return gid_parse(text_at(json_object_get(hosts_file->content, "gids"), address), gid);
}

const char *hosts_address_of(uint64_t guid, size_t n)
{
    char key[GUID_KEY_SIZE];
    const json_t *lists = json_object_get(hosts_file->content, "addresses");
    return json_string_value(json_array_get(json_object_get(lists, guid_key(guid, key)), n));
}

bool hosts_own_address(size_t index, struct own_address *own)
{
    const json_t *line = json_array_get(json_object_get(address_file->content, "own"), index);
    *own = (struct own_address){text_at(line, "address"), text_at(line, "unit"),
                                (int)int_at(line, "port"), (unsigned)int_at(line, "pkey")};
    return line;
}
