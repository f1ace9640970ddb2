/* What the tests of links share. */
#pragma once

#include "tests/copying/adapter.h"

/* The warnings of a gateway whose own link goes down. */
static inline void allow_link_down(struct gateway *gateway)
{
    gateway_allow(gateway, "hfi1_");
}

static inline void use_release(struct gateway *gateway)
{
    gateway->program = BUILD_DIR "/release-410dccf/build/bin/psmgate";
    if (!exists(gateway->program))
        test_skip("the git history lacks release 410dccf");
}

static inline void await_hfi(const struct gateway *gateway, const char *state)
{
    WAIT_FOR(has_state(transport_entry(gateway, "psm2/hfi"), state));
}

static inline void assert_went_by(const json_t *transfer, const char *transport)
{
    CHECK(!strcmp(text_of(transfer, "transport"), transport), transfer);
}

/* The lines of the gateway's log that hold `part`. */
static inline long log_count(const struct gateway *gateway, const char *part)
{
    return strtol(shell("grep -cF -e \"%s\" %s", part, gateway->log).text, NULL, 10);
}
