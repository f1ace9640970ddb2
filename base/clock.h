/* Time, in seconds. Any thread. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <time.h>

/* Monotonic: for durations and deadlines. */
double clock_now(void);
/* Since 1970: for what is shown or stored. */
double clock_wall(void);
struct timespec clock_timespec(double seconds);
void clock_sleep(double seconds);

enum {
    TIME_TEXT_SIZE = 32
};
/* RFC 3339 in UTC, to the millisecond. */
void clock_format(double wall, char text[TIME_TEXT_SIZE]);
bool clock_parse(const char *text, double *wall);
/* The same as a JSON string; null for 0. */
json_t *json_time(double wall);
