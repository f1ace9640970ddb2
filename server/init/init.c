#include "server/init/init.h"

#include "base/fields.h"
#include "base/file.h"
#include "base/secret.h"
#include "base/text.h"
#include "server/init/certificate.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] =
    "Usage: psmgate init HOSTLIST [OPTION]...\n\n"
    "Writes a configuration, a cluster key, two tokens and a TLS certificate that serve every\n"
    "node of HOSTLIST, such as 'n[01-64]'. Copy the folder to each. No file is overwritten.\n\n"
    "  --dir DIR               the folder to write (default: /etc/psmgate)\n"
    "  --install-dir DIR       where the gateways will find it (default: the same)\n"
    "  --export NAME=DIR[:ro]  a folder that transfers may use; repeatable\n"
    "  --host PATTERN          a node's name or address on the network, made from {node} or\n"
    "                          {number}, such as {node}-opa or 10.1.0.{number} (default: {node})\n"
    "  --port N                the gateways' port (default: 7470)\n"
    "  --owner USER            the user that runs the gateways (default for root: psmgate, if\n"
    "                          there is one)\n"
    "  --plain-http            no TLS: only for a network that you trust\n";

enum {
    HOST_TEXT_SIZE = 256
};

struct plan {
    const char *hostlist, *dir, *install_dir, *host, *owner;
    int64_t port;
    bool plain;
    struct strings exports, hosts;
    uid_t uid;
    gid_t gid;
};

struct output {
    const char *name;
    mode_t mode;
    const char *text; /* NULL to leave the file out */
};

/* What the INI reader would take for a comment or another line cannot be written. */
static bool check_text(const char *text, struct error *err)
{
    return !strpbrk(text, "\r\n;#") ||
           fail(err, STATUS_INVALID, "'%.100s' cannot be written to an INI file", text);
}

static bool add_export(struct plan *plan, const char *item, struct error *err)
{
    char name[2 * NAME_SIZE];
    size_t length = strcspn(item, "=");
    snprintf(name, sizeof name, "%.*s", (int)length, item);
    if (!name_valid(name) || !item[length] || item[length + 1] != '/')
        return fail(err, STATUS_INVALID, "write an export as NAME=/absolute/folder[:ro]");
    for (size_t i = 0; i < plan->exports.count; i++)
        if (!strncmp(plan->exports.items[i], item, length + 1))
            return fail(err, STATUS_INVALID, "two exports are named %s", name);
    return strings_add(&plan->exports, item, strlen(item), err);
}

static bool set_option(struct plan *plan, const char *name, const char *value, struct error *err)
{
    if (!strcmp(name, "export"))
        return add_export(plan, value, err);
    if (!strcmp(name, "port"))
        return (parse_int(value, &plan->port) && plan->port > 0 && plan->port <= 65535) ||
               fail(err, STATUS_INVALID, "--port takes a number from 1 to 65535");
    *(!strcmp(name, "dir")     ? &plan->dir
      : !strcmp(name, "host")  ? &plan->host
      : !strcmp(name, "owner") ? &plan->owner
                               : &plan->install_dir) = value;
    return true;
}

static bool read_words(struct plan *plan, int argc, char **argv, struct error *err)
{
    for (int i = 0; i < argc; i++) {
        if (!text_starts(argv[i], "--")) {
            if (plan->hostlist)
                return fail(err, STATUS_INVALID, "give one hostlist, with commas: a,b,n[01-04]");
            plan->hostlist = argv[i];
            continue;
        }
        char name[NAME_SIZE];
        const char *value = strchr(argv[i], '=');
        snprintf(name, sizeof name, "%.*s", (int)strcspn(argv[i] + 2, "="), argv[i] + 2);
        if (!choice_known("dir|install-dir|export|host|port|owner|plain-http", name, "option", err))
            return false;
        if (!strcmp(name, "plain-http")) {
            if (!parse_bool(value ? value + 1 : "yes", &plan->plain))
                return fail(err, STATUS_INVALID, "--plain-http takes no value");
            continue;
        }
        value = value ? value + 1 : i + 1 < argc ? argv[++i] : "";
        if (!*value)
            return fail(err, STATUS_INVALID, "--%s needs a value", name);
        if (!check_text(value, err) || !set_option(plan, name, value, err))
            return false;
    }
    if (plan->install_dir && *plan->install_dir != '/')
        return fail(err, STATUS_INVALID, "--install-dir takes an absolute path");
    return plan->hostlist ||
           fail(err, STATUS_INVALID, "name the nodes, as in: psmgate init 'n[01-64]'");
}

