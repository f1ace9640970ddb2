/* The default state folder, the units of rates, and the systemd unit. */
#include "node.h"

#include <inttypes.h>

static const char *top(void)
{
    return format("%s/home/.local/state/psmgate", test_dir());
}

static const char *home(void)
{
    return format("HOME=%s/home XDG_STATE_HOME=", test_dir());
}

/* A gateway with the test's one home folder, whose state is expected in `state`. */
static struct gateway *at_home(const char *name, const char *state)
{
    struct gateway *gateway = gateway_new(name);
    gateway_unset(gateway, "state_dir");
    gateway_unset(gateway, "token_file");
    gateway_env(gateway, "HOME", "%s/home", test_dir());
    gateway_env(gateway, "XDG_STATE_HOME", "%s", "");
    gateway->state = state;
    return gateway;
}

static void start(struct gateway *gateway)
{
    gateway_start(gateway);
    gateway->token = text_trim(read_text(format("%s/token", gateway->state)));
    expect(get(gateway, "/v1/files"), 200);
}

static const char *node_found(const char *variables)
{
    return text_of(parsed(exits(0, run_with(format("%s %s", home(), variables), "ls --json"))),
                   "node");
}

TEST(nodes_with_one_home_have_a_state_folder_each)
{
    start(at_home("a", format("%s/a", top())));
    assert_string_equal(node_found(""), "a");
    start(at_home("b", format("%s/b", top())));
    assert_string_equal(node_found(""), "b");
    assert_string_equal(node_found("PSMGATE_NODE_NAME=a"), "a");
    assert_false(exists(format("%s/journal.db", top())));
}

TEST(an_earlier_state_folder_stays_with_the_first_node_to_start)
{
    struct gateway *a = at_home("a", top()), *b = at_home("b", format("%s/b", top()));
    gateway_set(a, "state_dir", "%s", top());
    start(a);
    expect(send_json(a, "PUT", "/v1/names/kept", "{'address': 'fi_addr_psmx2://50b02:0'}"), 201);
    assert_string_equal(node_found(""), "a");
    assert_contains(gateway_refuses(b), "another psmgate is using");
    gateway_stop(a);

    gateway_unset(a, "state_dir");
    start(a);
    gateway_stop(a);
    start(b);
    expect(get(b, "/v1/names/kept"), 404);
    start(a);
    expect(get(a, "/v1/names/kept"), 200);
    assert_string_equal(node_found(""), "a");
}

TEST(a_rate_means_what_it_says_or_is_refused)
{
    static const struct {
        const char *text;
        int64_t bytes;
    } rates[] = {
        {"0", 0},           {"4096", 4096},         {"200M", 200 * MIB}, {"200m", 200 * MIB},
        {"10GB", 10e9},     {"10GB/s", 10e9},       {"10GBps", 10e9},    {"1GiB", GIB},
        {"10Gb", 1.25e9},   {"10 Gb/s", 1.25e9},    {"10gbit", 1.25e9},  {"10Gbit/s", 1.25e9},
        {"10gbps", 1.25e9}, {"100Mbits", 12500000}, {"8Mib", MIB},       {"8Kb", 1000},
        {"800bps", 100},    {"0x1b", 27},
    };
    static const char *const refused[] = {"10gb", "500mb", "800b", "4bit", "-1", "Gb", "10G/h", ""};
    int64_t bytes;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        if (!parse_rate(rates[i].text, &bytes, &err) || bytes != rates[i].bytes)
            FAIL("'%s' is not read as %" PRId64, rates[i].text, rates[i].bytes);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (parse_rate(refused[i], &bytes, &err))
            FAIL("'%s' is accepted", refused[i]);
}

TEST(the_flag_and_the_setting_take_bits)
{
    struct gateway *a = gateway_new("a");
    gateway_set(a, "rate_limit", "10gb");
    assert_contains(gateway_refuses(a), "could be bits or bytes");
    gateway_unset(a, "rate_limit");
    gateway_set(a, "rate_limit", "10Gb");
    gateway_start(a);
    assert_contains(psmgate(0, a, "config rate_limit").out, "1250000000");
    write_text(in(a, "f"), "x");
    json_t *transfer = parsed(psmgate(0, a, "cp --json --rate-limit 10Gb a:data/f a:data/g"));
    assert_int_equal(int_of(transfer, "rate_limit"), 1250000000);
    assert_contains(psmgate(2, a, "cp --rate-limit 10gb a:data/f a:data/g").err, "bits or bytes");
}

TEST(the_shipped_unit_lets_folders_keep_setgid_and_uploads_their_group)
{
    const char *unit = read_text(SOURCE_DIR "/deploy/psmgate.service.in");
    assert_lacks(unit, "\nRestrictSUIDSGID");
    assert_contains(strstr(unit, "=~@privileged"), "\nSystemCallFilter=fchown fchownat\n");
}
