#include "tests/datasets/support.h"

char *changes_of(const struct gateway *gateway, const json_t *transfer, int limit)
{
    const char *lines = "", *cursor = "", *file = format("%s/changes", test_dir());
    while (cursor) {
        json_t *page =
            expect(get(gateway, "/v1/transfers/%s/changes?limit=%d%s%s", text_of(transfer, "id"),
                       limit, *cursor ? "&cursor=" : "", cursor),
                   200);
        for (size_t i = 0; i < count_of(page, "changes"); i++) {
            json_t *change = json_array_get(at(page, "changes"), i);
            lines = format("%s%s %s %s\n", lines, text_of(change, "change"),
                           text_of(change, "node"), text_of(change, "path"));
        }
        cursor = json_string_value(at(page, "next_cursor"));
    }
    write_text(file, lines);
    return must("LC_ALL=C sort %s", file);
}

char *shell_in(const struct gateway *gateway, const char *folder, const char *commands)
{
    return must("set -e; mkdir -p %s; cd %s; %s", in(gateway, "%s", folder),
                in(gateway, "%s", folder), commands);
}

char *paths_of(const struct gateway *gateway)
{
    return must("find %s -mindepth 1 -printf '%%P\\n' | LC_ALL=C sort | tr '\\n' ' '",
                gateway->data);
}

struct response post_remove(const struct gateway *gateway, const char *location,
                            const char *options)
{
    return send_json(gateway, "POST", "/v1/transfers", "{'kind':'remove','destination':'%s'%s%s}",
                     location, *options ? "," : "", options);
}
