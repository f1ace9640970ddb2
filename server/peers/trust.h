/* The authorities that https peers are verified against. Private to peers/. */
#pragma once

#include "base/settings.h"

#include <curl/curl.h>

/* For the thread that starts or reloads. */
bool trust_stage(const struct settings *settings, struct error *err);
void trust_settle(bool keep);
void trust_stop(void);

/* Any thread. */
void trust_apply(CURL *easy);
