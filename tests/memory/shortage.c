/*
 * Each allocation that a request causes fails in turn. The request must still end, the gateway must
 * go on serving, and a success must be a true one.
 */
#include "tests/copying/copying.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define ADDRESS "fi_addr_psmx2://50b02:0"
#define BODY "{\"address\":\"" ADDRESS "\",\"service\":7}"

static atomic_long *countdown;

static void unmap(void *memory)
{
    munmap(memory, sizeof *countdown);
}

/* `a` is the one that is short of memory. */
static struct cluster start(void)
{
    const char *path = format("%s/countdown", test_dir());
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    assert_return_code(ftruncate(fd, sizeof *countdown), 0);
    countdown = mmap(NULL, sizeof *countdown, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    assert_true(countdown != MAP_FAILED);
    test_defer(unmap, countdown);

    struct cluster g = cluster_new("a,b");
    cluster_set(g, "transports", "none");
    g.a->program = BUILD_DIR "/bin/psmgate-short-of-memory";
    gateway_env(g.a, "ALLOCATION_COUNTDOWN", "%s", path);
    gateway_allow(g.a, "out of memory");
    cluster_start(g);
    return g;
}

static long failing; /* the number of the allocation that fails next */
static bool reached; /* whether the last request made that many */

/* Repeats its body until the request that it makes by short_of_memory meets no failure. */
#define FOR_EACH_FAILURE() for (failing = 1, reached = true; reached; failing++)

static struct response short_of_memory(const struct gateway *gateway, struct call call)
{
    *countdown = failing;
    struct response reply = http(gateway, call);
    reached = atomic_exchange(countdown, 0) <= 0;
    assert_true(reached || failing > 1); /* else the allocator is not in place */
    /* With no memory for a request at all, the connection is closed. */
    if (!reply.status && strcasestr(reply.body, "time"))
        FAIL("no reply to %s when allocation %ld fails: %s", call.path, failing, reply.body);
    return reply;
}

static void put_name(const struct gateway *gateway)
{
    struct response reply = http(gateway, (struct call){"PUT", "/v1/names/db", .body = BODY});
    expect(reply, reply.status == 200 ? 200 : 201);
}

TEST(a_name_is_registered_whole_or_not_at_all)
{
    struct cluster g = start();
    FOR_EACH_FAILURE()
    {
        struct response put =
            short_of_memory(g.a, (struct call){"PUT", "/v1/names/db", .body = BODY});
        struct response entry = get(g.a, "/v1/names/db");
        if (put.status != 201 && entry.status == 404)
            continue;
        CHECK(int_of(expect(entry, 200), "service") == 7 && int_of(entry.json, "lease") == 300 &&
                  int_of(entry.json, "generation") > 0,
              entry.json);
        expect(http(g.a, (struct call){.method = "DELETE", .path = "/v1/names/db"}), 204);
    }
}

TEST(a_condition_is_never_dropped)
{
    struct cluster g = start();
    struct call stale = {"DELETE", "/v1/names/db", .headers = {"If-Match: \"999999\""}};
    put_name(g.a);
    FOR_EACH_FAILURE()
    {
        assert_int_not_equal(short_of_memory(g.a, stale).status, 204);
        expect(get(g.a, "/v1/names/db"), 200);
    }
}

static void resolve(const struct gateway *asked)
{
    struct call call = {.path = "/v1/resolve?name=db&fresh"};
    FOR_EACH_FAILURE()
    {
        struct response reply = short_of_memory(asked, call);
        assert_int_not_equal(reply.status, 404);
        if (reply.status == 200)
            assert_string_equal(text_of(reply.json, "address"), ADDRESS);
    }
    assert_string_equal(text_of(expect(http(asked, call), 200), "address"), ADDRESS);
}

TEST(a_lookup_ends_when_the_asking_node_is_short)
{
    struct cluster g = start();
    put_name(g.b);
    resolve(g.a);
}

TEST(a_lookup_ends_when_the_holder_is_short)
{
    struct cluster g = start();
    put_name(g.a);
    resolve(g.b);
}

TEST(a_list_has_no_gaps)
{
    static const struct {
        const char *path, *plural;
        size_t count;
    } lists[] = {{"/v1/peers", "peers", 1},
                 {"/v1/names", "names", 1},
                 {"/v1/cluster/nodes/b?route=/v1/peers", "peers", 1},
                 {"/v1/cluster/summary?wait=30", "nodes", 2}};
    struct cluster g = start();
    put_name(g.a);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        FOR_EACH_FAILURE()
        {
            struct response reply = short_of_memory(g.a, (struct call){.path = lists[i].path});
            if (reply.status == 200)
                assert_int_equal(count_of(reply.json, lists[i].plural), lists[i].count);
        }
        expect(get(g.a, "%s", lists[i].path), 200);
    }
}

TEST(other_routes_end_and_then_work_again)
{
    static const char *const paths[] = {"/metrics",   "/v1/node",      "/v1/health",
                                        "/v1/subnet", "/v1/transfers", "/v1/files/data"};
    struct cluster g = start();
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        FOR_EACH_FAILURE()
        {
            short_of_memory(g.a, (struct call){.path = paths[i]});
        }
        expect(get(g.a, "%s", paths[i]), 200);
    }
}
