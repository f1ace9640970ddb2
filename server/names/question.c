#include "server/names/question.h"

#include "server/names/address.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum key_kind key_kind(const char *key)
{
    return *key == '#' ? KEY_SERVICE : strstr(key, "://") ? KEY_ADDRESS : KEY_NAME;
}

void key_of_service(int32_t service, char key[KEY_SIZE])
{
    snprintf(key, KEY_SIZE, "#%" PRId32, service);
}

bool name_check(const char *name, struct error *err)
{
    if (strlen(name) > LONGEST_NAME)
        return fail(err, STATUS_INVALID, "the name is longer than the limit of %d bytes",
                    LONGEST_NAME);
    /* No part may start with a dot, because clients remove "." and ".." from a URL. */
    bool starts_part = true, valid = true;
    for (const char *at = name; *at && valid; starts_part = *at++ == '/')
        valid = isalnum((unsigned char)*at) || strchr(starts_part ? "_-" : "_-.:@/", *at);
    return (valid && !starts_part) ||
           fail(err, STATUS_INVALID,
                "'%s' is not a name: use ASCII letters, digits, '_' and '-', and after the first "
                "of them also '.', ':' and '@', with '/' between such parts",
                name);
}

bool name_is_generated(const char *name)
{
    return text_starts(name, LIBFABRIC_PREFIX) || text_starts(name, GATEWAY_PREFIX);
}

bool service_parse(const char *text, int32_t *service, struct error *err)
{
    int64_t number = 0;
    if (text && (!parse_int(text, &number) || number < 0 || number > INT32_MAX))
        return fail(err, STATUS_INVALID, "'service' must be a whole number from 0 to %d",
                    INT32_MAX);
    *service = (int32_t)number;
    return true;
}

static bool take_name(const char *name, struct question *question, struct error *err)
{
    if (!name_check(name, err))
        return false;
    memcpy(question->key, name, strlen(name) + 1);
    if (!*question->node && name_is_generated(name)) {
        const char *node = strchr(name, '/') + 1;
        snprintf(question->node, sizeof question->node, "%.*s", (int)strcspn(node, "/"), node);
    }
    return true;
}

bool question_parse(struct question_text text, const char *self, struct question *question,
                    struct error *err)
{
    int subjects = !!text.name + !!text.address + !!text.service;
    if (subjects > 1 || (!subjects && !text.node))
        return fail(err, STATUS_INVALID,
                    "ask for one of 'name', 'address' and 'source', or for 'node' and 'service'");
    if (text.node && !name_valid(text.node))
        return fail(err, STATUS_INVALID, "'%.64s' is not a node's name", text.node);
    const char *node = text.node ? text.node : text.service ? self : "";
    memcpy(question->node, node, strlen(node) + 1);
    question->fresh = false;
    if (text.name)
        return take_name(text.name, question, err);
    if (text.address)
        return address_normalize(text.address, question->key, err);
    int32_t service;
    if (!service_parse(text.service, &service, err))
        return false;
    key_of_service(service, question->key);
    return true;
}

void question_id(const char *node, const char *key, char id[QUESTION_ID_SIZE])
{
    char *end = stpcpy(id, node);
    *end++ = ' ';
    stpcpy(end, key);
}
