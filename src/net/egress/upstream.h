/* A company's proxy, through which the daemon goes out. `upstream` is its checked settings. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/core/rules.h"

enum upstream_names { NAMES_CHECKED, NAMES_PINNED, NAMES_UNCHECKED };

extern const struct field upstream_fields[];

struct target upstream_place(const json_t *upstream);
enum upstream_names upstream_names(const json_t *upstream);
/* A whole header line, or "". */
const char *upstream_authorization(const json_t *upstream);

void upstream_write_connect(const json_t *upstream, const struct target *target,
                            struct buffer *out);
