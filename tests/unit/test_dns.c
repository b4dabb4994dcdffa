#include "../../src/core/network/stand_ins.h"
#include "../../src/net/dns_message.h"
#include "cases.h"
#include "hutch/wire/gate.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HEAD "\xab\xcd\1\0\0\1\0\0\0\0\0\0"
#define A_IN "\0\1\0\1"
#define TEN "0123456789"
#define SIXTY TEN TEN TEN TEN TEN TEN
#define THREE_LABELS "\77" SIXTY "abc\77" SIXTY "abc\77" SIXTY "abc"

UNIT_TEST(test_queries)
{
    static const struct {
        struct bytes data;
        int code;
        const char *name;
    } cases[] = {
        {BYTES(HEAD "\1A\4test\0" A_IN), DNS_NO_ERROR, "A.test"},
        {BYTES(HEAD "\0" A_IN "trailing"), DNS_NO_ERROR, ""},
        {BYTES(HEAD "\3x.y\3x\0y\0" A_IN), DNS_NO_ERROR, "x?y.x?y"},
        {BYTES(HEAD THREE_LABELS "\75" SIXTY "a\0" A_IN), DNS_NO_ERROR},
        {BYTES(HEAD THREE_LABELS "\76" SIXTY "ab\0" A_IN), DNS_FORMAT_ERROR},
        {BYTES(HEAD "\100" SIXTY "abcd\0" A_IN), DNS_FORMAT_ERROR},
        {BYTES(HEAD "\xc0\x0c" A_IN), DNS_FORMAT_ERROR},
        {BYTES(HEAD "\1x\0\0\1\0"), DNS_FORMAT_ERROR},
        {BYTES(HEAD), DNS_FORMAT_ERROR},
        {BYTES(HEAD "\1x\0\0\x10\0\3"), DNS_REFUSED},
        {BYTES("\0\0\1\0\0\2\0\0\0\0\0\0\1x\0" A_IN), DNS_FORMAT_ERROR},
        {BYTES("\0\0\x28\0\0\1\0\0\0\0\0\0\1x\0" A_IN), DNS_NOT_IMPLEMENTED},
        {BYTES("\0\0\x81\0\0\1\0\0\0\0\0\0\1x\0" A_IN), -1},
        {BYTES("\0\0\1"), -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct dns_query query;
        int code = dns_read_query((const uint8_t *)cases[i].data.data, cases[i].data.size, &query);
        if (code != cases[i].code || (cases[i].name && strcmp(query.name, cases[i].name) != 0))
            fail_msg("case %zu gives %d", i, code);
    }
}

/* Each is in a block of its own size, so that a sanitizer sees a read past its end. */
UNIT_TEST(test_every_cut_and_changed_byte_of_a_query)
{
    static const char whole[] = HEAD "\3www\7example\4test\0" A_IN;
    for (size_t size = 1; size < sizeof(whole); size++)
        for (size_t change = 0; change < size * 256; change++) {
            auto_free uint8_t *data = memcpy(memory_alloc(size), whole, size);
            data[change / 256] = (uint8_t)change;
            struct dns_query query;
            uint8_t answer[DNS_MAX_ANSWER_BYTES];
            int code = dns_read_query(data, size, &query);
            if (code >= 0)
                assert_in_range(dns_write_answer(&query, code, NULL, answer), 12, size);
        }
}

UNIT_TEST(test_an_answer)
{
    static const char asked[] = "\xab\xcd\1\x20\0\1\0\0\0\0\0\1\1X\0" A_IN "\0\0\x29 EDNS";
    static const char expected[] =
        "\xab\xcd\x81\x80\0\1\0\1\0\0\0\0\1X\0" A_IN "\xc0\x0c" A_IN "\0\0\0\x0a\0\4\xc6\x12\0\2";
    struct dns_query query;
    uint8_t answer[DNS_MAX_ANSWER_BYTES];
    assert_int_equal(dns_read_query((const uint8_t *)asked, sizeof(asked) - 1, &query), 0);
    assert_int_equal(dns_write_answer(&query, 0, &(struct in_addr){htonl(0xc6120002)}, answer),
                     sizeof(expected) - 1);
    assert_memory_equal(answer, expected, sizeof(expected) - 1);
}

static uint32_t assign(struct stand_ins *table, unsigned number)
{
    auto_free char *name = memory_format("%u.test", number);
    uint32_t address = 0;
    assert_int_equal(stand_ins_assign(table, name, &address), 0);
    return address;
}

static void reload(struct stand_ins *table)
{
    int fd = dup(table->fd);
    stand_ins_free(table);
    stand_ins_load(table, fd);
}

UNIT_TEST(test_an_address_means_its_name_or_nothing)
{
    struct stand_ins table;
    stand_ins_load(&table, memfd_create("names", MFD_CLOEXEC));
    const uint32_t first = assign(&table, 0);
    for (unsigned i = 1; i < STAND_INS_KEPT; i++)
        assert_int_equal(assign(&table, i), first + i);
    reload(&table);
    assert_string_equal(stand_ins_find(&table, first), "0.test");
    assert_int_equal(assign(&table, STAND_INS_KEPT - 1), first + STAND_INS_KEPT - 1);
    assert_null(stand_ins_find(&table, first - 1));
    assert_null(stand_ins_find(&table, first + STAND_INS_KEPT));
    /* One that is about to be forgotten gets a new address. */
    assert_int_equal(assign(&table, 1), first + STAND_INS_KEPT);
    reload(&table);
    assert_null(stand_ins_find(&table, first));
    assert_string_equal(stand_ins_find(&table, first + 1), "1.test");
    assert_string_equal(stand_ins_find(&table, first + STAND_INS_KEPT), "1.test");
    stand_ins_free(&table);
}

UNIT_TEST(test_a_damaged_file_and_the_end_of_the_range)
{
    struct {
        uint32_t serial;
        char name[256];
    } records[STAND_INS_KEPT - 4] = {{1, "misplaced"}, {1}};
    memset(records[1].name, 'x', sizeof(records[1].name));
    records[COUNT_OF(records) - 1].serial = GATE_RANGE_SIZE - 5;
    records[COUNT_OF(records) - 1].name[0] = 'z';
    int fd = memfd_create("names", MFD_CLOEXEC);
    assert_int_equal(write(fd, records, sizeof(records)), sizeof(records));
    struct stand_ins table;
    stand_ins_load(&table, fd);
    uint32_t last = assign(&table, 0);
    assert_int_equal(last, 0xc613fffe);
    for (uint32_t address = GATE_RANGE_START; address < last - 1; address++)
        assert_null(stand_ins_find(&table, address));
    assert_int_equal(stand_ins_assign(&table, "more.test", &(uint32_t){0}), -ENOSPC);
    assert_int_equal(assign(&table, 0), last);
    stand_ins_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_queries),
        cmocka_unit_test(test_every_cut_and_changed_byte_of_a_query),
        cmocka_unit_test(test_an_answer),
        cmocka_unit_test(test_an_address_means_its_name_or_nothing),
        cmocka_unit_test(test_a_damaged_file_and_the_end_of_the_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
