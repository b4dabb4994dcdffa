#include "hutch/wire/gate.h"

#include <sys/socket.h>

const struct gate_socket gate_sockets[GATE_DOOR_COUNT] = {
    [GATE_PROXY] = {SOCK_STREAM, GATE_PROXY_PORT},
    [GATE_TRANSPARENT] = {SOCK_STREAM, GATE_TRANSPARENT_PORT},
    [GATE_DNS] = {SOCK_DGRAM, GATE_DNS_PORT},
    [GATE_DNS_TCP] = {SOCK_STREAM, GATE_DNS_PORT},
    [GATE_BROKER] = {SOCK_STREAM, GATE_BROKER_PORT},
};
