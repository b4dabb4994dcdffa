#include "cases.h"

#include "hutch/base/fd.h"
#include "hutch/wire/message.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct pair {
    int fd[2];
    char space[WIRE_MAX_MESSAGE_BYTES + 1];
    struct wire_reader reader;
};

static void pair_close(struct pair *pair)
{
    fd_close(&pair->fd[0]);
    fd_close(&pair->fd[1]);
}

#define auto_pair __attribute__((cleanup(pair_close)))

static void pair_open(struct pair *pair)
{
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair->fd), 0);
}

static int receive(struct pair *pair, struct wire_fds *fds)
{
    return wire_receive(pair->fd[1], pair->space, &pair->reader, fds);
}

static void write_sample(struct buffer *message)
{
    wire_begin(message, WIRE_FIRST_TYPE, 1);
    wire_put_u64(message, UINT64_MAX - 1);
    wire_put_bytes(message, "a\0b", 3);
    wire_put_string(message, NULL);
    wire_put_u32(message, 5);
    wire_set_tag(message, 9);
}

UNIT_TEST(fields_come_back_in_order)
{
    auto_buffer struct buffer message = {0};
    write_sample(&message);
    wire_put_string(&message, "from a later version");
    struct wire_reader reader = wire_read(message.data, message.size);
    size_t size = 0;
    assert_int_equal(reader.type, WIRE_FIRST_TYPE);
    assert_int_equal(reader.tag, 9);
    assert_int_equal(wire_get_u64(&reader), UINT64_MAX - 1);
    assert_memory_equal(wire_get_bytes(&reader, &size), "a\0b", 4);
    assert_int_equal(size, 3);
    assert_string_equal(wire_get_string(&reader), "");
    assert_int_equal(wire_get_u32(&reader), 5);
    assert_false(reader.failed);
}

UNIT_TEST(a_message_cut_anywhere_fails)
{
    auto_buffer struct buffer message = {0};
    write_sample(&message);
    for (size_t cut = 0; cut < message.size; cut++) {
        /* An exact copy lets the sanitizer see a read past the end. */
        auto_free char *exact = memcpy(memory_alloc(cut), message.data, cut);
        struct wire_reader reader = wire_read(exact, cut);
        size_t size = 0;
        (void)wire_get_u64(&reader);
        (void)wire_get_bytes(&reader, &size);
        (void)wire_get_string(&reader);
        assert_int_equal(wire_get_u32(&reader), 0);
        assert_true(reader.failed);
    }
}

UNIT_TEST(a_forged_string_fails_and_reads_as_empty)
{
    static const struct {
        uint32_t length;
        struct bytes rest;
    } cases[] = {{UINT32_MAX, BYTES("ab\0")}, {2, BYTES("abc")}, {3, BYTES("a\0b\0")}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        auto_buffer struct buffer message = {0};
        wire_begin(&message, WIRE_OK, 0);
        wire_put_u32(&message, cases[i].length);
        buffer_append(&message, cases[i].rest.data, cases[i].rest.size);
        struct wire_reader reader = wire_read(message.data, message.size);
        assert_string_equal(wire_get_string(&reader), "");
        assert_true(reader.failed);
    }
}

UNIT_TEST(an_error_crosses_whole_unless_its_code_is_unknown)
{
    struct error sent = {.code = ERROR_DISK_FULL, .message = "full %s", .hint = "Make room."};
    struct error got;
    auto_pair struct pair pair = {0};
    pair_open(&pair);
    assert_int_equal(wire_send_error(pair.fd[0], 3, &sent), 0);
    assert_int_equal(receive(&pair, NULL), 0);
    assert_int_equal(pair.reader.type, WIRE_ERROR);
    assert_true(wire_get_error(&pair.reader, &got) < 0);
    assert_int_equal(got.code, sent.code);
    assert_string_equal(got.message, sent.message);
    assert_string_equal(got.hint, sent.hint);

    sent.code = ERROR_CODE_COUNT;
    assert_int_equal(wire_send_error(pair.fd[0], 3, &sent), 0);
    assert_int_equal(receive(&pair, NULL), 0);
    assert_int_equal(wire_get_error(&pair.reader, &got), -EBADMSG);
    assert_int_equal(got.code, ERROR_INTERNAL);
}

UNIT_TEST(descriptors_arrive_only_where_they_are_wanted)
{
    auto_pair struct pair pair = {0};
    auto_buffer struct buffer message = {0};
    auto_close_fds struct wire_fds sent = {0};
    auto_close_fds struct wire_fds got = {0};
    pair_open(&pair);
    wire_begin(&message, WIRE_OK, 0);
    while (sent.count < WIRE_MAX_FDS)
        wire_fds_add(&sent, fd_sealed("sample", "x", 1));
    assert_int_equal(wire_send(pair.fd[0], &message, &sent), 0);
    assert_int_equal(receive(&pair, NULL), -EBADMSG);
    assert_int_equal(wire_send(pair.fd[0], &message, &sent), 0);
    assert_int_equal(receive(&pair, &got), 0);
    assert_int_equal(got.count, WIRE_MAX_FDS);
    assert_int_equal(fcntl(got.fd[0], F_GETFD), FD_CLOEXEC);
    assert_int_equal(read(got.fd[0], pair.space, 2), 1);
}

UNIT_TEST(a_message_of_the_wrong_size_is_refused)
{
    static const struct {
        size_t size;
        int rc;
    } cases[] = {
        {7, -EBADMSG}, {8, 0}, {WIRE_MAX_MESSAGE_BYTES, 0}, {WIRE_MAX_MESSAGE_BYTES + 1, -EBADMSG}};
    auto_pair struct pair pair = {0};
    pair_open(&pair);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(write(pair.fd[0], pair.space, cases[i].size), cases[i].size);
        assert_int_equal(receive(&pair, NULL), cases[i].rc);
    }
    struct buffer large = {.data = pair.space, .size = sizeof(pair.space)};
    assert_int_equal(wire_send(pair.fd[0], &large, NULL), -EMSGSIZE);
}

UNIT_TEST(last_words_are_read_even_if_the_peer_left_ours_unread)
{
    auto_pair struct pair pair = {0};
    pair_open(&pair);
    assert_int_equal(receive(&pair, NULL), -EAGAIN);
    assert_int_equal(wire_send_ok(pair.fd[1], 1), 0);
    assert_int_equal(wire_send_ok(pair.fd[0], 2), 0);
    fd_close(&pair.fd[0]);
    assert_int_equal(receive(&pair, NULL), 0);
    assert_int_equal(pair.reader.tag, 2);
    assert_int_equal(receive(&pair, NULL), -EPIPE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_come_back_in_order),
        cmocka_unit_test(a_message_cut_anywhere_fails),
        cmocka_unit_test(a_forged_string_fails_and_reads_as_empty),
        cmocka_unit_test(an_error_crosses_whole_unless_its_code_is_unknown),
        cmocka_unit_test(descriptors_arrive_only_where_they_are_wanted),
        cmocka_unit_test(a_message_of_the_wrong_size_is_refused),
        cmocka_unit_test(last_words_are_read_even_if_the_peer_left_ours_unread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
