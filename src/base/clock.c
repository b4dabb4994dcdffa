#include "hutch/base/clock.h"

#include <stdio.h>
#include <time.h>

/* RFC 3339 has four digits for the year, and a file's time can be anything. */
static const int64_t first_ms = -62135596800000;
static const int64_t last_ms = 253402300799999;

uint64_t clock_monotonic_us(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

int64_t clock_wall_ms(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

char *clock_format(int64_t wall_ms, char text[CLOCK_TEXT_SIZE])
{
    int64_t clamped = wall_ms < first_ms ? first_ms : wall_ms > last_ms ? last_ms : wall_ms;
    int64_t millis = (clamped - first_ms) % 1000;
    time_t seconds = (clamped - millis) / 1000;
    struct tm parts;
    (void)gmtime_r(&seconds, &parts);
    size_t used = strftime(text, CLOCK_TEXT_SIZE, "%4Y-%m-%dT%H:%M:%S", &parts);
    (void)snprintf(text + used, CLOCK_TEXT_SIZE - used, ".%03dZ", (int)millis);
    return text;
}

bool clock_parse(const char *text, int64_t *wall_ms)
{
    struct tm parts = {0};
    const char *at = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    int64_t millis = 0;
    if (at && *at == '.')
        for (int64_t worth = 100; *++at >= '0' && *at <= '9'; worth /= 10)
            millis += (*at - '0') * worth;
    at = at ? strptime(at, "%z", &parts) : NULL;
    if (!at || *at)
        return false;
    int64_t offset_s = parts.tm_gmtoff;
    *wall_ms = (timegm(&parts) - offset_s) * 1000 + millis;
    return true;
}
