#include "cases.h"

#include "hutch/base/memory.h"
#include "hutch/wire/init.h"

#include <string.h>

static bool is_read(size_t tag_bytes, size_t note_bytes)
{
    auto_free char *tag = memory_format("%*s", (int)tag_bytes, "");
    auto_free char *note = memory_format("%*s", (int)note_bytes, "");
    auto_buffer struct buffer message = {0};
    wire_begin(&message, INIT_SPAWN_TASK, 1);
    init_put_task(&message, &(struct task_label){tag, note});
    struct wire_reader reader = wire_read(message.data, message.size);
    struct task_label label = init_get_task(&reader);
    return !reader.failed && strcmp(label.tag, tag) == 0 && strcmp(label.note, note) == 0;
}

UNIT_TEST(a_label_crosses_whole_up_to_its_limits)
{
    assert_true(is_read(0, 0));
    assert_true(is_read(INIT_MAX_TAG_BYTES, INIT_MAX_NOTE_BYTES));
    assert_false(is_read(INIT_MAX_TAG_BYTES + 1, 0));
    assert_false(is_read(0, INIT_MAX_NOTE_BYTES + 1));
}

UNIT_TEST(a_search_crosses_whole_or_fails)
{
    auto_buffer struct buffer message = {0};
    wire_begin(&message, INIT_FIND_TASK, 1);
    init_put_search(&message, &(struct task_search){TASK_AFTER_PID, UINT32_MAX, "tag"});
    struct wire_reader reader = wire_read(message.data, message.size);
    struct task_search search = init_get_search(&reader);
    assert_false(reader.failed);
    assert_int_equal(search.key, TASK_AFTER_PID);
    assert_int_equal(search.pid, UINT32_MAX);
    assert_string_equal(search.tag, "tag");
    for (size_t size = 0; size < message.size; size++) {
        reader = wire_read(message.data, size);
        (void)init_get_search(&reader);
        assert_true(reader.failed);
    }
}

UNIT_TEST(a_search_by_an_unknown_key_fails)
{
    auto_buffer struct buffer message = {0};
    wire_begin(&message, INIT_FIND_TASK, 1);
    init_put_search(&message, &(struct task_search){TASK_KEY_COUNT});
    struct wire_reader reader = wire_read(message.data, message.size);
    (void)init_get_search(&reader);
    assert_true(reader.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_label_crosses_whole_up_to_its_limits),
        cmocka_unit_test(a_search_crosses_whole_or_fails),
        cmocka_unit_test(a_search_by_an_unknown_key_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
