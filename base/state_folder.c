/*
 * Two kinds of symlink lie beside the nodes' folders, with names that no node can have. The text
 * of each is a node's name. "@owner" is the node that has taken the folder itself, and "@host-HOST"
 * the one that last started on that host.
 */
#include "base/state_folder.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define SYSTEM_FOLDER "/var/lib/psmgate"
#define OWNER_LINK "@owner"

/* `name` may be "". */
static const char *in_top(const char *name, char path[PATH_MAX])
{
    const char *xdg = getenv("XDG_STATE_HOME"), *home = getenv("HOME"), *slash = *name ? "/" : "";
    if (xdg && *xdg)
        snprintf(path, PATH_MAX, "%s/psmgate%s%s", xdg, slash, name);
    else if (home && *home)
        snprintf(path, PATH_MAX, "%s/.local/state/psmgate%s%s", home, slash, name);
    else
        snprintf(path, PATH_MAX, SYSTEM_FOLDER "%s%s", slash, name);
    return path;
}

/* That one is the node's own, and must outlast a container's changing host name. */
static bool is_system_folder(void)
{
    char path[PATH_MAX];
    return !strcmp(in_top("", path), SYSTEM_FOLDER);
}

static bool has(const char *name)
{
    char path[PATH_MAX];
    return !access(in_top(name, path), F_OK);
}

static bool read_node(const char *link, char node[NAME_SIZE])
{
    char path[PATH_MAX];
    ssize_t length = readlink(in_top(link, path), node, NAME_SIZE - 1);
    node[length > 0 ? length : 0] = '\0';
    return name_valid(node);
}

/* Of nodes that make the same link at once, one succeeds. */
static bool write_node(const char *link, const char *node)
{
    char path[PATH_MAX];
    return !symlink(node, in_top(link, path));
}

static bool uses_top(const char *node)
{
    char owner[NAME_SIZE];
    if (read_node(OWNER_LINK, owner))
        return !strcmp(owner, node);
    return !has(node) && (has("journal.db") || has("cluster.key"));
}

void state_folder_default(const char *node, char folder[PATH_MAX])
{
    in_top(is_system_folder() || uses_top(node) ? "" : node, folder);
}

static bool top_is_locked(void)
{
    char path[PATH_MAX];
    int fd = open(in_top("lock", path), O_RDONLY | O_CLOEXEC);
    bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close_fd(&fd);
    return locked;
}

static const char *host_link(char name[NAME_MAX])
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    snprintf(name, NAME_MAX, "@host-%s", host);
    return name;
}

/* A folder that cannot be written is reported by the start that follows. */
void state_folder_claim(const char *node)
{
    char path[PATH_MAX], name[NAME_MAX];
    struct error ignored;
    if (is_system_folder() || !make_folders(in_top("", path), 0700, &ignored))
        return;
    if (uses_top(node) && !read_node(OWNER_LINK, name) && !top_is_locked())
        write_node(OWNER_LINK, node);
    unlink(in_top(host_link(name), path));
    write_node(name, node);
}

bool state_folder_of_host(char folder[PATH_MAX])
{
    char name[NAME_MAX], node[NAME_SIZE];
    bool found = read_node(host_link(name), node);
    if (found)
        state_folder_default(node, folder);
    return found;
}
