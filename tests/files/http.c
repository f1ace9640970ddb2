/* /v1/files: downloads, uploads and listings. */
#include "tests/harness/harness.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

static struct gateway *a;

static void start(void)
{
    a = gateway_new("a");
    gateway_start(a);
}

static char *in_data(const char *path)
{
    return format("%s/%s", a->data, path);
}

static struct response ask(const char *method, const char *path, const char *body,
                           const char *header)
{
    return http(a, (struct call){.method = method,
                                 .path = format("/v1/files/data/%s", path),
                                 .body = body,
                                 .headers = {header}});
}

static char *curl_command(void)
{
    return format("curl -sS --noproxy '*' -H 'Authorization: Bearer %s'", a->token);
}

static bool has_staged_file(void)
{
    return strstr(must("ls -A '%s'", a->data), ".psmgate-");
}

TEST(files_of_every_size_go_in_and_out_unchanged)
{
    static const size_t sizes[] = {0, 1, (256 << 10) - 1, 256 << 10, (256 << 10) + 1, 5000001};
    const char *sent = format("%s/sent", test_dir()), *got = format("%s/got", test_dir());
    start();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *url = format("%s/v1/files/data/new/folders/%zu", a->url, i);
        write_random(sent, sizes[i], i + 1);
        assert_contains(must("%s -f -T %s %s", curl_command(), sent, url),
                        format("\"size\":%zu,", sizes[i]));
        assert_true(same_content(sent, in_data(format("new/folders/%zu", i))));
        must("cat %s | %s -f -T - %s-piped", sent, curl_command(), url);
        must("%s -f %s-piped > %s", curl_command(), url, got);
        assert_true(same_content(sent, got));
    }
    struct response head = ask("HEAD", "new/folders/5", NULL, NULL);
    assert_string_equal(header_of(head, "Content-Length"), "5000001");
    assert_string_equal(header_of(head, "Content-Disposition"), "attachment");
    assert_string_equal(must("ls -A %s/uploads-v1", a->state), "");
}

TEST(ranges_follow_rfc_9110)
{
    static const char *const cases[][3] = {
        {"bytes=2-4", "234", "bytes 2-4/10"},
        {"bytes=7-", "789", "bytes 7-9/10"},
        {"Bytes= -2", "89", "bytes 8-9/10"},
        {"bytes=9-99999999999999999999999", "9", "bytes 9-9/10"},
        {"bytes=-50", "0123456789", "bytes 0-9/10"},
        {"bytes=0-1,4-5", "0123456789", ""},
        {"bytes=5-2", "0123456789", ""},
        {"bytes=-", "0123456789", ""},
        {"bytes=3", "0123456789", ""},
        {"lines=1-2", "0123456789", ""},
    };
    start();
    write_text(in_data("f"), "0123456789");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct response reply = ask("GET", "f", NULL, format("Range: %s", cases[i][0]));
        expect(reply, *cases[i][2] ? 206 : 200);
        assert_string_equal(reply.body, cases[i][1]);
        assert_string_equal(header_of(reply, "Content-Range"), cases[i][2]);
    }
    struct response beyond = ask("GET", "f", NULL, "Range: bytes=10-");
    expect_problem(beyond, 416, "range_not_satisfiable", "10 bytes");
    assert_string_equal(header_of(beyond, "Content-Range"), "bytes */10");
    expect(ask("GET", "f", NULL, "Range: bytes=-0"), 416);

    must("truncate -s 5G %1$s && printf end >> %1$s", in_data("huge"));
    assert_string_equal(ask("GET", "huge", NULL, "Range: bytes=5368709120-").body, "end");
    write_random(in_data("big"), 2 << 20, 1);
    must("cd %s && head -c 700001 %s > part && %s -f -C - -o part %s/v1/files/data/big", test_dir(),
         in_data("big"), curl_command(), a->url);
    assert_true(same_content(in_data("big"), format("%s/part", test_dir())));
}