static bool add_host(struct plan *plan, const char *host, struct error *err)
{
    bool bracketed = *host == '[';
    size_t length =
        strspn(host + bracketed,
               bracketed ? "0123456789abcdefABCDEF:."
                         : "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (!length || strcmp(host + bracketed + length, bracketed ? "]" : ""))
        return fail(err, STATUS_INVALID,
                    "--host gives '%.100s', which is not a name, an IPv4 address or a bracketed "
                    "IPv6 address",
                    host);
    return strings_add(&plan->hosts, host + bracketed, length, err);
}

/* {number} is only the number that ends a name, so r1n1 and r2n1 have the same. */
static bool claim_host(json_t *owners, const char *host, const char *node, struct error *err)
{
    const char *owner = text_at(owners, host);
    if (*owner)
        return fail(err, STATUS_INVALID, "--host gives %s for both %s and %s: use {node}", host,
                    owner, node);
    return !json_object_set_new(owners, host, json_string(node)) || fail_memory(err);
}

static bool list_hosts(struct plan *plan, struct error *err)
{
    struct strings nodes = {0};
    json_t *owners = json_object();
    bool ok = hostlist_expand(plan->hostlist, &nodes, err) && add_host(plan, "localhost", err) &&
              add_host(plan, "127.0.0.1", err) && add_host(plan, "[::1]", err);
    if (ok && nodes.count > 1 && !strchr(plan->host, '{'))
        ok = fail(err, STATUS_INVALID, "--host for several nodes needs {node} or {number}");
    for (size_t i = 0; ok && i < nodes.count; i++) {
        char host[HOST_TEXT_SIZE];
        ok = (hostlist_fill(plan->host, nodes.items[i], host, sizeof host) ||
              fail(err, STATUS_INVALID, "--host is too long")) &&
             add_host(plan, host, err) && claim_host(owners, host, nodes.items[i], err) &&
             (!strcmp(host, nodes.items[i]) || add_host(plan, nodes.items[i], err));
    }
    json_decref(owners);
    strings_free(&nodes);
    return ok;
}

static bool find_owner(struct plan *plan, struct error *err)
{
    const char *name = plan->owner ? plan->owner : geteuid() ? NULL : "psmgate";
    const struct passwd *user = name ? getpwnam(name) : NULL;
    int64_t number = -1;
    if (!user && plan->owner && (!parse_int(name, &number) || number < 0 || number > INT32_MAX))
        return fail(err, STATUS_INVALID, "--owner: there is no user named '%.64s'", name);
    plan->uid = user ? user->pw_uid : (uid_t)number;
    plan->gid = user ? user->pw_gid : (gid_t)number;
    return true;
}

static char *make_configuration(const struct plan *plan, const char *dir)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    fprintf(out,
            "; The same on every node: each takes its name from its host name.\n"
            "; `psmgate serve --help` lists the settings; SIGHUP reloads this file.\n\n"
            "listen = %1$s:%2$d\ncluster_key_file = %3$s/cluster.key\n"
            "token_file = %3$s/token\nread_token_file = %3$s/read-token\n",
            *plan->host == '[' ? "[::]" : "0.0.0.0", (int)plan->port, dir);
    if (plan->plain)
        fputs("allow_plain_http = yes\n", out);
    else
        fprintf(out,
                "tls_cert_file = %1$s/tls.crt\ntls_key_file = %1$s/tls.key\n"
                "tls_ca_file = %1$s/ca.crt\n",
                dir);
    /* No [exports] section, so that a setting can be added at the end. */
    fprintf(out, "\npeer = %s=%s://%s:%d\n\n", plan->hostlist, plan->plain ? "http" : "https",
            plan->host, (int)plan->port);
    for (size_t i = 0; i < plan->exports.count; i++)
        fprintf(out, "export = %s\n", plan->exports.items[i]);
    if (!plan->exports.count)
        fputs("; export = scratch=/scratch\n; export = models=/srv/models:ro\n", out);
    fclose(out);
    return text;
}

