/* Init's log ring and the loop's capture, alone and together, against a plain copy of the bytes. */
#include "../../src/core/commands/capture.h"
#include "../../src/guest/init/log_ring.h"
#include "cases.h"
#include "hutch/base/number.h"

enum { ROUNDS = 2000, MAX_TOTAL = 20000 };

static char stream[MAX_TOTAL];

static size_t below(uint64_t *seed, size_t limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*seed >> 33) % limit;
}

/* `allowed` is the most that it may grow to, as when a session's logs are full. */
static void write_more(struct log_ring *log, size_t size, size_t allowed)
{
    size_t wanted = number_min(log_ring_wanted(log, size), allowed);
    if (wanted > log->capacity)
        log_ring_grow(log, wanted);
    log_ring_append(log, stream + log->total_bytes, size);
}

static struct log_ring fill(uint64_t *seed, size_t max_bytes, size_t allowed)
{
    struct log_ring log = {.head_bytes = max_bytes / 2, .tail_bytes = max_bytes - max_bytes / 2};
    for (size_t total = below(seed, MAX_TOTAL); log.total_bytes < total;)
        write_more(&log, number_min(1 + below(seed, 3000), total - log.total_bytes), allowed);
    return log;
}

static struct capture fetch(const struct log_ring *log, size_t max_bytes)
{
    struct capture capture = {0};
    capture_begin(&capture, log->total_bytes, max_bytes);
    while (capture_wanted(&capture)) {
        uint64_t offset = capture.next_offset;
        size_t size = 0;
        const char *data = log_ring_read(log, &offset, &size);
        capture_add(&capture, offset, data, number_min(size, capture_wanted(&capture)));
    }
    return capture;
}

static void check_capture(uint64_t *seed, size_t allowed)
{
    size_t max_bytes = below(seed, MAX_TOTAL / 2);
    struct log_ring log = fill(seed, max_bytes, allowed);
    struct capture capture = fetch(&log, max_bytes);
    size_t kept = capture.head.size + capture.tail.size;
    assert_memory_equal(buffer_text(&capture.head), stream, capture.head.size);
    assert_memory_equal(buffer_text(&capture.tail), stream + log.total_bytes - capture.tail.size,
                        capture.tail.size);
    assert_in_range(kept, number_min(number_min(max_bytes, allowed), log.total_bytes), max_bytes);
    assert_int_equal(capture_join(&capture, TEXT_BASE64), log.total_bytes - kept);
    capture_free(&capture);
    free(log.data);
}

UNIT_TEST(test_a_result_has_the_true_head_and_tail)
{
    for (uint64_t seed = 1, round = 0; round < ROUNDS; round++)
        check_capture(&seed, SIZE_MAX);
}

UNIT_TEST(test_a_log_that_may_not_grow_still_gives_true_bytes_and_counts)
{
    for (uint64_t seed = 2, round = 0; round < ROUNDS; round++)
        check_capture(&seed, 1024);
}

UNIT_TEST(test_a_writer_that_keeps_to_the_room_loses_a_follower_nothing)
{
    for (uint64_t seed = 3, round = 0; round < ROUNDS; round++) {
        struct log_ring log = {.head_bytes = below(&seed, 2000), .tail_bytes = 2000};
        write_more(&log, 1, SIZE_MAX);
        for (uint64_t read = 0; read < MAX_TOTAL;) {
            size_t room = number_min(log_ring_room(&log, read), MAX_TOTAL - log.total_bytes);
            write_more(&log, below(&seed, room + 1), SIZE_MAX);
            uint64_t offset = read;
            size_t size = 0;
            const char *data = log_ring_read(&log, &offset, &size);
            assert_int_equal(offset, read);
            assert_memory_equal(data, stream + read, size);
            read += below(&seed, size + 1);
        }
        free(log.data);
    }
}

int main(void)
{
    uint64_t seed = 0;
    for (size_t i = 0; i < MAX_TOTAL; i++)
        stream[i] = (char)below(&seed, 256);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_result_has_the_true_head_and_tail),
        cmocka_unit_test(test_a_log_that_may_not_grow_still_gives_true_bytes_and_counts),
        cmocka_unit_test(test_a_writer_that_keeps_to_the_room_loses_a_follower_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
