/* Every command but those about transfers: usage, finding the gateway, tables and exit statuses. */
#include "run.h"

static struct gateway *a, *b;

static void start_one(void)
{
    a = gateway_new("a");
    gateway_start(a);
}

static void make_two(void)
{
    a = gateway_new("a");
    b = gateway_new("b");
    gateway_link(a, b);
}

/* The words of a table's line, with one space between them. */
static char *squeezed(const char *text)
{
    char *copy = format("%s", text), *to = copy;
    for (const char *at = text; *at; at++)
        if (*at != ' ' || at[1] != ' ')
            *to++ = *at;
    *to = '\0';
    return copy;
}

TEST(mistakes_are_named_before_anything_is_sent)
{
    static const char *const cases[][2] = {
        {"", "Usage: psmgate COMMAND"},
        {"unit", "did you mean 'units'"},
        {"cp --dryrun a:d/x b:d/x", "did you mean '--dry-run'"},
        {"ls -Z", "unknown option '-Z'"},
        {"ls --url", "--url needs a value"},
        {"ls --json=1", "--json takes no value"},
        {"cp a:d/x", "too few arguments"},
        {"peers b", "too many arguments"},
        {"cp '' b:d/x", "a path is empty"},
        {"cp --existing older a:d/x b:d/x", "replace|update|checksum|keep"},
        {"cp --rate-limit fast a:d/x b:d/x", "--rate-limit: expected bytes"},
        {"cp --priority 101 a:d/x b:d/x", "from -100 to 100"},
        {"cp --deadline tomorrow a:d/x b:d/x", "--deadline takes"},
        {"cp --idempotency-key 'a\nb: c' a:d/x b:d/x", "printable"},
        {"names x --set 0x1 --delete", "one of --set"},
        {"names x --delete --node b", "its own node"},
        {"resolve", "give a name"},
        {"ls --timeout 0", "--timeout takes"},
        {"ls --url ftp://x", "must start with http://"},
        {"'\033[2J'", "'\\x1b[2J'"},
    };
    a = gateway_new("a"); /* never started */
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct result result = psmgate(2, a, "%s", cases[i][0]);
        assert_contains(result.err, cases[i][1]);
        assert_string_equal(result.out, "");
    }
}

TEST(finds_the_local_gateway_and_its_token)
{
    a = gateway_new("a");
    gateway_unset(a, "state_dir");
    gateway_unset(a, "token_file");
    gateway_env(a, "XDG_STATE_HOME", "%s", a->dir);
    a->state = format("%s/psmgate/a", a->dir);
    gateway_start(a);
    const char *home = format("XDG_STATE_HOME=%s", a->dir);
    const char *proxy = format("http_proxy=http://%s:%d", test_host(), test_port());
    assert_contains(exits(0, run_with(format("%s %s", home, proxy), "ls")).out, "data");
    exits(0, run_with("", format("--state-dir %s ls", a->state)));
    write_text(format("%s/a.ini", a->dir), format("\xef\xbb\xbfstate_dir = %s\r\n", a->state));
    exits(0, run_with(format("PSMGATE_CONFIG=%s/a.ini", a->dir), "ls"));
    exits(0, run_with(format("%s PSMGATE_URL=%s/", home, a->url), "ls"));
    assert_contains(exits(4, run_with(format("%s PSMGATE_TOKEN=wrong", home), "ls")).err,
                    "the token came from PSMGATE_TOKEN");

    /* Were a's token sent to b, b would say that it is wrong. */
    b = gateway_new("b");
    gateway_start(b);
    const char *elsewhere = format("%s PSMGATE_URL=%s", home, b->url);
    assert_contains(exits(4, run_with(elsewhere, "ls")).err, "needs a token");
    exits(0, run_with(elsewhere, "config node_name"));
    exits(0, run_with("", format("ls --state-dir %s", b->state))); /* its token is not in there */
    exits(0, run_with(elsewhere, format("ls --token-file %s/token", b->dir)));
    exits(0, run_with(format("PSMGATE_URL=' %s ' PSMGATE_TOKEN='%s\r\n'", b->url + 7, b->token),
                      "ls"));
}

TEST(a_missing_gateway_has_its_own_exit_status)
{
    a = gateway_new("a");
    assert_contains(psmgate(5, a, "peers").err, format("%s (from PSMGATE_URL)", a->url));
    assert_string_equal(text_of(parsed(psmgate(5, a, "--json ls")), "error.code"),
                        "gateway_unreachable");
    assert_contains(exits(5, run_with("", format("ls --state-dir %s", a->state))).err,
                    "psmgate serve");
    psmgate(1, a, "ping");
    assert_contains(psmgate(3, a, "check").out, "PSMGATE UNKNOWN: no answer");
    psmgate(3, a, "check --bogus");
    gateway_start(a);
    assert_string_equal(psmgate(0, a, "ping").out, "ok\n");
    assert_contains(psmgate(1, a, "ls >/dev/full").err, "cannot write the output");
    kill(a->pid, SIGSTOP);
    assert_contains(psmgate(3, a, "check").out, "timed out");
}

