/* Verifies cosign's signatures with the operator's public keys. No transparency log is asked. */
#pragma once

#include "hutch/base/error.h"

#include <jansson.h>

/* Passes if one of the keys has signed one of the subjects of report_read_received(). Safe on the
 * thread pool. */
int signature_verify(const json_t *public_keys, const json_t *received, struct error *err);
