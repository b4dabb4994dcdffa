#include "dns_message.h"

#include <arpa/nameser.h>
#include <string.h>

/* The header's third byte has these, and its fourth the last of them and the code. */
enum { IS_ANSWER = 0x80, OPCODE = 0x78, WANTS_RECURSION = 0x01, HAS_RECURSION = 0x80 };
enum { QUESTION_COUNT_AT = 4, ANSWER_COUNT_AT = 6 };

/* Rules are checked again at each connection, so this only spares queries. */
enum { TTL_S = 10 };

static unsigned get_u16(const uint8_t *data)
{
    return (unsigned)data[0] << 8 | data[1];
}

/* Gives the offset after the name, or 0. Nothing comes before a question that a pointer could lead
 * to, so one is refused like a label that is too long. */
static size_t read_name(const uint8_t *data, size_t size, char name[DNS_NAME_SIZE])
{
    size_t at = NS_HFIXEDSZ;
    size_t length = 0;
    while (at < size && data[at]) {
        size_t end = at + 1 + data[at];
        if (data[at] > NS_MAXLABEL || end >= size || end - NS_HFIXEDSZ >= NS_MAXCDNAME)
            return 0;
        if (length)
            name[length++] = '.';
        for (at++; at < end; at++)
            name[length++] = (char)(data[at] && data[at] != '.' ? data[at] : '?');
    }
    name[length] = '\0';
    return at < size ? at + 1 : 0;
}

int dns_read_query(const uint8_t *data, size_t size, struct dns_query *query)
{
    if (size < NS_HFIXEDSZ || (data[2] & IS_ANSWER))
        return -1;
    *query = (struct dns_query){data, NS_HFIXEDSZ};
    if (data[2] & OPCODE)
        return DNS_NOT_IMPLEMENTED;
    size_t at = get_u16(data + QUESTION_COUNT_AT) == 1 ? read_name(data, size, query->name) : 0;
    if (!at || size - at < NS_QFIXEDSZ)
        return DNS_FORMAT_ERROR;
    query->kept_bytes = at + NS_QFIXEDSZ;
    unsigned type = get_u16(data + at);
    query->wants_ipv4 = type == ns_t_a || type == ns_t_any;
    return get_u16(data + at + 2) == ns_c_in ? DNS_NO_ERROR : DNS_REFUSED;
}

/* Without HAS_RECURSION, clients take an empty answer for a referral and try again. */
size_t dns_write_answer(const struct dns_query *query, enum dns_code code,
                        const struct in_addr *address, uint8_t answer[DNS_MAX_ANSWER_BYTES])
{
    /* A pointer to the question's name, the type, the class, the time to live and the length. */
    static const uint8_t record[] = {
        NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, TTL_S, 0, NS_INADDRSZ};
    size_t size = query->kept_bytes;
    memcpy(answer, query->data, size);
    memset(answer + QUESTION_COUNT_AT, 0, NS_HFIXEDSZ - QUESTION_COUNT_AT);
    answer[2] = IS_ANSWER | (query->data[2] & (OPCODE | WANTS_RECURSION));
    answer[3] = (uint8_t)(HAS_RECURSION | code);
    answer[QUESTION_COUNT_AT + 1] = size > NS_HFIXEDSZ;
    if (!address)
        return size;
    answer[ANSWER_COUNT_AT + 1] = 1;
    memcpy(answer + size, record, sizeof(record));
    memcpy(answer + size + sizeof(record), address, NS_INADDRSZ);
    return size + sizeof(record) + NS_INADDRSZ;
}
