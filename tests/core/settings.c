/* Settings from flags, variables and the INI file, and the log. */
#include "base/settings.h"
#include "base/log.h"
#include "tests/core/support.h"

#include <fcntl.h>

static json_t *setting(const struct gateway *gateway, const char *name)
{
    return find_by(at(expect(get(gateway, "/v1/config"), 200), "settings"), "name", name);
}

static const char *shown(const struct gateway *gateway, const char *name)
{
    json_t *row = setting(gateway, name);
    return format("%s %s", dump(at(row, "value")), text_of(row, "origin"));
}

TEST(a_flag_beats_a_variable_beats_the_file_beats_libfabrics_variable)
{
    struct gateway *a = bare_gateway("a");
    configure(a, "conn_timeout = 3\ntimeout = 3\ndelay = 3\npeer = x=http://127.0.0.1:1\n");
    gateway_env(a, "FI_PSM2_CONN_TIMEOUT", "4");
    gateway_env(a, "FI_PSM2_TIMEOUT", "4");
    gateway_env(a, "FI_PSM2_DELAY", "4");
    gateway_env(a, "FI_PSM2_INJECT_SIZE", "4");
    gateway_env(a, "PSMGATE_CONN_TIMEOUT", "2");
    gateway_env(a, "PSMGATE_TIMEOUT", " 2 ");
    gateway_env(a, "PSMGATE_PEERS", "%s", "");
    gateway_env(a, "PSMGATE_EXPORT", "other=/");
    gateway_env(a, "PSMGATE_SERVICE_HOST", "set-by-kubernetes");
    gateway_set(a, "conn-timeout", "1");
    gateway_start(a);
    assert_string_equal(shown(a, "conn_timeout"), "1.0 flag");
    assert_string_equal(shown(a, "timeout"), "2.0 environment");
    assert_string_equal(shown(a, "delay"), "3.0 file");
    assert_string_equal(shown(a, "inject_size"), "4 foreign_environment");
    assert_string_equal(shown(a, "max_endpoints"), "4 default");
    assert_string_equal(shown(a, "peers"), "[\"x=http://127.0.0.1:1\"] file");
    assert_string_equal(shown(a, "exports"), format("[\"data=%s\"] flag", a->data));
    assert_lacks(get(a, "/v1/config").body, a->token);
    assert_lacks(get(a, "/v1/config").body, "the-cluster-key-of-this-test");
}

TEST(libfabrics_variables_keep_their_meaning)
{
    static const char *const rows[][4] = {
        {"FI_PSM2_UUID", "12345678-0000-0000-0000-00000000abcd", "uuid",
         "\"12345678-0000-0000-0000-00000000abcd\""},
        {"FI_PSM2_TAGGED_RMA", "0", "tagged_rma", "false"},
        {"FI_PSM2_TAG_LAYOUT", "TAG60", "tag_layout", "\"tag60\""},
        {"FI_PSM2_LAZY_CONN", "off", "lazy_conn", "false"},
        {"FI_PSM2_DISCONNECT", "Yes", "disconnect", "true"},
        {"FI_PSM2_PROG_AFFINITY", "0:-1", "prog_affinity", "\"0:-1\""},
        {"PSM2_PKEY", "0x8002", "pkey", "\"0x8002\""},
        {"HFI_UNIT", "1", "hfi_unit", "1"}};
    struct gateway *a = bare_gateway("a");
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        gateway_env(a, rows[i][0], "%s", rows[i][1]);
    gateway_unset(a, "name_server");
    gateway_env(a, "PMI_RANK", "0");
    gateway_start(a);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_string_equal(shown(a, rows[i][2]), format("%s foreign_environment", rows[i][3]));
    assert_string_equal(shown(a, "prog_interval"), "1 default");
    assert_string_equal(shown(a, "name_server"), "false default");
}

static void release(void *settings)
{
    settings_free(settings);
}

static struct settings *from_file(const char *text, struct error *err)
{
    char *path = format("%s/psmgate.ini", test_dir());
    write_text(path, text);
    struct settings *settings = settings_load(2, (char *[]){"--config", path}, err);
    test_defer(release, settings);
    return settings;
}

