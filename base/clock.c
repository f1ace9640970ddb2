#include "base/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static double read_clock(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

double clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

struct timespec clock_timespec(double seconds)
{
    time_t whole = (time_t)seconds;
    return (struct timespec){whole, (long)((seconds - (double)whole) * 1e9)};
}

void clock_sleep(double seconds)
{
    struct timespec left = clock_timespec(seconds);
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

void clock_format(double wall, char text[TIME_TEXT_SIZE])
{
    /* A time that clock_parse gave may lie just under its millisecond. */
    struct timespec time = clock_timespec(wall + 1e-5);
    struct tm parts;
    size_t used = strftime(text, TIME_TEXT_SIZE, "%FT%T", gmtime_r(&time.tv_sec, &parts));
    snprintf(text + used, TIME_TEXT_SIZE - used, ".%03ldZ", time.tv_nsec / 1000000);
}

bool clock_parse(const char *text, double *wall)
{
    struct tm parts = {0};
    char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    double fraction = rest && *rest == '.' ? strtod(rest, &rest) : 0;
    rest = rest ? strptime(rest, "%z", &parts) : NULL;
    if (!rest || *rest)
        return false;
    long offset = parts.tm_gmtoff;
    *wall = (double)(timegm(&parts) - offset) + fraction;
    return true;
}

json_t *json_time(double wall)
{
    char text[TIME_TEXT_SIZE];
    if (wall == 0)
        return json_null();
    clock_format(wall, text);
    return json_string(text);
}
