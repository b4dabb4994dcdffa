/* The addresses of a session's gate, on which the loop, the launcher and init agree. */
#pragma once

#include <stdint.h>

/* On 127.0.0.1 in the session. */
enum {
    GATE_DNS_PORT = 53,
    GATE_PROXY_PORT = 9111,
    GATE_BROKER_PORT = 9112,
    GATE_TRANSPARENT_PORT = 9113,
};

enum gate_door {
    GATE_PROXY,
    /* TCP to any other address. getsockname() on what it accepts gives the destination. */
    GATE_TRANSPARENT,
    GATE_DNS, /* UDP */
    GATE_DNS_TCP,
    GATE_BROKER,
    GATE_DOOR_COUNT,
};

/* 198.18.0.0/15, in the host's byte order. The session has the first address, and the rest stand
 * for names. */
#define GATE_RANGE_START UINT32_C(0xc6120000)
#define GATE_RANGE_SIZE (UINT32_C(1) << 17)
#define GATE_OWN_ADDRESS (GATE_RANGE_START + 1)

struct gate_socket {
    int type;
    uint16_t port;
};

extern const struct gate_socket gate_sockets[GATE_DOOR_COUNT];