TEST(a_file_reads_the_same_however_it_was_saved_or_typed)
{
    static const char *const files[] = {
        "node_name = n1\nrate_limit = 2048\nstall_timeout = 90\nexport = a=/x y\nexport = "
        "b=/z:ro\n",
        "\xef\xbb\xbfnode_name=n1\r\nrate_limit=2K\r\n\r\nstall_timeout=1.5m\r\n[exports]\r\n"
        "a=/x y\r\nb=/z:ro",
        "# ours\n[Gateway]\n  NODE-NAME\t=\t\"n1\"  ; here\n\tRate_Limit : 2 KiB # too\n"
        "  stall_timeout = '90s'\n[ Exports ]\n  a = /x y\n  b = /z:ro\n",
        "exports = a=/x y, b=/z:ro\nnode_name = n1\nrate_limit = 0x800\nstall_timeout = 90000ms\n"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct error err;
        const struct settings *settings = from_file(files[i], &err);
        if (!settings)
            FAIL("file %zu: %s", i, err.detail);
        assert_string_equal(settings->node_name, "n1");
        assert_int_equal(settings->rate_limit, 2048);
        assert_true(settings->stall_timeout == 90);
        assert_int_equal(settings->exports.count, 2);
        assert_string_equal(settings->exports.items[0], "a=/x y");
        assert_string_equal(settings->exports.items[1], "b=/z:ro");
    }
}

TEST(an_item_may_have_a_settings_name)
{
    struct error err;
    const struct settings *settings =
        from_file("[exports]\nconfig = /x\nexport = publish=/y\n", &err);
    assert_non_null(settings);
    assert_string_equal(settings->exports.items[0], "config=/x");
    assert_string_equal(settings->exports.items[1], "publish=/y");
}

TEST(a_bad_file_is_refused_with_the_line_and_the_nearest_name)
{
    const char *const rows[][2] = {
        {"\n\nmax_endpionts = 2\n",
         "line 3: unknown setting 'max_endpionts': did you mean 'max_endpoints'?"},
        {"tag_layout = tag46\n", "line 1: bad value 'tag46' for tag_layout"},
        {"log_level = degub\n", "did you mean 'debug'"},
        {"log_subsystems = api,peer\n", "did you mean 'peers'"},
        {"max_endpoints = 0\n", "from 1 to 256"},
        {"max_endpoints = 1,5\n", "a whole number"},
        {"stall_timeout = nan\n", "seconds"},
        {"public_read = maybe\n", "yes or no"},
        {"uuid = 1234\n", "write a UUID"},
        {"prog_affinity = 100000\n", "there is no core 100000"},
        {"window = 1\nWindow = 2\n", "line 2: window is already set on line 1"},
        {"window = 1\nnonsense\n", "line 2: expected 'key = value'"},
        {"config = other.ini\n", "cannot name another"},
        {"; ours\rwindow = 1\r", "line 1: a carriage return alone"},
        {"[exports]\na = /x\nstate_dir = /y\n", "line 3: state_dir is a setting: move it above"},
        {"[peers]\nhook = http://h:1\n", "write 'peer = hook=http://h:1'"},
        {format("node_name = %09000d\n", 0), "line 1: longer than"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error err;
        assert_null(from_file(rows[i][0], &err));
        assert_contains(err.detail, rows[i][1]);
    }
}

static const char *refusal(const char *variables, const char *flags)
{
    struct output output =
        shell("%s timeout 20 " PSMGATE " serve --listen %s:0 --state-dir %s/state "
              "--transports none %s",
              variables, test_host(), test_dir(), flags);
    assert_int_equal(output.status, 2); /* on which the unit does not restart */
    assert_lacks(output.text, "Sanitizer");
    return output.text;
}

TEST(bad_flags_and_variables_stop_start_up)
{
    assert_contains(refusal("", "--nodename a"), "did you mean 'node_name'");
    assert_contains(refusal("", "--node-name"), "needs a value");
    assert_contains(refusal("", "--config /nowhere.ini"), "cannot open the configuration");
    assert_contains(refusal("PSMGATE_LISTN=x", ""), "PSMGATE_LISTN: unknown setting");
    assert_contains(refusal("FI_PSM2_TIMEOUT=soon", ""), "FI_PSM2_TIMEOUT: bad value 'soon'");
    assert_contains(refusal("", "--listen 7470"), "HOST:PORT");
    assert_contains(refusal("", "--export data=/nowhere"), "cannot use /nowhere");
    assert_contains(refusal("", "--peer b=ftp://b"), "not a URL");
    assert_contains(refusal("", "--peer 'n[1-2]=http://n:1'"), "{node}");
    must("cd %s && umask 077 && seq 1000 >long", test_dir());
    assert_contains(refusal("", format("--cluster-key-file %s/long", test_dir())), "longer than");
    must("printf 'window = 1\\n' | iconv -t UTF-16 >%s/wide.ini", test_dir());
    assert_contains(refusal("", format("--config %s/wide.ini", test_dir())), "UTF-8");
}

TEST(a_port_that_is_taken_is_worth_a_restart)
{
    struct gateway *a = gateway_new("a");
    gateway_set(a, "transports", "none");
    gateway_start(a);
    struct output output = shell("timeout 20 " PSMGATE " serve --listen %s:%d --state-dir %s/state",
                                 test_host(), a->port, test_dir());
    assert_contains(output.text, "cannot listen");
    assert_int_equal(output.status, 1);
}

TEST(comments_count_towards_the_size_of_a_file)
{
    must("yes '# a comment' | head -c 1048577 >%s/long.ini", test_dir());
    assert_contains(refusal("", format("--config %s/long.ini", test_dir())), "limit of 1 MiB");
}

TEST(help_lists_every_setting)
{
    struct error err;
    const char *help = must(PSMGATE " serve --help");
    json_t *rows = settings_describe(from_file("", &err));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        char *flag = format("--%s", text_at(json_array_get(rows, i), "name"));
        for (char *mark = flag; (mark = strchr(mark, '_'));)
            *mark = '-';
        flag[strlen(flag) - 1] = '\0'; /* a list is shown in the singular */
        assert_contains(help, flag);
    }
    json_decref(rows);
}

