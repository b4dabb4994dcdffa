/* A session's DNS query. The answer fits its buffer and asks the same question. */
#include "../../src/net/dns_message.h"
#include "harness.h"

#include <arpa/nameser.h>

void fuzz(const char *data, size_t size)
{
    struct dns_query query;
    int code = dns_read_query((const uint8_t *)data, size, &query);
    if (code < 0)
        return;
    CHECK(query.kept_bytes <= size);
    uint8_t answer[DNS_MAX_ANSWER_BYTES];
    const struct in_addr address = {1};
    size_t length = dns_write_answer(&query, code, code ? NULL : &address, answer);
    CHECK(length <= sizeof(answer) && memcmp(answer, data, NS_INT16SZ) == 0);

    struct dns_query again;
    CHECK(dns_read_query(answer, length, &again) < 0);
    answer[2] &= 0x7f;
    CHECK(dns_read_query(answer, length, &again) == code);
    if (code != DNS_NO_ERROR)
        return;
    CHECK(same_text(query.name, again.name) && query.wants_ipv4 == again.wants_ipv4);
    /* A byte before each label and one at the end, so the text hides none of the name. */
    size_t name_bytes = *query.name ? strlen(query.name) + 2 : 1;
    CHECK(name_bytes <= NS_MAXCDNAME && query.kept_bytes == NS_HFIXEDSZ + name_bytes + NS_QFIXEDSZ);
}
