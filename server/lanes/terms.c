#include "server/lanes/terms.h"

#include "base/fields.h"
#include "base/file.h"
#include "server/lanes/kinds.h"
#include "server/peers/peers.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SMALLEST_CHUNK = 128 << 10,
    LARGEST_CHUNK = 2 << 20
};

static bool has_sys_admin(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, data);
    return data[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN);
}

/* `host` is the same for two processes that share a kernel, /dev/shm and their pids. */
json_t *identity_describe(const struct settings *settings)
{
    struct error ignored;
    char boot[64] = "";
    struct stat shm = {0}, pids = {0};
    file_read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot, &ignored);
    stat("/dev/shm", &shm);
    stat("/proc/self/ns/pid", &pids);
    return json_pack("{ss sI sb so}", "uuid", settings->uuid, "uid", (json_int_t)getuid(),
                     "sys_admin", has_sys_admin(), "host",
                     json_sprintf("%s/%lx.%lx/%lx", boot, (unsigned long)shm.st_dev,
                                  (unsigned long)shm.st_ino, (unsigned long)pids.st_ino));
}

json_t *terms_offer(const struct settings *settings, json_t *transports)
{
    json_t *offer = identity_describe(settings);
    json_object_update_new(offer, json_pack("{ss si so si si sb sI}", "node", peers_self(),
                                            "protocol", PROTOCOL_VERSION, "transports", transports,
                                            "tag_layout", settings->tag_layout, "copy_mode",
                                            settings->copy_mode, "tagged_rma", settings->tagged_rma,
                                            "chunk_size", (json_int_t)settings->chunk_size));
    return offer;
}

static bool same_at(const json_t *ours, const json_t *theirs, const char *key)
{
    return json_equal(json_object_get(ours, key), json_object_get(theirs, key));
}

static bool fail_differing(const json_t *ours, const json_t *theirs, const char *what,
                           const char *our_value, const char *their_value, struct error *err)
{
    return fail(err, STATUS_MISMATCH, "%s has %s %s and %s has %s: make them the same",
                text_at(theirs, "node"), what, their_value, text_at(ours, "node"), our_value);
}

/* The first of `words` is auto, which follows the other end. */
static bool agree_choice(const json_t *ours, const json_t *theirs, const char *key,
                         const char *const words[], int64_t count, int *choice, struct error *err)
{
    int64_t our = int_at(ours, key), their = int_at(theirs, key);
    bool known = their >= 0 && their < count;
    *choice = (int)(our ? our : their);
    return (known && (!our || !their || our == their)) ||
           fail_differing(ours, theirs, key, words[our], known ? words[their] : "unknown", err);
}

static void identity_text(const json_t *offer, char text[64])
{
    snprintf(text, 64, "uid %ld %s CAP_SYS_ADMIN", (long)int_at(offer, "uid"),
             bool_at(offer, "sys_admin") ? "with" : "without");
}

/* The hardware's job key comes from the uid and CAP_SYS_ADMIN; a segment's name from the uid. */
static bool agree_psm2(const json_t *ours, const json_t *theirs, struct terms *terms,
                       struct error *err)
{
    static const char *const layouts[] = {"auto", "tag60", "tag64"};
    static const char *const modes[] = {"auto", "cma-put", "cma-get", "none"};
    bool shm = !strcmp(terms->kind, KIND_SHM), rma = bool_at(ours, "tagged_rma");
    char our[64], their[64];
    identity_text(ours, our);
    identity_text(theirs, their);
    if (!same_at(ours, theirs, "uid") || (!shm && !same_at(ours, theirs, "sys_admin")))
        return fail_differing(ours, theirs, "the identity", our, their, err);
    if (!same_at(ours, theirs, "tagged_rma"))
        return fail_differing(ours, theirs, "tagged_rma", rma ? "yes" : "no", rma ? "no" : "yes",
                              err);
    return agree_choice(ours, theirs, "tag_layout", layouts, COUNT_OF(layouts), &terms->tag_layout,
                        err) &&
           (!shm || agree_choice(ours, theirs, "copy_mode", modes, COUNT_OF(modes),
                                 &terms->copy_mode, err));
}

static int64_t chunk_wanted(const json_t *offer, const char *kind)
{
    int64_t wanted = int_at(offer, "chunk_size"), size = LARGEST_CHUNK;
    if (!wanted)
        return strcmp(kind, KIND_HFI) ? 256 << 10 : 512 << 10;
    while (size > SMALLEST_CHUNK && size > wanted)
        size /= 2;
    return size;
}

static const json_t *entry_for(const json_t *offer, const char *kind)
{
    size_t index;
    json_t *entry;
    json_array_foreach(json_object_get(offer, "transports"), index, entry) {
        if (!strcmp(text_at(entry, "name"), kind))
            return entry;
    }
    return NULL;
}

