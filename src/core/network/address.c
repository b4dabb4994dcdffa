#include "hutch/core/address.h"

#include "hutch/base/memory.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MAX_LABEL_BYTES = 63, V4_OFFSET = ADDRESS_V4_BITS / 8 };

#define V4(a, b, c, d, bits)                                                                       \
    {                                                                                              \
        {{[10] = 0xff, 0xff, a, b, c, d}}, ADDRESS_V4_BITS + (bits)                                \
    }

static const struct address_range all_v4 = V4(0, 0, 0, 0, 0);
static const struct address_range global_v6 = {{{0x20}}, 3};

static const struct address_range void_ranges[] = {
    V4(0, 0, 0, 0, 8), V4(224, 0, 0, 0, 4), V4(255, 255, 255, 255, 32), {{{0}}, 128}, {{{0xff}}, 8},
};

static const struct address_range special_ranges[] = {
    V4(0, 0, 0, 0, 8),
    V4(10, 0, 0, 0, 8),
    V4(100, 64, 0, 0, 10), /* Carriers' NAT, and overlay networks. */
    V4(127, 0, 0, 0, 8),
    V4(168, 63, 129, 16, 32), /* Azure's host agent, which only its own machines reach. */
    V4(169, 254, 0, 0, 16),
    V4(172, 16, 0, 0, 12),
    V4(192, 0, 0, 0, 24),
    V4(192, 0, 2, 0, 24),
    V4(192, 88, 99, 0, 24),
    V4(192, 168, 0, 0, 16),
    V4(198, 18, 0, 0, 15),
    V4(198, 51, 100, 0, 24),
    V4(203, 0, 113, 0, 24),
    V4(224, 0, 0, 0, 3),
    {{{0x20, 0x01}}, 23}, /* Teredo is among these. */
    {{{0x20, 0x01, 0x0d, 0xb8}}, 32},
    {{{0x3f, 0xff}}, 20},
};

/* The IPv4 address follows the prefix. */
static const struct address_range wrappers[] = {
    {{{0x00, 0x64, 0xff, 0x9b}}, 96},
    {{{0x20, 0x02}}, 16},
};

bool address_range_holds(struct address_range outer, struct address_range inner)
{
    size_t whole = outer.bits / 8;
    unsigned rest = outer.bits % 8;
    return outer.bits <= inner.bits && memcmp(outer.first.bytes, inner.first.bytes, whole) == 0 &&
           (!rest || (outer.first.bytes[whole] ^ inner.first.bytes[whole]) >> (8 - rest) == 0);
}

bool address_is_v4(struct address address)
{
    return address_range_holds(all_v4, (struct address_range){address, ADDRESS_BITS});
}

bool address_equal(struct address one, struct address other)
{
    return memcmp(one.bytes, other.bytes, sizeof(one.bytes)) == 0;
}

static struct address from_v4(const void *bytes)
{
    struct address address = all_v4.first;
    memcpy(address.bytes + V4_OFFSET, bytes, sizeof(struct in_addr));
    return address;
}

struct address_range address_range_unwrap(struct address_range range)
{
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        if (!address_range_holds(wrappers[i], range))
            continue;
        unsigned bits = ADDRESS_V4_BITS + range.bits - wrappers[i].bits;
        return (struct address_range){from_v4(range.first.bytes + wrappers[i].bits / 8),
                                      bits < ADDRESS_BITS ? bits : ADDRESS_BITS};
    }
    return range;
}

struct address address_unwrap(struct address address)
{
    return address_range_unwrap((struct address_range){address, ADDRESS_BITS}).first;
}

bool address_range_is_public(struct address_range range)
{
    range = address_range_unwrap(range);
    for (size_t i = 0; i < COUNT_OF(special_ranges); i++)
        if (address_range_holds(special_ranges[i], range) ||
            address_range_holds(range, special_ranges[i]))
            return false;
    return address_range_holds(all_v4, range) || address_range_holds(global_v6, range);
}

bool address_range_is_void(struct address_range range)
{
    range = address_range_unwrap(range);
    for (size_t i = 0; i < COUNT_OF(void_ranges); i++)
        if (address_range_holds(void_ranges[i], range))
            return true;
    return false;
}

struct address address_from_socket(const struct sockaddr *socket, uint16_t *port)
{
    const union socket_address *either = (const void *)socket;
    if (socket->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const void *)socket;
        *port = ntohs(v4->sin_port);
        return from_v4(&v4->sin_addr);
    }
    struct address address;
    memcpy(address.bytes, &either->v6.sin6_addr, sizeof(address.bytes));
    *port = ntohs(either->v6.sin6_port);
    return address;
}