static void log_samples(void)
{
    log_warn("api", "<warn>");
    log_trace("peers", "<trace>");
    log_at(LEVEL_INFO, "lanes", "psm2/shm", "<info>");
    log_at(LEVEL_DEBUG, "lanes", "ofi/net", "<debug>");
}

static char *logged(const char *settings, void (*write)(void))
{
    struct error err;
    const char *path = format("%s/log-%d", test_dir(), test_port());
    log_configure(from_file(settings, &err));
    int saved = dup(STDERR_FILENO), file = open(path, O_WRONLY | O_CREAT, 0600);
    dup2(file, STDERR_FILENO);
    write();
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(file);
    return read_text(path);
}

static const char *passing(const char *settings)
{
    const char *words = "";
    for (const char *mark = logged(settings, log_samples); (mark = strchr(mark, '<')); mark++)
        words = format("%s%.*s", words, (int)strcspn(mark, "\n"), mark);
    return words;
}

TEST(the_log_is_filtered_by_level_subsystem_and_transport)
{
    assert_string_equal(passing("log_level = warn"), "<warn>");
    assert_string_equal(passing(""), "<warn><trace>");
    assert_string_equal(passing("log_level = info"), "<warn><trace><info>");
    assert_string_equal(passing("log_level = debug\nlog_subsystems = api,lanes"),
                        "<warn><info><debug>");
    assert_string_equal(passing("log_level = debug\nlog_subsystems = ^api,lanes"), "<trace>");
    assert_string_equal(passing("log_level = debug\nlog_transports = psm2"), "<warn><trace><info>");
    assert_string_equal(passing("log_level = debug\nlog_transports = ^psm2"),
                        "<warn><trace><debug>");
}

static void log_awkward_name(void)
{
    log_at(LEVEL_WARN, "transfers", "psm2/shm", "%s", "a\nwarn \x1b[2J\"\xff");
}

TEST(a_file_name_cannot_forge_a_line_in_either_form)
{
    assert_contains(logged("", log_awkward_name),
                    "Z warn  transfers psm2/shm: a\\x0awarn \\x1b[2J\"\xff\n");
    const char *line = logged("log_format = json", log_awkward_name);
    assert_int_equal(occurrences(line, "\n"), 1);
    json_t *record = json_loads(line, 0, NULL);
    assert_string_equal(text_of(record, "level"), "warn");
    assert_string_equal(text_of(record, "transport"), "psm2/shm");
    assert_string_equal(text_of(record, "message"), "a\nwarn \x1b[2J\"\xee\xbf\xbf");
    json_decref(record);
}

static void log_flood(void)
{
    struct log_site site = {0};
    for (int i = 0; i < 1000; i++)
        log_write(&site, LEVEL_WARN, "api", NULL, "again");
    log_warn("api", "something else");
    WAIT_FOR((log_write(&site, LEVEL_WARN, "api", NULL, "later"), !site.suppressed));
}

TEST(a_flood_of_one_message_is_cut_and_counted)
{
    const char *log = logged("", log_flood);
    assert_in_range(occurrences(log, "again"), 50, 100);
    assert_contains(log, "something else");
    assert_contains(log, "more like this suppressed");
}