TEST(conditions_guard_reads_and_writes)
{
    start();
    struct response made = ask("PUT", "f?mode=750", "first", "If-None-Match: *");
    assert_string_equal(text_of(expect(made, 201), "mode"), "0750");
    const char *tag = header_of(made, "ETag");
    expect(ask("GET", "f", NULL, format("If-None-Match: %s", tag)), 304);
    expect_problem(ask("PUT", "f", "no", "If-None-Match: *"), 412, "precondition_failed", "exists");
    expect(ask("PUT", "f", "no", "If-Match: \"other\""), 412);
    expect(ask("PUT", "absent", "no", "If-Match: *"), 412);
    assert_string_equal(read_text(in_data("f")), "first");

    json_t *replaced = expect(ask("PUT", "f", "second", format("If-Match: %s", tag)), 200);
    assert_string_equal(text_of(replaced, "mode"), "0750");
    expect(ask("GET", "f", NULL, format("If-Match: %s", tag)), 412);
    struct response stale =
        http(a, (struct call){.path = "/v1/files/data/f",
                              .headers = {"Range: bytes=3-", format("If-Range: %s", tag)}});
    expect(stale, 200);
    assert_string_equal(stale.body, "second");
    assert_false(has_staged_file());
}

TEST(bad_requests_are_refused_and_change_nothing)
{
    a = gateway_new("a");
    write_text(format("%s/reader", a->dir), "a-token-that-only-reads");
    must("chmod 600 %s/reader", a->dir);
    gateway_set(a, "read_token_file", "%s/reader", a->dir);
    gateway_set(a, "export", "frozen=%s:ro", a->data);
    gateway_start(a);
    write_text(in_data("folder/f"), "kept");
    assert_int_equal(mkfifo(in_data("pipe"), 0644), 0);

    const char *path = "/v1/files/data/folder/f";
    expect(http(a, (struct call){.path = path, .token = ""}), 401);
    expect(http(a, (struct call){.path = "/v1/files", .token = ""}), 401);
    expect(http(a, (struct call){.path = path, .token = "a-token-that-only-reads"}), 200);
    expect(http(a, (struct call){"PUT", path, "x", .token = "a-token-that-only-reads"}), 403);
    expect_problem(send_json(a, "PUT", "/v1/files/frozen/folder/f", "x"), 403, "read_only_export",
                   "frozen");
    expect_problem(get(a, "/v1/files/nope/f"), 404, "unknown_export", "nope");
    expect_problem(ask("GET", "absent", NULL, NULL), 404, "not_found", "absent");
    expect_problem(ask("GET", "pipe", NULL, NULL), 409, "wrong_file_type", "regular");
    expect_problem(ask("PUT", "pipe", "x", NULL), 409, "wrong_file_type", "special");
    expect_problem(ask("PUT", "folder", "x", NULL), 409, "wrong_file_type", "folder");
    expect_problem(ask("PUT", "folder/f/g", "x", NULL), 409, "wrong_file_type", "folder/f");
    expect_problem(ask("PUT", "other/", "x", NULL), 400, "invalid_request", "name");
    expect_problem(ask("PUT", "folder/f", NULL, NULL), 400, "invalid_request", "no body");
    expect_problem(ask("PUT", "folder/f?mode=4755", "x", NULL), 400, "invalid_request", "octal");
    expect_problem(ask("PUT", "folder/f", "x", "Content-Range: bytes 1-1/4"), 400,
                   "invalid_request", "whole file");
    expect_problem(ask("PUT", format("%0256d", 0), "x", NULL), 400, "invalid_request", "255");
    expect_problem(ask("GET", "?cursor=zz", NULL, NULL), 400, "invalid_request", "cursor");
    assert_string_equal(read_text(in_data("folder/f")), "kept");
    assert_string_equal(must("ls -A %s", a->data), "folder\npipe\n");
}

TEST(nothing_outside_the_export_is_reached)
{
    static const char *const ways[] = {"../private/f", "%2e%2e/private/f", "..%2Fprivate%2Ff",
                                       "up/private/f", "absolute/f",       "last"};
    start();
    write_text(format("%s/private/f", a->dir), "private");
    write_text(in_data("real/f"), "public");
    must("cd %s && ln -s .. up && ln -s ../private/f last && ln -s %s/private absolute && "
         "ln -s real inside",
         a->data, a->dir);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        expect_problem(ask("GET", ways[i], NULL, NULL), 403, "path_escapes", "export");
        expect(ask("GET", format("%s?list", ways[i]), NULL, NULL), 403);
        expect(ask("PUT", ways[i], "changed", NULL), 403);
    }
    assert_string_equal(must("cd %s/private && ls -A && cat f", a->dir), "f\nprivate");
    expect(ask("PUT", "inside/f", "changed", NULL), 200);
    assert_string_equal(must("cd %s && readlink inside && cat real/f", a->data), "real\nchanged");
}

