/* Personal tokens: "psm1.NAME.UID.ISSUED.EXPIRES.SIGNATURE", the name in hex, the times in ms. */
#include "base/clock.h"
#include "base/fields.h"
#include "server/journal/journal.h"
#include "server/outbox/outbox.h"
#include "server/peers/peers.h"
#include "server/users/users.h"

#include <gnutls/gnutls.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PREFIX "psm1."
#define CALL_REVOKE "users.revoke"

/* The user's tokens that were issued up to that time are void. */
struct revocation {
    char user[NAME_SIZE];
    int64_t at;
};
static CODEC(revocation, FIELD(revocation, user, .presence = REQUIRED, .check = user_name_check),
             FIELD(revocation, at, .presence = REQUIRED));

static struct {
    pthread_mutex_t lock;
    LIST_OF(revocation) list;
} revoked = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int64_t now_in_ms(void)
{
    return (int64_t)(clock_wall() * 1000);
}

/* With the lock held. */
static struct revocation *revocation_of(const char *user)
{
    for (size_t i = 0; i < revoked.list.count; i++)
        if (!strcmp(revoked.list.items[i].user, user))
            return &revoked.list.items[i];
    return NULL;
}

static int64_t revoked_until(const char *user)
{
    pthread_mutex_lock(&revoked.lock);
    const struct revocation *revocation = revocation_of(user);
    int64_t until = revocation ? revocation->at : 0;
    pthread_mutex_unlock(&revoked.lock);
    return until;
}

void token_make(const struct actor *actor, double expires_at, char token[TOKEN_SIZE])
{
    char name[2 * NAME_SIZE], signature[SIGNATURE_SIZE];
    gnutls_hex_encode(&(gnutls_datum_t){(void *)actor->user, (unsigned)strlen(actor->user)}, name,
                      &(size_t){sizeof name});
    int length =
        snprintf(token, TOKEN_SIZE, PREFIX "%s.%" PRId64 ".%" PRId64 ".%" PRId64, name, actor->uid,
                 MAX(now_in_ms(), revoked_until(actor->user) + 1), (int64_t)(expires_at * 1000));
    peers_sign_text("token", token, signature);
    snprintf(token + length, TOKEN_SIZE - (size_t)length, ".%s", signature);
}

bool token_is_personal(const char *token)
{
    return text_starts(token, PREFIX);
}

bool token_read(const char *token, struct actor *actor, struct error *err)
{
    char text[TOKEN_SIZE], *rest = text + strlen(PREFIX);
    int64_t issued = 0, expires = 0;
    COPY_TEXT(text, token);
    char *signature = strrchr(text, '.');
    *signature++ = '\0';
    if (!peers_text_is_signed("token", text, signature))
        return fail(err, STATUS_UNAUTHORIZED,
                    "the personal token is altered, or was made with another cluster key");
    const char *name = strsep(&rest, ".");
    *actor = (struct actor){.rights = RIGHTS_USER};
    gnutls_hex_decode(&(gnutls_datum_t){(void *)name, (unsigned)strlen(name)}, actor->user,
                      &(size_t){sizeof actor->user - 1});
    int64_t *const numbers[] = {&actor->uid, &issued, &expires};
    for (size_t i = 0; rest && i < COUNT_OF(numbers); i++)
        parse_int(strsep(&rest, "."), numbers[i]);
    if (expires <= now_in_ms() || !*actor->user)
        return fail(err, STATUS_UNAUTHORIZED,
                    "the personal token has expired: psmgate token gives a new one");
    return issued > revoked_until(actor->user) ||
           fail(err, STATUS_UNAUTHORIZED, "the personal token has been revoked");
}

static bool take(const json_t *object, struct error *err)
{
    struct revocation revocation;
    if (!codec_decode(&revocation_codec, object, &revocation, err))
        return false;
    pthread_mutex_lock(&revoked.lock);
    struct revocation *known = revocation_of(revocation.user),
                      *added = known ? known : LIST_APPEND(revoked.list);
    if (added && (!known || known->at < revocation.at))
        *added = revocation;
    pthread_mutex_unlock(&revoked.lock);
    return added || fail_memory(err);
}