/* Writes all of the files or none. Only secrets change owner: the gateway cannot edit the rest. */
static bool write_outputs(const struct plan *plan, const struct output *outputs, size_t count,
                          struct error *err)
{
    char path[PATH_MAX];
    struct stat info;
    for (size_t i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%s/%s", plan->dir, outputs[i].name);
        if (outputs[i].text && !lstat(path, &info))
            return fail(err, STATUS_CONFLICT, "%s exists: remove it, or choose another --dir",
                        path);
    }
    size_t tried = 0;
    bool ok = true;
    for (; ok && tried < count; tried++) {
        const struct output *output = &outputs[tried];
        snprintf(path, sizeof path, "%s/%s", plan->dir, output->name);
        ok = !output->text || (file_replace(path, output->text, output->mode, err) &&
                               (output->mode != 0600 || !lchown(path, plan->uid, plan->gid) ||
                                fail_errno(err, "cannot give %s to its owner", path)));
    }
    while (!ok && tried--) {
        snprintf(path, sizeof path, "%s/%s", plan->dir, outputs[tried].name);
        if (outputs[tried].text)
            unlink(path);
    }
    return ok;
}

static void print_next_steps(const struct plan *plan, const char *dir)
{
    printf("Wrote the configuration, cluster key and tokens%s to %s.\n"
           "Copy that folder to %s on %s, keeping owners and modes, and start each gateway:\n\n"
           "  psmgate serve --config %s/psmgate.ini\n\nThen try:\n\n"
           "  curl ",
           plan->plain ? "" : ", and a TLS certificate,", plan->dir, dir, plan->hostlist, dir);
    if (!plan->plain)
        printf("--cacert %s/ca.crt ", dir);
    printf("-H \"Authorization: Bearer $(cat %s/token)\" %s://localhost:%d/v1/peers\n", dir,
           plan->plain ? "http" : "https", (int)plan->port);
}

static bool carry_out(const struct plan *plan, struct error *err)
{
    char absolute[PATH_MAX], secrets[3][SECRET_SIZE];
    umask(022); /* the gateway's user must enter the folder, however strict root's mask is */
    if (!make_folders(plan->dir, 0755, err))
        return false;
    if (!realpath(plan->dir, absolute))
        return fail_errno(err, "cannot use %s", plan->dir);
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        secret_make(secrets[i]);
    const char *dir = plan->install_dir ? plan->install_dir : absolute;
    char *configuration = make_configuration(plan, dir), *certificate = NULL, *key = NULL;
    bool ok = (configuration || fail_memory(err)) && check_text(dir, err) &&
              (plan->plain || certificate_make(&plan->hosts, &certificate, &key, err));
    const struct output outputs[] = {
        {"cluster.key", 0600, secrets[0]},   {"token", 0600, secrets[1]},
        {"read-token", 0600, secrets[2]},    {"tls.key", 0600, key},
        {"tls.crt", 0644, certificate},      {"ca.crt", 0644, certificate},
        {"psmgate.ini", 0644, configuration}};
    ok = ok && write_outputs(plan, outputs, COUNT_OF(outputs), err);
    if (ok)
        print_next_steps(plan, dir);
    free(configuration);
    free(certificate);
    free(key);
    return ok;
}

int init_main(int argc, char **argv)
{
    for (int i = 0; i < argc; i++)
        if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
            return fputs(usage, stdout) < 0;
    struct error err;
    struct plan plan = {.dir = "/etc/psmgate", .host = "{node}", .port = 7470};
    bool understood =
        read_words(&plan, argc, argv, &err) && list_hosts(&plan, &err) && find_owner(&plan, &err);
    bool ok = understood && carry_out(&plan, &err);
    if (!ok)
        fprintf(stderr, "psmgate init: %s\n", err.detail);
    strings_free(&plan.exports);
    strings_free(&plan.hosts);
    return ok ? EXIT_SUCCESS : understood ? EXIT_FAILURE : 2;
}
