/* DNS queries, which are hostile, and their answers (RFC 1035). Only the header and the question
 * are read, so EDNS is ignored. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DNS_MAX_ANSWER_BYTES = 512, DNS_NAME_SIZE = 256 };

enum dns_code {
    DNS_NO_ERROR,
    DNS_FORMAT_ERROR,
    DNS_SERVER_FAILURE,
    DNS_NO_SUCH_NAME,
    DNS_NOT_IMPLEMENTED,
    DNS_REFUSED,
};

struct dns_query {
    const uint8_t *data;
    size_t kept_bytes; /* The header and, if it is well formed, the question. */
    /* With dots between its labels. A dot or a NUL within one is "?", which no host name has. */
    char name[DNS_NAME_SIZE];
    bool wants_ipv4;
};

/* Gives the code to answer with if the query cannot be served, or -1 if it gets no answer at all.
 * The query borrows the data. */
int dns_read_query(const uint8_t *data, size_t size, struct dns_query *query);

/* `address` may be NULL. Gives the size. */
size_t dns_write_answer(const struct dns_query *query, enum dns_code code,
                        const struct in_addr *address, uint8_t answer[DNS_MAX_ANSWER_BYTES]);
