/* The two clocks, and times as the API writes them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { CLOCK_TEXT_SIZE = 40 };

/* For durations and deadlines. */
uint64_t clock_monotonic_us(void);

/* Since the Unix epoch, for times that are shown or stored. */
int64_t clock_wall_ms(void);

/* RFC 3339 in UTC, with milliseconds. Returns `text`. */
char *clock_format(int64_t wall_ms, char text[CLOCK_TEXT_SIZE]);
/* From RFC 3339, with any offset. */
bool clock_parse(const char *text, int64_t *wall_ms);
