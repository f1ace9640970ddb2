/* GET /metrics. Any thread. */
#pragma once

#include "api/http/exposition.h"
#include "api/http/request.h"

void get_metrics(struct request *request);

/* metrics_units.c */
void metrics_of_units(struct exposition *text);
