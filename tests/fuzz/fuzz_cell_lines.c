/* The lines in which a driver reports a cell's results. Each display is passed on as one line, and
 * the same ones are found in all the lines at once as in one line at a time. */
#include "../../src/core/code/results.h"
#include "harness.h"

/* So near the limit that a short input can pass it. */
enum { USED_VALUES = RESULTS_MAX_VALUES - 64 };

void fuzz(const char *data, size_t size)
{
    auto_buffer struct buffer whole = {0};
    size_t values = USED_VALUES;
    results_find_displays(data, size, &values, &whole);
    CHECK(values <= RESULTS_MAX_VALUES && utf8_valid(buffer_text(&whole), whole.size));

    auto_buffer struct buffer split = {0};
    values = USED_VALUES;
    for (size_t at = 0, length = 0; at < size; at += length) {
        const char *end = memchr(data + at, '\n', size - at);
        length = end ? (size_t)(end + 1 - data) - at : size - at;
        size_t before = split.size;
        results_find_displays(data + at, length, &values, &split);
        if (split.size > before)
            CHECK(split.data[before] == '{' &&
                  strchr(split.data + before, '\n') == split.data + split.size - 1);
    }
    CHECK(same_bytes(&whole, &split));
}
