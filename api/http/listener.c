#include "api/http/listener.h"

#include "api/http/tls.h"
#include "base/file.h"
#include "base/net.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static void make_url(struct listeners *listeners, const struct settings *settings)
{
    union address address = {0};
    char host[HOST_SIZE];
    getsockname(listeners->network, &address.any, &(socklen_t){sizeof address}); /* port 0 */
    address_host(&address, host);
    if (!strcmp(host, "0.0.0.0") || !strcmp(host, "::"))
        COPY_TEXT(host, "127.0.0.1");
    if (!listeners->loopback && !tls_covers(host) && tls_covers(settings->node_name))
        COPY_TEXT(host, settings->node_name);
    snprintf(listeners->url, sizeof listeners->url,
             strchr(host, ':') ? "%s://[%s]:%u" : "%s://%s:%u",
             *settings->tls_cert_file ? "https" : "http", host, address_port(&address));
}

static bool open_network(struct listeners *listeners, const struct settings *settings,
                         struct error *err)
{
    union address address;
    if (!address_parse(settings->listen, &address, err))
        return false;
    listeners->loopback = address_is_loopback(&address);
    if (!listeners->loopback && !*settings->tls_cert_file && !settings->allow_plain_http)
        return fail(err, STATUS_INVALID,
                    "%s is not a loopback address, and tokens would cross the network in the "
                    "clear: set tls_cert_file and tls_key_file (`psmgate init` makes them), or "
                    "allow_plain_http",
                    settings->listen);
    listeners->network = address_listen(&address, err);
    return listeners->network >= 0;
}

/* A killed gateway leaves its socket. Anything else at that path is not ours to remove. */
static void remove_if_stale(const struct sockaddr_un *address)
{
    struct stat info;
    if (lstat(address->sun_path, &info) != 0 || !S_ISSOCK(info.st_mode))
        return;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe >= 0 && connect(probe, (const void *)address, sizeof *address) != 0 &&
        errno == ECONNREFUSED)
        unlink(address->sun_path);
    close_fd(&probe);
}

/* Anyone may connect: what they may do follows from who they are. */
static bool open_local(struct listeners *listeners, const char *path, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return fail(err, STATUS_INVALID, "a socket's path has at most %zu bytes",
                    sizeof address.sun_path - 1);
    COPY_TEXT(address.sun_path, path);
    remove_if_stale(&address);
    listeners->local = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listeners->local < 0 || bind(listeners->local, (void *)&address, sizeof address) != 0) {
        close_fd(&listeners->local);
        return fail_errno(err, "cannot make %s", path);
    }
    return (!chmod(path, 0666) && !listen(listeners->local, SOMAXCONN)) ||
           fail_errno(err, "cannot listen on %s", path);
}

/* For the client commands. Not writing what is there already lets a gateway restart on a full disk.
 */
static bool leave_note(const struct settings *settings, const char *name, const char *text,
                       struct error *err)
{
    char path[PATH_MAX], before[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", settings->state_dir, name);
    return (file_read_text(path, before, sizeof before, err) && !strcmp(before, text)) ||
           file_replace(path, text, 0644, err);
}

bool listeners_open(struct listeners *listeners, const struct settings *settings, struct error *err)
{
    if (!open_network(listeners, settings, err))
        return fail_within(err, "listen");
    if (*settings->unix_socket && !open_local(listeners, settings->unix_socket, err))
        return fail_within(err, "unix_socket");
    char folder[PATH_MAX] = "", token_path[2 * PATH_MAX];
    if (*settings->token_file != '/' && !getcwd(folder, sizeof folder))
        return fail_errno(err, "cannot find the working folder");
    snprintf(token_path, sizeof token_path, "%s%s%s", folder, *folder ? "/" : "",
             settings->token_file);
    make_url(listeners, settings);
    return leave_note(settings, "token_path", token_path, err) &&
           leave_note(settings, "url", listeners->url, err);
}

void listeners_close(struct listeners *listeners, const struct settings *settings)
{
    if (listeners->local >= 0)
        unlink(settings->unix_socket);
    close_fd(&listeners->local);
    close_fd(&listeners->network);
}
