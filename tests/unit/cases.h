/* cmocka, after the headers that it needs, and what the case tables share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "hutch/base/buffer.h"
#include "hutch/base/memory.h"

/* Bytes that may hold NUL. */
struct bytes {
    const char *data;
    size_t size;
};

#define BYTES(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

#define UNIT_TEST(name) static void name(__attribute__((unused)) void **state)

static inline void assert_holds(const struct buffer *buffer, struct bytes expected)
{
    assert_int_equal(buffer->size, expected.size);
    assert_memory_equal(buffer_text(buffer), expected.data, expected.size + 1);
}