static json_t *store(json_t *args, struct error *err)
{
    return journal_execute(
               "INSERT INTO revocations VALUES (?1, ?2) ON CONFLICT (user) DO UPDATE SET at = "
               "max(at, ?2)",
               json_pack("[O O]", json_object_get(args, "user"), json_object_get(args, "at")), err)
               ? json_object()
               : NULL;
}

/* It takes effect even if it cannot be stored. The caller then tries again. */
static void serve_revoke(json_t *args, struct callback callback)
{
    struct error err;
    json_t *copy = take(args, &err) ? json_deep_copy(args) : NULL;
    if (copy)
        journal_call(store, copy, callback);
    else
        callback_error(callback, &err);
}

/* One revocation, on its way to every node. */
struct spreading {
    pthread_mutex_t lock;
    size_t awaited;
    json_t *reply;
    struct callback callback;
    struct told {
        struct spreading *spreading;
        char node[NAME_SIZE];
    } nodes[];
};

static void node_replied(void *arg, json_t *result, const struct error *err)
{
    const struct told *told = arg;
    struct spreading *spreading = told->spreading;
    json_decref(result);
    pthread_mutex_lock(&spreading->lock);
    if (err)
        json_array_append_new(json_object_get(spreading->reply, "unreached"),
                              json_string(told->node));
    bool last = !--spreading->awaited;
    pthread_mutex_unlock(&spreading->lock);
    if (!last)
        return;
    callback_ok(spreading->callback, spreading->reply);
    pthread_mutex_destroy(&spreading->lock);
    free(spreading);
}

void tokens_revoke(const char *user, struct callback callback)
{
    struct strings nodes = {0};
    struct error err;
    struct revocation revocation = {.at = MAX(now_in_ms(), revoked_until(user) + 1)};
    char key[3 * NAME_SIZE] = "revoke ";
    COPY_TEXT(revocation.user, user);
    gnutls_hex_encode(&(gnutls_datum_t){(void *)user, (unsigned)strlen(user)}, strchr(key, '\0'),
                      &(size_t){2 * (size_t)NAME_SIZE});
    bool listed =
        strings_add(&nodes, peers_self(), strlen(peers_self()), &err) && peers_names(&nodes, &err);
    struct spreading *spreading =
        listed && nodes.count ? malloc(sizeof *spreading + nodes.count * sizeof(struct told))
                              : NULL;
    if (spreading)
        *spreading = (struct spreading){
            PTHREAD_MUTEX_INITIALIZER, nodes.count,
            json_pack("{so s[]}", "user", json_bytes(user), "unreached"), callback};
    else
        callback_ok(callback, NULL);
    for (size_t i = 0; spreading && i < nodes.count; i++) {
        struct told *told = &spreading->nodes[i];
        told->spreading = spreading;
        COPY_TEXT(told->node, nodes.items[i]);
        outbox_send((struct lasting_call){nodes.items[i], CALL_REVOKE, key, LONGEST_TOKEN_SECONDS},
                    codec_encode(&revocation_codec, &revocation),
                    (struct callback){node_replied, told});
    }
    strings_free(&nodes);
}

static json_t *load(json_t *oldest, struct error *err)
{
    return journal_execute("DELETE FROM revocations WHERE at < ?", json_incref(oldest), err)
               ? journal_query("SELECT user, at FROM revocations", NULL, err)
               : NULL;
}

bool tokens_start(struct error *err)
{
    static const char *const steps[] = {
        "CREATE TABLE revocations (user TEXT PRIMARY KEY, at INTEGER NOT NULL)"};
    if (!journal_migrate("tokens", steps, COUNT_OF(steps), err))
        return false;
    json_int_t oldest = now_in_ms() - 1000 * (int64_t)LONGEST_TOKEN_SECONDS;
    json_t *rows = journal_run(load, json_pack("[I]", oldest), err);
    bool ok = rows;
    for (size_t i = 0; ok && i < json_array_size(rows); i++)
        ok = take(json_array_get(rows, i), err);
    json_decref(rows);
    peers_serve(CALL_REVOKE, NULL, serve_revoke);
    return ok;
}

void tokens_stop(void)
{
    pthread_mutex_lock(&revoked.lock);
    free(revoked.list.items);
    revoked.list.items = NULL;
    revoked.list.count = 0;
    pthread_mutex_unlock(&revoked.lock);
}