/* Starts an upload that stays unfinished until the returned pipe is closed. */
static int begin_slow_upload(const char *header, pid_t *curl)
{
    const char *pipe = format("%s/pipe-%d", test_dir(), test_port());
    assert_int_equal(mkfifo(pipe, 0600), 0);
    *curl = background(format("%s/curl.log", test_dir()),
                       "sh -c \"exec %s -f %s -T - %s/v1/files/data/f < %s\"", curl_command(),
                       header, a->url, pipe);
    int fd = open(pipe, O_WRONLY | O_CLOEXEC);
    assert_int_equal(write(fd, "new", 3), 3);
    WAIT_FOR(has_staged_file());
    return fd;
}

TEST(an_unfinished_upload_is_unseen_and_leaves_nothing)
{
    pid_t curl;
    start();
    write_text(in_data("f"), "old");
    int pipe = begin_slow_upload("", &curl);
    assert_string_equal(ask("GET", "f", NULL, NULL).body, "old");
    assert_int_equal(count_of(expect(ask("GET", "", NULL, NULL), 200), "entries"), 1);
    expect(ask("GET", text_trim(must("ls -A %s | grep part", a->data)), NULL, NULL), 400);
    kill(curl, SIGKILL);
    wait_exit(curl);
    close(pipe);
    WAIT_FOR(!has_staged_file());

    pipe = begin_slow_upload("", &curl);
    gateway_kill(a);
    close(pipe);
    assert_true(has_staged_file());
    gateway_start(a);
    WAIT_FOR(!has_staged_file());

    pipe = begin_slow_upload("", &curl);
    gateway_stop(a);
    close(pipe);
    assert_false(has_staged_file());
    assert_string_equal(read_text(in_data("f")), "old");
}

TEST(a_condition_is_checked_again_at_the_end)
{
    pid_t curl;
    start();
    int pipe = begin_slow_upload("-H 'If-None-Match: *'", &curl);
    expect(ask("PUT", "f", "quicker", NULL), 201);
    close(pipe);
    assert_int_equal(wait_exit(curl), CURLE_HTTP_RETURNED_ERROR);
    assert_string_equal(read_text(in_data("f")), "quicker");
}

static size_t change_source(char *data, size_t size, size_t count, void *arg)
{
    (void)data, (void)arg;
    assert_int_equal(utimensat(AT_FDCWD, in_data("f"), NULL, 0), 0);
    return size * count;
}

static void change_source_in_mid_reply(void *curl)
{
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, change_source);
}

TEST(a_download_is_cut_off_when_its_file_changes)
{
    start();
    must("truncate -s 1G %1$s && touch -d yesterday %1$s", in_data("f"));
    struct response reply =
        http(a, (struct call){.path = "/v1/files/data/f", .prepare = change_source_in_mid_reply});
    assert_int_equal(reply.status, 0);
    assert_string_equal(reply.body, curl_easy_strerror(CURLE_PARTIAL_FILE));
}

static void unmount(void *folder)
{
    umount2(folder, MNT_DETACH);
}

TEST(a_full_disk_is_named_and_the_old_file_stays)
{
    a = gateway_new("a");
    if (mount("tmpfs", a->data, "tmpfs", 0, "size=1m"))
        test_skip("mounting a small file system needs root");
    test_defer(unmount, (void *)a->data);
    gateway_start(a);
    write_text(in_data("f"), "old");
    const char *big = format("%s/big", test_dir()), *url = format("%s/v1/files/data/f", a->url);
    write_random(big, 2 << 20, 1);
    const char *told = must("%s -w 'sent %%{size_upload}' -T %s %s", curl_command(), big, url);
    assert_contains(told, "no_space");
    assert_contains(told, "sent 0");
    assert_contains(must("cat %s | %s -T - %s", big, curl_command(), url), "no_space");
    assert_string_equal(must("cd %s && ls -A && cat f", a->data), "f\nold");
}