TEST(ls_browses_any_node)
{
    make_two();
    gateway_set(b, "export", "frozen=%s:ro", b->data);
    gateway_start(a);
    gateway_start(b);
    write_random(format("%s/a b?#%%/f", b->data), 1536, 1);
    must("cd %s && ln -s .. up && touch -d '2020-02-03 04:05:06' a*/f", b->data);
    assert_contains(psmgate(0, a, "ls").out, "SIZE\ndata    read-write  ");
    assert_contains(psmgate(0, a, "ls b:").out, "frozen  read-only");
    const char *top = psmgate(0, a, "ls b:data").out;
    assert_contains(top, " a b?#%/\n");
    assert_contains(top, " up -> ..\n");
    const char *table = "TYPE  MODE     SIZE  MODIFIED             NAME\n"
                        "file  0644  1.5 KiB  2020-02-03 04:05:06  f\n";
    assert_string_equal(psmgate(0, a, "ls 'b:data/a b?#%%/'").out, table);
    assert_string_equal(psmgate(0, b, "ls 'data/a b?#%%/f'").out, table);
    assert_contains(psmgate(3, a, "ls b:data/absent").err, "absent");
    psmgate(3, a, "ls c:");
    psmgate(4, a, "ls b:data/up");
    psmgate(4, a, "ls b:data/../..");
}

TEST(ls_reads_every_page)
{
    start_one();
    must("cd %s && seq 10005 | xargs touch", a->data);
    assert_int_equal(count_of(parsed(psmgate(0, a, "ls --json data")), "entries"), 10005);
}

TEST(control_characters_never_reach_the_terminal)
{
    start_one();
    write_text(format("%s/%s", a->data, NASTY_NAME), "");
    assert_int_equal(symlink(NASTY_NAME, format("%s/link", a->data)), 0);
    const char *table = psmgate(0, a, "ls data").out;
    assert_contains(table, "link -> " NASTY_NAME_SHOWN "\n");
    assert_harmless(table);
    struct result json = psmgate(0, a, "ls data --json");
    assert_harmless(json.out);
    char *name = format("%s", text_of(parsed(json), "entries.1.name"));
    bytes_decode(name);
    assert_string_equal(name, NASTY_NAME);
    const char *complaint = psmgate(3, a, "ls 'data/%s.absent'", NASTY_NAME).err;
    assert_contains(complaint, NASTY_NAME_SHOWN);
    assert_harmless(complaint);
    assert_string_equal(psmgate(0, a, "--complete 'psmgate ls a:data/'").out, "a:data/link\n");
}

TEST(peers_and_config_show_the_cluster)
{
    make_two();
    gateway_set(a, "peer", "gone=http://%s:%d", test_host(), test_port());
    gateway_allow(a, "gone");
    gateway_set(b, "max_endpoints", "3");
    gateway_start(b);
    gateway_start(a);
    const char *table = squeezed(psmgate(0, a, "peers").out);
    assert_contains(table, "\na (this) reachable ");
    assert_contains(table, "\nb reachable ");
    assert_contains(table, "\ngone unreachable - ");
    assert_int_equal(count_of(parsed(psmgate(0, a, "peers -j")), "nodes"), 3);
    assert_string_equal(psmgate(0, a, "config --node b Max-Endpoints").out, "3\n");
    assert_contains(psmgate(3, a, "config max_endpoint").err, "did you mean 'max_endpoints'");
    assert_contains(squeezed(psmgate(0, a, "config").out), "\nmax_endpoints default 4\n");
    assert_lacks(psmgate(0, a, "config --changed").out, "max_endpoints");
    psmgate(1, a, "config --node gone");
}

TEST(units_and_check_follow_the_hardware)
{
    make_two();
    const char *tree = give_units(b, 2, 2);
    gateway_set(b, "sample_interval", "0.1");
    gateway_allow(b, "hfi1_1");
    gateway_start(a);
    gateway_start(b);
    WAIT_FOR(count_of(get(b, "/v1/units").json, "units") == 2);
    const char *table = squeezed(psmgate(0, a, "units --node b").out);
    assert_contains(table, format("\nhfi1_1 1 ACTIVE %d ",
                                  (int)int_of(get(b, "/v1/units/hfi1_1").json, "ports.0.lid")));
    assert_contains(table, " 100 Gb/s ");
    assert_contains(table, "\nSimulated");
    assert_contains(psmgate(0, b, "units hfi1_0").out, "GT/s x16");
    assert_contains(psmgate(0, b, "units hfi1_0 --holders").out, "COMMAND");
    psmgate(3, b, "units hfi1_9");

    assert_string_equal(psmgate(0, b, "check --timeout 60").out,
                        "PSMGATE OK (simulated): 2 active units\n");
    assert_contains(psmgate(2, b, "check --timeout 60 --units 3").out,
                    "2 active units, expected 3");
    must(SAMPLE_SYSFS " down %s hfi1_1", tree);
    WAIT_FOR(!strcmp(text_of(get(b, "/v1/health").json, "status"), "critical"));
    const char *line = psmgate(2, a, "check --timeout 60 --node b").out;
    assert_contains(line, "PSMGATE CRITICAL (simulated): ");
    assert_contains(line, "hfi1_1");
    assert_string_equal(strchr(line, '\n'), "\n");
}

