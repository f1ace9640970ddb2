/* The past rates of each port, in rings of a fixed size. Any thread. */
#pragma once

#include "server/fabric/unit.h"

enum history_span {
    SPAN_HOUR,
    SPAN_DAY,
    SPAN_COUNT
};

void rings_record(const struct unit *unit, double step);
/* NULL forgets every unit. */
void rings_forget(const char *unit);
/* {step_seconds, times, series}: the mean rates of each step, oldest first; null in a gap. */
json_t *rings_describe(const char *unit, int port, enum history_span span, double step);
