/*
 * libcurl reads its file of authorities at each handshake. It is given a copy in memory, so that a
 * bad edit changes nothing before a reload has checked it.
 */
#include "server/peers/trust.h"

#include "base/file.h"

#include <fcntl.h>
#include <gnutls/x509.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static int copy = -1, staged = -1; /* `copy` keeps its number, so its path is always good */
static atomic_bool in_use;

static bool holds_certificates(const gnutls_datum_t *text)
{
    gnutls_x509_crt_t *list;
    unsigned count = 0;
    if (gnutls_x509_crt_list_import2(&list, &count, text, GNUTLS_X509_FMT_PEM, 0) < 0)
        return false;
    for (unsigned i = 0; i < count; i++)
        gnutls_x509_crt_deinit(list[i]);
    gnutls_free(list);
    return count > 0;
}

bool trust_stage(const struct settings *settings, struct error *err)
{
    const char *path = settings->tls_ca_file;
    gnutls_datum_t text;
    if (!*path)
        return true;
    if (gnutls_load_file(path, &text) < 0)
        return fail_errno(err, "tls_ca_file: cannot read %s", path);
    staged = memfd_create("authorities", MFD_CLOEXEC);
    bool ok = (staged >= 0 && write_all(staged, text.data, text.size)) ||
              fail_errno(err, "tls_ca_file: cannot keep a copy of %s", path);
    ok = ok && (holds_certificates(&text) ||
                fail(err, STATUS_INVALID, "tls_ca_file: %s is not certificates in PEM", path));
    gnutls_free(text.data);
    return ok;
}

void trust_settle(bool keep)
{
    bool given = staged >= 0;
    if (keep && given && copy < 0) {
        copy = staged;
        staged = -1;
    } else if (keep && given) {
        dup3(staged, copy, O_CLOEXEC);
    }
    close_fd(&staged);
    if (keep)
        in_use = given;
}

void trust_stop(void)
{
    in_use = false;
    close_fd(&copy);
}

void trust_apply(CURL *easy)
{
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    if (!in_use)
        return;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    curl_easy_setopt(easy, CURLOPT_CAINFO, path);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
}