socklen_t address_to_socket(struct address address, uint16_t port, union socket_address *socket)
{
    if (address_is_v4(address)) {
        socket->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&socket->v4.sin_addr, address.bytes + V4_OFFSET, sizeof(socket->v4.sin_addr));
        return sizeof(socket->v4);
    }
    socket->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&socket->v6.sin6_addr, address.bytes, sizeof(address.bytes));
    return sizeof(socket->v6);
}

static const char *check_labels(const char *name)
{
    for (const char *label = name;; label++) {
        size_t size = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        label += size;
        if ((unsigned char)*label >= 0x80)
            return "has a name that is not ASCII: write its \"xn--\" form";
        if (*label && *label != '.')
            return "has a name with more than letters, digits, \"-\", \"_\" and \".\"";
        if (!size || size > MAX_LABEL_BYTES)
            return "has a name with a label that is empty or over 63 bytes";
        if (!*label)
            return NULL;
    }
}

/* No top-level domain is a number, and resolvers take what ends in one for an address. */
static bool ends_in_number(const char *name)
{
    const char *dot = strrchr(name, '.');
    const char *last = dot ? dot + 1 : name;
    return strncmp(last, "0x", 2) == 0 ? !last[2 + strspn(last + 2, "0123456789abcdef")]
                                       : !last[strspn(last, "0123456789")];
}

static const char *parse_lowered(char *text, size_t size, struct host *host)
{
    bool bracketed = text[0] == '[' && text[size - 1] == ']';
    if (bracketed || strchr(text, ':')) {
        text[size - bracketed] = '\0';
        return inet_pton(AF_INET6, text + bracketed, host->address.bytes) == 1
                   ? NULL
                   : "has a malformed IPv6 address";
    }
    const char *fault = check_labels(text);
    if (fault)
        return fault;
    if (!ends_in_number(text)) {
        memcpy(host->name, text, size + 1);
        return NULL;
    }
    struct in_addr v4;
    if (!inet_aton(text, &v4))
        return "has a malformed IPv4 address";
    host->address = from_v4(&v4);
    return NULL;
}

const char *host_parse(const char *text, size_t size, struct host *host)
{
    if (size && text[size - 1] == '.')
        size--;
    if (!size)
        return "has no name or address";
    if (size > HOST_MAX_NAME_BYTES)
        return "has a name of over 253 bytes";
    if (memchr(text, '\0', size))
        return "has a NUL in its name";
    char lowered[HOST_TEXT_SIZE] = "";
    for (size_t i = 0; i < size; i++)
        lowered[i] = (char)tolower((unsigned char)text[i]);
    *host = (struct host){0};
    return parse_lowered(lowered, size, host);
}

uint16_t target_parse_port(const char *text, size_t size)
{
    unsigned port = 0;
    for (size_t i = 0; i < size; i++) {
        port = port * 10 + (unsigned)(text[i] - '0');
        if (!isdigit((unsigned char)text[i]) || port > UINT16_MAX)
            return 0;
    }
    return (uint16_t)port;
}

const char *target_parse(const char *text, size_t size, uint16_t default_port,
                         struct target *target)
{
    const char *end = text + size;
    const char *bracket = memchr(text, ']', size);
    const char *from = bracket ? bracket : text;
    const char *colon = memchr(from, ':', (size_t)(end - from));
    target->port = colon ? target_parse_port(colon + 1, (size_t)(end - colon - 1)) : default_port;
    if (!target->port)
        return "needs a port from 1 to 65535";
    return host_parse(text, (size_t)((colon ? colon : end) - text), &target->host);
}

bool host_equal(const struct host *one, const struct host *other)
{
    return strcmp(one->name, other->name) == 0 &&
           (one->name[0] || address_equal(one->address, other->address));
}

char *host_format(const struct host *host, char text[HOST_TEXT_SIZE])
{
    if (host->name[0])
        memcpy(text, host->name, HOST_TEXT_SIZE);
    else if (address_is_v4(host->address))
        (void)inet_ntop(AF_INET, host->address.bytes + V4_OFFSET, text, HOST_TEXT_SIZE);
    else
        (void)inet_ntop(AF_INET6, host->address.bytes, text, HOST_TEXT_SIZE);
    return text;
}

char *target_format(const struct target *target, char text[TARGET_TEXT_SIZE])
{
    char host[HOST_TEXT_SIZE];
    bool bracketed = strchr(host_format(&target->host, host), ':');
    (void)snprintf(text, TARGET_TEXT_SIZE, "%s%s%s:%u", bracketed ? "[" : "", host,
                   bracketed ? "]" : "", target->port);
    return text;
}