TEST(a_warning_makes_check_exit_1)
{
    a = gateway_new("a");
    must("echo 8 > %s/class/infiniband/hfi1_0/device/current_link_width", give_units(a, 1, 1));
    gateway_start(a);
    WAIT_FOR(count_of(get(a, "/v1/health").json, "findings"));
    assert_string_equal(text_of(parsed(psmgate(1, a, "check --timeout 60 --json")), "status"),
                        "WARNING");
}

TEST(speaks_tls_and_through_the_unix_socket)
{
    a = gateway_new("a");
    const char *etc = format("%s/etc", a->dir), *socket = format("%s/api.sock", a->dir);
    must(PSMGATE " init a --dir %s --host %s --port %d --owner %d", etc, test_host(), a->port,
         (int)getuid());
    gateway_set(a, "config", "%s/psmgate.ini", etc);
    gateway_set(a, "unix_socket", "%s", socket);
    a->url = format("https://%s:%d", test_host(), a->port);
    gateway_start(a);
    assert_contains(psmgate(5, a, "ls").err, "--ca-file");
    psmgate(0, a, "ls --ca-file %s/ca.crt", etc);
    exits(0, run_with(format("PSMGATE_CA_FILE=%s/ca.crt", etc),
                      format("ls --state-dir %s", a->state)));
    exits(0, run_with("", format("ping --config %s/psmgate.ini --state-dir %s", etc, a->state)));
    const char *variables = format("XDG_STATE_HOME=%s PSMGATE_URL=unix:%s", test_dir(), socket);
    assert_contains(exits(0, run_with(variables, "ls")).out, "data");
}

TEST(reload_says_what_changed)
{
    a = gateway_new("a");
    const char *file = format("%s/a.ini", a->dir);
    write_text(file, "");
    gateway_set(a, "config", "%s", file);
    gateway_allow(a, "max_connections needs a restart");
    gateway_allow(a, "not reloaded");
    gateway_start(a);
    write_text(file, "log_level = info\nmax_connections = 300\n");
    assert_string_equal(psmgate(0, a, "reload").out,
                        "Reloaded. Settings changed: log_level\n"
                        "In force only after a restart: max_connections\n");
    write_text(file, "log_level = loud\n");
    assert_contains(psmgate(2, a, "reload").err, "log_level");
}

TEST(names_are_registered_resolved_and_deleted)
{
    make_two();
    gateway_start(b);
    gateway_start(a);
    const char *log = format("%s/resolve.log", test_dir());
    pid_t waiter = background(log, "%s " PSMGATE " resolve --wait 60 job/0", pointing_at(a));
    psmgate(0, b, "names job/0 --set 0x50b02 --service 7 --ttl 10m --metadata 'k=\033[2J\x7f'");
    assert_int_equal(wait_exit(waiter), 0);
    assert_string_equal(read_text(log), "fi_addr_psmx2://50b02:0\n");
    assert_string_equal(psmgate(0, a, "resolve --address 0x50b02 --fresh").out, "job/0\n");
    const char *entry = psmgate(0, a, "resolve --node b --service 7 --long").out;
    assert_contains(squeezed(entry), "\nLID 5\nContext 11\n");
    assert_contains(entry, "{\"k\":");
    assert_harmless(entry);
    assert_contains(squeezed(psmgate(0, a, "names --node b --prefix job/").out),
                    "\njob/0 fi_addr_psmx2://50b02:0 7 ");
    assert_string_equal(psmgate(0, b, "--complete 'psmgate resolve j'").out, "job/0\n");
    assert_int_equal(number_of(parsed(psmgate(0, b, "names job/0 --renew --ttl 1h -j")), "lease"),
                     3600);
    assert_contains(squeezed(psmgate(0, a, "names --node b job/0").out), "\nService 7\n");
    assert_contains(psmgate(2, b, "names x --set nonsense").err, "not an address");
    psmgate(0, b, "names job/0 --delete");
    psmgate(3, b, "names job/0");
    psmgate(3, a, "resolve --fresh job/0");
}

TEST(paths_shows_the_group_and_where_it_came_from)
{
    a = gateway_new("a");
    give_units(a, 1, 1);
    gateway_start(a);
    WAIT_FOR(count_of(get(a, "/v1/units").json, "units"));
    const char *report = squeezed(psmgate(0, a, "paths 0x40 --resolution derived").out);
    assert_contains(report, "From hfi1_0 port 1\nTo LID 64\nRecords derived ");
    assert_contains(report, "\ncontrol ");
    assert_contains(report, "\ndata ");
    assert_contains(report, "\nSimulated");
    json_t *group = parsed(psmgate(0, a, "paths -j 64 --unit hfi1_0 --port 1 --sl 3"));
    assert_int_equal(int_of(group, "paths.0.sl"), 3);
    psmgate(3, a, "paths nowhere");
}
