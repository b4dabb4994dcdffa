/* The places that a connection can lead to, each in one spelling, so that two can be compared. Any
 * text may come from a session. The functions keep no state. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HOST_MAX_NAME_BYTES = 253, HOST_TEXT_SIZE = 256, TARGET_TEXT_SIZE = HOST_TEXT_SIZE + 8 };

/* IPv4 is held as ::ffff:a.b.c.d, so its prefixes start at this bit. */
enum { ADDRESS_V4_BITS = 96, ADDRESS_BITS = 128 };

struct address {
    uint8_t bytes[16];
};

struct address_range {
    struct address first;
    unsigned bits;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct host {
    char name[HOST_TEXT_SIZE]; /* In lower case, with no last dot. Empty for an address. */
    struct address address;
};

struct target {
    struct host host;
    uint16_t port;
};

bool address_is_v4(struct address address);
bool address_equal(struct address one, struct address other);
bool address_range_holds(struct address_range outer, struct address_range inner);

/* Where packets end up: NAT64 and 6to4 addresses give the IPv4 ones inside them. */
struct address address_unwrap(struct address address);
struct address_range address_range_unwrap(struct address_range range);

/* Whether all of it is on the Internet: not private, loopback, link-local or otherwise special. */
bool address_range_is_public(struct address_range range);
/* Whether all of it is unspecified, multicast or broadcast. Linux takes the first for itself. */
bool address_range_is_void(struct address_range range);

struct address address_from_socket(const struct sockaddr *socket, uint16_t *port);
socklen_t address_to_socket(struct address address, uint16_t port, union socket_address *socket);

/* Each gives NULL, or words like "has an empty label". An address may be in any form that
 * inet_aton() takes, and IPv6 may be in brackets. A target is HOST or HOST:PORT. */
const char *host_parse(const char *text, size_t size, struct host *host);
const char *target_parse(const char *text, size_t size, uint16_t default_port,
                         struct target *target);
/* From 1 to 65535, or else 0. */
uint16_t target_parse_port(const char *text, size_t size);

bool host_equal(const struct host *one, const struct host *other);
/* Both return `text`. Only the second puts IPv6 in brackets. */
char *host_format(const struct host *host, char text[HOST_TEXT_SIZE]);
char *target_format(const struct target *target, char text[TARGET_TEXT_SIZE]);
