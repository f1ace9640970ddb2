/* What is wrong with this node, and with its way to a peer. Any thread; nothing here waits. */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

bool doctor_start(const struct settings *settings, struct error *err);

/*
 * The body of GET /v1/health: {status (ok, warning, critical), simulated, findings: [{code,
 * severity, unit, port, neighbor, summary, evidence, remedy}]}, the worst first.
 */
json_t *doctor_health(void);
/* Every code that a finding can have, and then NULL. */
extern const char *const finding_codes[];
/* NULL for another code, and for errors_rising, whose remedy depends on the counter. */
const char *finding_remedy(const char *code);

/* Gives the body of GET /v1/doctor. `peer` may be NULL. Only with `probe` is a lane opened. */
void doctor_examine(const char *peer, bool probe, struct callback callback);
