#include "server/init/certificate.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <gnutls/x509-ext.h>
#include <gnutls/x509.h>
#include <inttypes.h>
#include <string.h>

enum {
    DAY = 86400,
    VALID_DAYS = 5 * 365,
    MOST_NAME_BYTES = 60000 /* clients refuse a handshake message much above 64 KiB */
};

/* Keeps the first fault of a series of GnuTLS calls, which tolerate an earlier one's. */
static void step(int *fault, int code)
{
    if (*fault >= 0)
        *fault = code;
}

static int add_host(gnutls_subject_alt_names_t names, const char *host)
{
    unsigned char address[16];
    gnutls_datum_t name = {address, inet_pton(AF_INET, host, address) == 1    ? 4
                                    : inet_pton(AF_INET6, host, address) == 1 ? 16
                                                                              : 0};
    if (name.size)
        return gnutls_subject_alt_names_set(names, GNUTLS_SAN_IPADDRESS, &name, NULL);
    name = (gnutls_datum_t){(unsigned char *)host, (unsigned)strlen(host)};
    return gnutls_subject_alt_names_set(names, GNUTLS_SAN_DNSNAME, &name, NULL);
}

static int set_hosts(gnutls_x509_crt_t certificate, const struct strings *hosts)
{
    gnutls_subject_alt_names_t names;
    gnutls_datum_t encoded = {0};
    int fault = gnutls_subject_alt_names_init(&names);
    if (fault < 0)
        return fault;
    for (size_t i = 0; i < hosts->count; i++)
        step(&fault, add_host(names, hosts->items[i]));
    step(&fault, gnutls_x509_ext_export_subject_alt_names(names, &encoded));
    step(&fault, gnutls_x509_crt_set_extension_by_oid(certificate, GNUTLS_X509EXT_OID_SAN,
                                                      encoded.data, encoded.size, 0));
    gnutls_free(encoded.data);
    gnutls_subject_alt_names_deinit(names);
    return fault;
}

/* The subject is unique, so that an old and a new certificate can be trusted side by side. */
static int fill(gnutls_x509_crt_t certificate, gnutls_x509_privkey_t key,
                const struct strings *hosts)
{
    char subject[NAME_SIZE];
    uint64_t serial = (random_u64() & 0x7f7f7f7f7f7f7f7f) | 0x0100000000000001;
    snprintf(subject, sizeof subject, "CN=psmgate cluster %016" PRIx64, serial);
    int fault = gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA,
                                             GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0);
    if (fault < 0)
        return fault;
    step(&fault, gnutls_x509_crt_set_version(certificate, 3));
    step(&fault, gnutls_x509_crt_set_serial(certificate, &serial, sizeof serial));
    step(&fault, gnutls_x509_crt_set_dn(certificate, subject, NULL));
    step(&fault, gnutls_x509_crt_set_activation_time(certificate, time(NULL) - DAY));
    step(&fault, gnutls_x509_crt_set_expiration_time(certificate, time(NULL) + VALID_DAYS * DAY));
    step(&fault, gnutls_x509_crt_set_key(certificate, key));
    step(&fault, gnutls_x509_crt_set_ca_status(certificate, 0));
    step(&fault, gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, 0));
    step(&fault, set_hosts(certificate, hosts));
    step(&fault, gnutls_x509_crt_sign2(certificate, certificate, key, GNUTLS_DIG_SHA256, 0));
    return fault;
}

static char *take_text(gnutls_datum_t pem)
{
    char *text = pem.data ? strndup((const char *)pem.data, pem.size) : NULL;
    gnutls_free(pem.data);
    return text;
}

bool certificate_make(const struct strings *hosts, char **certificate, char **key,
                      struct error *err)
{
    size_t bytes = 0;
    for (size_t i = 0; i < hosts->count; i++)
        bytes += strlen(hosts->items[i]) + 2;
    if (bytes > MOST_NAME_BYTES)
        return fail(err, STATUS_INVALID,
                    "the names do not fit in one certificate (%d bytes): use --plain-http, then "
                    "set tls_cert_file and tls_key_file to your site's own",
                    MOST_NAME_BYTES);
    gnutls_x509_crt_t made = NULL;
    gnutls_x509_privkey_t made_key = NULL;
    gnutls_datum_t pem = {0}, key_pem = {0};
    int fault = gnutls_x509_crt_init(&made);
    step(&fault, gnutls_x509_privkey_init(&made_key));
    if (fault >= 0 && (fault = fill(made, made_key, hosts)) >= 0) {
        step(&fault, gnutls_x509_crt_export2(made, GNUTLS_X509_FMT_PEM, &pem));
        step(&fault, gnutls_x509_privkey_export2_pkcs8(made_key, GNUTLS_X509_FMT_PEM, NULL,
                                                       GNUTLS_PKCS_PLAIN, &key_pem));
    }
    gnutls_x509_crt_deinit(made);
    gnutls_x509_privkey_deinit(made_key);
    *certificate = take_text(pem);
    *key = take_text(key_pem);
    if (fault < 0)
        return fail(err, STATUS_INTERNAL, "cannot make a certificate: %s", gnutls_strerror(fault));
    return (*certificate && *key) || fail_memory(err);
}
