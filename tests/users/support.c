#include "tests/users/support.h"

#include "tests/harness/internal.h"

#include <sys/mount.h>

static void unbind(void *path)
{
    umount2(path, MNT_DETACH);
}

static void extend(const char *name, const char *lines)
{
    char *real = format("/etc/%s", name), *own = format("%s/etc/%s", test_dir(), name);
    write_text(own, format("%s%s", read_text(real), lines));
    assert_int_equal(mount(own, real, NULL, MS_BIND, NULL), 0);
    test_defer(unbind, real);
}

static void add_users(void)
{
    if (geteuid() != 0 ||
        shell("setpriv --reuid %d --regid %d --clear-groups test -x " PSMGATE, ALICE, ALICE).status)
        test_skip("acting as other users needs root, and a build that they can reach");
    mount_tmpfs(format("%s/etc", test_dir()), "mode=755");
    extend("passwd", format("alice:x:%d:%d::/:/bin/sh\nbob:x:%d:%d::/:/bin/sh\n"
                            "carol:x:%d:%d::/:/bin/sh\ngate:x:%d:%d::/:/bin/sh\n"
                            "service:x:471:471::/:/bin/sh\n",
                            ALICE, ALICE, BOB, BOB, CAROL, CAROL, GATEWAY, GATEWAY));
    extend("group", format("alice:x:%d:\nbob:x:%d:\ncarol:x:%d:\nproject:x:%d:alice,bob\n", ALICE,
                           BOB, CAROL, PROJECT));
}

struct cluster cluster_for_users(const char *hostlist)
{
    add_users();
    struct cluster g = cluster_new(hostlist);
    must("chmod 755 %s; chown %d %s/cluster.key", test_dir(), GATEWAY, test_dir());
    for (size_t i = 0; i < g.count; i++) {
        struct gateway *node = g.nodes[i];
        must("cd %s && mkdir own && chmod 755 . && chown %d . token own && cd data && "
             "for user in alice bob carol; do install -d -m 700 -o $user -g $user $user; done && "
             "install -d -m 2770 -g project project && install -d -m 1777 tmp",
             node->dir, GATEWAY);
        node->prefix = format("setpriv --reuid %d --regid %d --clear-groups "
                              "--inh-caps +setuid,+setgid --ambient-caps +setuid,+setgid",
                              GATEWAY, GATEWAY);
        gateway_set(node, "export", "own=%s/own", node->dir);
        gateway_set(node, "user_exports", "data");
        gateway_set(node, "unix_socket", "%s/socket", node->dir);
        gateway_set(node, "job_dir", "%s/jobs", node->dir);
    }
    return g;
}

char *as(const char *user, const struct gateway *gateway)
{
    return format("setpriv --reuid %s --regid $(id -g %s) --init-groups env HOME=/nowhere "
                  "PSMGATE_URL=unix:%s/socket",
                  user, user, gateway->dir);
}

char *run_as(int status, const char *user, const struct gateway *gateway, const char *words, ...)
{
    FORMAT_ARGS(line, words);
    struct output output = shell("%s " PSMGATE " %s", as(user, gateway), line);
    if (output.status != status || strstr(output.text, "Sanitizer"))
        FAIL("%s: psmgate %s: expected exit %d, got %d:\n%s", user, line, status, output.status,
             output.text);
    return output.text;
}

struct gateway *seen_by(const char *user, const struct gateway *gateway)
{
    struct gateway *view = keep(malloc(sizeof *view));
    *view = *gateway;
    view->token = text_of(
        expect(send_json(gateway, "POST", "/v1/tokens", "{'user':'%s'}", user), 201), "token");
    return view;
}

void give_to(const char *user, const char *path)
{
    must("chown -hR %s: %s", user, path);
}

char *ownership(const char *path)
{
    return must("stat --printf '%%U:%%G %%a' %s", path);
}