TEST(a_listing_describes_each_kind_of_entry)
{
    start();
    must("cd %s && mkdir d && mkfifo p && ln -s /nowhere l && printf abc > f && chmod 640 f && "
         "touch -d @-1.5 f",
         a->data);
    expect(ask("PUT", "%FF%20%3Cb%3E%0A%C3%A9+", "odd", NULL), 201);
    assert_string_equal(read_text(in_data("\xff <b>\n\xc3\xa9+")), "odd");
    json_t *listing = expect(get(a, "/v1/files/data"), 200);
    assert_string_equal(text_of(listing, "type"), "folder");
    assert_string_equal(text_of(listing, "entries.0.type"), "folder");
    assert_string_equal(dump(at(listing, "entries.1")),
                        "{\"name\":\"f\",\"type\":\"file\",\"size\":3,\"mode\":\"0640\","
                        "\"mtime\":\"1969-12-31T23:59:58.500Z\",\"target\":null}");
    assert_string_equal(text_of(listing, "entries.2.target"), "/nowhere");
    assert_string_equal(text_of(listing, "entries.3.type"), "other");
    assert_string_equal(text_of(listing, "entries.4.name"), "\uefff <b>\n\u00e9+");
    json_t *one = expect(ask("GET", "f?list", NULL, NULL), 200);
    assert_string_equal(text_of(one, "type"), "file");
    assert_true(json_equal(at(one, "entries.0"), at(listing, "entries.1")));
}

TEST(pages_give_each_name_once_while_the_folder_changes)
{
    start();
    must("cd %s && seq -w 0 499 | xargs touch", a->data);
    int seen = 0;
    for (const char *cursor = ""; cursor;) {
        json_t *page = expect(get(a, "/v1/files/data/?limit=50&cursor=%s", cursor), 200);
        assert_int_equal(count_of(page, "entries"), 50);
        for (int i = 0; i < 50; i++)
            assert_string_equal(text_of(page, format("entries.%d.name", i)),
                                format("%03d", seen++));
        assert_int_equal(unlink(in_data(format("%03d", seen - 1))), 0);
        cursor = json_string_value(at(page, "next_cursor"));
    }
    assert_int_equal(seen, 500);
}

TEST(names_that_are_kept_for_the_next_page_give_way_to_a_change)
{
    start();
    must("cd %s && seq 10 2 58 | xargs touch", a->data);
    WAIT_FOR(time(NULL) > strtol(must("stat -c %%Z %s", a->data), NULL, 10));
    const char *cursor = "", *names = "";
    for (int pages = 1; cursor; pages++) {
        json_t *page = expect(get(a, "/v1/files/data/?limit=5&cursor=%s", cursor), 200);
        names = format("%s %s", names, text_of(page, "entries.0.name"));
        if (pages == 3)
            write_text(in_data("39"), "");
        cursor = json_string_value(at(page, "next_cursor"));
    }
    assert_string_equal(names, " 10 20 30 39 48 58");
}

TEST(one_gateway_lists_the_folders_of_its_peers)
{
    struct gateway *b = gateway_new("b");
    a = gateway_new("a");
    gateway_link(a, b);
    gateway_set(b, "export", "frozen=%s:ro", b->data);
    gateway_allow(a, "b");
    gateway_start(a);
    gateway_start(b);
    write_text(format("%s/\xfe/one", b->data), "1");
    write_text(format("%s/\xfe/two", b->data), "22");
    must("ln -s .. %s/up", b->data);

    assert_int_equal(count_of(expect(get(a, "/v1/files"), 200), "exports"), 1);
    assert_string_equal(text_of(expect(get(a, "/v1/files?node=b"), 200), "exports.1.name"),
                        "frozen");
    json_t *page = expect(get(a, "/v1/files/frozen/%%FE?node=b&limit=1"), 200);
    assert_string_equal(text_of(page, "node"), "b");
    assert_true(bool_at(page, "read_only"));
    page =
        expect(get(a, "/v1/files/data/%%FE?node=b&cursor=%s", text_of(page, "next_cursor")), 200);
    assert_int_equal(int_of(page, "entries.0.size"), 2);
    assert_string_equal(text_of(expect(ask("GET", "%FE/one?node=b", NULL, NULL), 200), "type"),
                        "file");
    expect_problem(ask("GET", "up?node=b", NULL, NULL), 403, "path_escapes", "up");
    expect_problem(get(a, "/v1/files/nope?node=b"), 404, "unknown_export", "b has no export");
    expect_problem(get(a, "/v1/files?node=c"), 404, "unknown_peer", "c");
    gateway_stop(b);
    expect_problem(ask("GET", "?node=b", NULL, NULL), 502, "peer_unreachable", "b");
}
