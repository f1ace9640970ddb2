#include "api/http/tls.h"

#include "api/http/http.h"
#include "api/http/request.h"
#include "base/clock.h"
#include "base/secret.h"

#include <gnutls/x509.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_CHAIN = 16
};

/* A handshake borrows these with no sign of when it is done, so replaced ones stay until the end.
 */
struct identity {
    struct identity *replaced;
    gnutls_pcert_st chain[LONGEST_CHAIN];
    unsigned length;
    gnutls_x509_crt_t leaf;
    gnutls_privkey_t key;
};

static struct identity *_Atomic current;
static struct identity *staged;

static void free_identities(struct identity *identity)
{
    for (struct identity *older; identity; identity = older) {
        older = identity->replaced;
        for (unsigned i = 0; i < identity->length; i++)
            gnutls_pcert_deinit(&identity->chain[i]);
        gnutls_x509_crt_deinit(identity->leaf);
        gnutls_privkey_deinit(identity->key);
        free(identity);
    }
}

static bool load_chain(const char *path, struct identity *identity, struct error *err)
{
    if (access(path, R_OK) != 0)
        return fail_errno(err, "cannot read %s", path);
    unsigned length = LONGEST_CHAIN;
    int code = gnutls_pcert_list_import_x509_file(identity->chain, &length, path,
                                                  GNUTLS_X509_FMT_PEM, NULL, NULL, 0);
    identity->length = code < 0 ? 0 : length;
    if (code >= 0)
        code = gnutls_pcert_export_x509(identity->chain, &identity->leaf);
    if (code < 0)
        return fail(err, STATUS_INVALID, "%s is not a certificate in PEM: %s", path,
                    gnutls_strerror(code));
    char date[TIME_TEXT_SIZE];
    double end = (double)gnutls_x509_crt_get_expiration_time(identity->leaf);
    clock_format(end, date);
    return end > clock_wall() || fail(err, STATUS_INVALID, "%s expired at %s", path, date);
}

static bool key_fits(const struct identity *identity)
{
    gnutls_pubkey_t public_key = NULL;
    unsigned char ids[2][64] = {0};
    bool read = gnutls_pubkey_init(&public_key) >= 0 &&
                gnutls_pubkey_import_privkey(public_key, identity->key, 0, 0) >= 0 &&
                gnutls_pubkey_get_key_id(public_key, 0, ids[0], &(size_t){64}) >= 0 &&
                gnutls_pubkey_get_key_id(identity->chain->pubkey, 0, ids[1], &(size_t){64}) >= 0;
    gnutls_pubkey_deinit(public_key);
    return read && !memcmp(ids[0], ids[1], sizeof ids[0]);
}

static bool load_key(const char *path, struct identity *identity, struct error *err)
{
    gnutls_datum_t text;
    if (!secret_is_private(path, err))
        return false;
    if (gnutls_load_file(path, &text) < 0)
        return fail_errno(err, "cannot read %s", path);
    int code = gnutls_privkey_init(&identity->key);
    if (code >= 0)
        code = gnutls_privkey_import_x509_raw(identity->key, &text, GNUTLS_X509_FMT_PEM, NULL, 0);
    gnutls_free(text.data);
    if (code < 0)
        return fail(err, STATUS_INVALID, "%s is not a private key in PEM with no passphrase: %s",
                    path, gnutls_strerror(code));
    return key_fits(identity) ||
           fail(err, STATUS_INVALID, "%s is not the key of the certificate in tls_cert_file", path);
}

bool tls_stage(const struct settings *settings, struct error *err)
{
    bool wanted = *settings->tls_cert_file;
    if (wanted != (*settings->tls_key_file != '\0'))
        return fail(err, STATUS_INVALID, "TLS needs both tls_cert_file and tls_key_file");
    if (wanted != (*api_settings()->tls_cert_file != '\0'))
        return fail(err, STATUS_INVALID, "tls_cert_file: turning TLS on or off needs a restart");
    if (!wanted)
        return true;
    staged = calloc(1, sizeof *staged);
    if (!staged)
        return fail_memory(err);
    if (!load_chain(settings->tls_cert_file, staged, err))
        return fail_within(err, "tls_cert_file");
    return load_key(settings->tls_key_file, staged, err) || fail_within(err, "tls_key_file");
}

static bool is_same(const struct identity *one, const struct identity *other)
{
    bool same = other && one->length == other->length;
    for (unsigned i = 0; same && i < one->length; i++) {
        const gnutls_datum_t *a = &one->chain[i].cert, *b = &other->chain[i].cert;
        same = a->size == b->size && !memcmp(a->data, b->data, a->size);
    }
    return same;
}

void tls_settle(bool keep)
{
    if (keep && staged && !is_same(staged, current)) {
        staged->replaced = current;
        current = staged;
    } else {
        free_identities(staged);
    }
    staged = NULL;
}

int tls_retrieve(gnutls_session_t session, const gnutls_datum_t *authorities, int authority_count,
                 const gnutls_pk_algorithm_t *algorithms, int algorithm_count,
                 gnutls_pcert_st **chain, unsigned *length, gnutls_privkey_t *key)
{
    (void)session, (void)authorities, (void)authority_count;
    (void)algorithms, (void)algorithm_count;
    struct identity *identity = current;
    *chain = identity->chain;
    *length = identity->length;
    *key = identity->key;
    return 0;
}

bool tls_covers(const char *host)
{
    const struct identity *identity = current;
    return identity && gnutls_x509_crt_check_hostname(identity->leaf, host);
}

void tls_stop(void)
{
    free_identities(atomic_exchange(&current, NULL));
}
