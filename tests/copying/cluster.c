/* Linked gateways, their lanes and their processes. */
#include "base/hostlist.h"
#include "tests/copying/adapter.h"

#include <glob.h>
#include <sched.h>

struct cluster cluster_new(const char *hostlist)
{
    struct cluster cluster = {0};
    struct strings names = {0};
    struct error err;
    assert_true(hostlist_expand(hostlist, &names, &err) && names.count <= COUNT_OF(cluster.nodes));
    for (; cluster.count < names.count; cluster.count++)
        cluster.nodes[cluster.count] = gateway_new(names.items[cluster.count]);
    strings_free(&names);
    for (size_t i = 0; i < cluster.count; i++)
        for (size_t k = 0; k < i; k++)
            gateway_link(cluster.nodes[i], cluster.nodes[k]);
    cluster_set(cluster, "stall_timeout", "60");
    cluster_set(cluster, "conn_timeout", "60");
    for (size_t i = 0; i < cluster.count && getenv("TEST_ON_ADAPTER"); i++)
        gateway_on_adapter(cluster.nodes[i], 1);
    return cluster;
}

void cluster_set(struct cluster cluster, const char *key, const char *value)
{
    for (size_t i = 0; i < cluster.count; i++)
        gateway_set(cluster.nodes[i], key, "%s", value);
}

void cluster_drop_privileges(struct cluster cluster)
{
    for (size_t i = 0; i < cluster.count && geteuid() == 0; i++)
        cluster.nodes[i]->prefix = "setpriv --bounding-set=-all --inh-caps=-all";
}

void cluster_start(struct cluster cluster)
{
    for (size_t i = 0; i < cluster.count; i++)
        gateway_start(cluster.nodes[i]);
}

struct cluster cluster_up(const char *hostlist)
{
    struct cluster cluster = cluster_new(hostlist);
    cluster_start(cluster);
    return cluster;
}

char *in(const struct gateway *gateway, const char *path_format, ...)
{
    char path[8192];
    va_list args;
    va_start(args, path_format);
    vsnprintf(path, sizeof path, path_format, args);
    va_end(args);
    return format("%s/%s", gateway->data, path);
}

json_t *endpoints_of(const struct gateway *gateway)
{
    return at(expect(get(gateway, "/v1/endpoints"), 200), "endpoints");
}

size_t connected_count(const struct gateway *gateway)
{
    json_t *endpoints = endpoints_of(gateway);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(endpoints); i++)
        count += has_state(json_array_get(endpoints, i), "connected");
    return count;
}

static json_t *connected_to(const json_t *endpoints, const char *peer)
{
    for (size_t i = 0; i < json_array_size(endpoints); i++) {
        json_t *endpoint = json_array_get(endpoints, i);
        if (has_state(endpoint, "connected") && !strcmp(text_of(endpoint, "peer"), peer))
            return endpoint;
    }
    return NULL;
}

json_t *endpoint_to(const struct gateway *gateway, const char *peer)
{
    json_t *endpoint;
    WAIT_FOR((endpoint = connected_to(endpoints_of(gateway), peer)));
    return endpoint;
}

pid_t worker_to(const struct gateway *gateway, const char *peer)
{
    pid_t pid = (pid_t)int_of(endpoint_to(gateway, peer), "pid");
    assert_true(pid > 1); /* it may go to kill() */
    return pid;
}

struct response probe(const struct gateway *gateway, const char *peer, const char *kind)
{
    return send_json(gateway, "POST", "/v1/probes", "{'peer':'%s','kind':'%s'}", peer, kind);
}

json_t *transport_entry(const struct gateway *gateway, const char *name)
{
    json_t *list = expect(get(gateway, "/v1/transports"), 200);
    json_t *entry = find_by(at(list, "transports"), "name", name);
    CHECK(entry, list);
    return entry;
}

uint64_t number_from(const char *variable, uint64_t usual)
{
    const char *text = getenv(variable);
    if (text && !parse_u64(text, &usual))
        FAIL("%s must be a whole number", variable);
    return usual;
}

int own_core(bool last)
{
    cpu_set_t cores;
    assert_int_equal(sched_getaffinity(0, sizeof cores, &cores), 0);
    int found = -1;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &cores) && (last || found < 0))
            found = core;
    return found;
}

char *proc_status(const char *task, const char *key)
{
    char *line = strstr(read_text(format("/proc/%s/status", task)), format("\n%s:", key));
    if (!line)
        FAIL("/proc/%s/status has no %s", task, key);
    line += strlen(key) + 2;
    return text_trim(strsep(&line, "\n"));
}

int64_t peak_memory(pid_t pid)
{
    return strtoll(proc_status(format("%d", pid), "VmHWM"), NULL, 10) * KIB;
}

static size_t match_count(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

size_t child_count(const struct gateway *gateway)
{
    pid_t pids[64];
    return gateway_children(gateway, pids, COUNT_OF(pids));
}

bool has_segment(pid_t pid)
{
    return match_count(format("/dev/shm/psm2_shm.%d%08x*", (int)getuid(), (unsigned)pid)) > 0;
}
