/* What the first bytes of a session's connection say: their protocol, and a TLS server name. */
#pragma once

#include "hutch/core/address.h"

enum { OPENING_MAX_BYTES = 64 * 1024 };

enum opening { OPENING_UNDECIDED, OPENING_TLS, OPENING_HTTP, OPENING_OTHER };

enum opening opening_classify(const char *data, size_t size);

enum hello { HELLO_PARTIAL, HELLO_MALFORMED, HELLO_NAMELESS, HELLO_NAMED };

/* Reads a ClientHello, in however many records it comes. */
enum hello opening_read_hello(const char *data, size_t size, struct host *name);
