/* token */
#include "cli/client.h"
#include "cli/output.h"

static enum exit_status revoke_tokens(void)
{
    json_t *reply = api_do(
        (struct api_call){"DELETE", .path = with_query("/v1/tokens", "user", option_text("user"))});
    const json_t *unreached = member(reply, "unreached");
    if (!shown_as_json(reply))
        say("The tokens of %s are revoked.", text_at(reply, "user"));
    for (size_t i = 0; i < json_array_size(unreached); i++)
        note("psmgate: %s has not confirmed that, and will be told again",
             json_string_value(json_array_get(unreached, i)));
    return json_array_size(unreached) ? EXIT_FAILED : EXIT_OK;
}

static enum exit_status run_token(char **operands)
{
    (void)operands;
    if (option_given("revoke") && !option_given("user"))
        quit_with(STATUS_INVALID, "--revoke needs --user NAME");
    if (option_given("revoke"))
        return revoke_tokens();
    json_t *body = kept(json_pack("{ss*}", "user", option_text("user")));
    if (option_given("ttl"))
        json_object_set_new(body, "ttl", json_real(option_seconds("ttl", 0)));
    json_t *reply = api_do((struct api_call){"POST", .path = "/v1/tokens", .body = body});
    if (!shown_as_json(reply))
        say("%s", text_at(reply, "token"));
    return EXIT_OK;
}

const struct command token_command = {
    .name = "token",
    .operands = "",
    .summary = "Print a personal token, for curl and the dashboard",
    .details = "It is good on every node, for your own files and transfers.",
    .examples = "token --ttl 8h\n"
                "token --revoke --user alice",
    .options = {{"ttl", 0, "TIME", "How long it lasts (12h), up to 30d."},
                {"revoke", 0, NULL, "End every token that the user has now."},
                USER_OPTION},
    .run = run_token,
};