/* Whether both ends can use one of our kinds; if not, why. */
static bool both_can_use(const json_t *ours, const json_t *theirs, const char *kind,
                         struct error *err)
{
    const json_t *offers[] = {ours, theirs};
    for (size_t i = 0; i < COUNT_OF(offers); i++) {
        const json_t *entry = entry_for(offers[i], kind);
        if (!bool_at(entry, "available"))
            return fail(err, STATUS_NO_TRANSPORT, "%s on %s: %s", kind, text_at(offers[i], "node"),
                        entry ? text_at(entry, "reason") : "it has no such module");
    }
    if (!same_at(entry_for(ours, kind), entry_for(theirs, kind), "transport"))
        return fail(err, STATUS_NO_TRANSPORT, "%s: one end has %s and the other %s", kind,
                    text_at(entry_for(ours, kind), "transport"),
                    text_at(entry_for(theirs, kind), "transport"));
    if (!strcmp(kind, KIND_HFI) && same_at(ours, theirs, "node"))
        return fail(err, STATUS_NO_TRANSPORT, "%s: a copy within a node takes no context", kind);
    return strcmp(kind, KIND_SHM) || same_at(ours, theirs, "host") ||
           fail(err, STATUS_NO_TRANSPORT, "%s: the two do not share /dev/shm and a pid namespace",
                kind);
}

/* Nobody misses shared memory between two machines, or an adapter where neither has one. */
static bool is_missed(const json_t *ours, const json_t *theirs, const char *kind)
{
    const char *host = text_at(ours, "host");
    if (!strcmp(kind, KIND_SHM) && strncmp(host, text_at(theirs, "host"), strcspn(host, "/") + 1))
        return false;
    if (!strcmp(kind, KIND_HFI) && same_at(ours, theirs, "node"))
        return false;
    return bool_at(entry_for(ours, kind), "wanted") || bool_at(entry_for(theirs, kind), "wanted");
}

static void append_reason(char *text, size_t size, const char *reason)
{
    size_t used = strlen(text);
    snprintf(text + used, size - used, "%s%.180s", used ? "; " : "", reason);
}

static bool choose_transport(const json_t *ours, const json_t *theirs, struct terms *terms,
                             struct error *err)
{
    char reasons[sizeof err->detail] = "";
    size_t index;
    json_t *entry;
    json_array_foreach(json_object_get(ours, "transports"), index, entry) {
        const char *kind = text_at(entry, "name");
        if (both_can_use(ours, theirs, kind, err)) {
            COPY_TEXT(terms->kind, kind);
            COPY_TEXT(terms->transport, text_at(entry, "transport"));
            return true;
        }
        append_reason(reasons, sizeof reasons, err->detail);
        if (is_missed(ours, theirs, kind))
            append_reason(terms->fallback, sizeof terms->fallback, err->detail);
    }
    return fail(err, STATUS_NO_TRANSPORT, "%s and %s have no transports in common: %s",
                text_at(theirs, "node"), text_at(ours, "node"), reasons);
}

bool terms_agree(const json_t *ours, const json_t *theirs, struct terms *terms, struct error *err)
{
    *terms = (struct terms){.copy_mode = COPY_MODE_NONE};
    if (!same_at(ours, theirs, "protocol"))
        return fail(err, STATUS_MISMATCH,
                    "%s speaks protocol version %ld and %s version %d: upgrade the older one",
                    text_at(theirs, "node"), (long)int_at(theirs, "protocol"),
                    text_at(ours, "node"), PROTOCOL_VERSION);
    if (strcasecmp(text_at(ours, "uuid"), text_at(theirs, "uuid")))
        return fail_differing(ours, theirs, "the uuid", text_at(ours, "uuid"),
                              text_at(theirs, "uuid"), err);
    if (!choose_transport(ours, theirs, terms, err) ||
        (text_starts(terms->kind, "psm2/") && !agree_psm2(ours, theirs, terms, err)))
        return false;
    if (terms->tag_layout == TAG_LAYOUT_AUTO)
        terms->tag_layout = TAG_LAYOUT_64;
    terms->chunk_size = MIN(chunk_wanted(ours, terms->kind), chunk_wanted(theirs, terms->kind));
    return true;
}

json_t *terms_to_json(const struct terms *terms)
{
    return json_pack("{ss ss so si si sI}", "kind", terms->kind, "transport", terms->transport,
                     "fallback", json_bytes(terms->fallback), "tag_layout", terms->tag_layout,
                     "copy_mode", terms->copy_mode, "chunk_size", (json_int_t)terms->chunk_size);
}

bool terms_from_json(const json_t *object, struct terms *terms, struct error *err)
{
    COPY_TEXT(terms->kind, text_at(object, "kind"));
    COPY_TEXT(terms->transport, text_at(object, "transport"));
    bytes_at(object, "fallback", terms->fallback, sizeof terms->fallback);
    terms->tag_layout = (int)int_at(object, "tag_layout");
    terms->copy_mode = (int)int_at(object, "copy_mode");
    terms->chunk_size = int_at(object, "chunk_size");
    return (terms->chunk_size == chunk_wanted(object, terms->kind) &&
            (terms->tag_layout == TAG_LAYOUT_60 || terms->tag_layout == TAG_LAYOUT_64) &&
            terms->copy_mode >= COPY_MODE_AUTO && terms->copy_mode <= COPY_MODE_NONE) ||
           fail(err, STATUS_BAD_REPLY, "the peer's terms for the lane are not valid");
}
