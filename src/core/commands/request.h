/* An exec request, and the message to init that it becomes. */
#pragma once

#include "hutch/core/command.h"
#include "hutch/core/text.h"
#include "hutch/wire/init.h"
#include "program.h"

struct command_settings {
    uint64_t timeout_ms;
    uint64_t cpu_limit_ms;
    size_t max_output_bytes;
    enum text_encoding encoding;
    bool stream;
    struct terminal_size terminal;
};

/* What the field table cannot say. */
int request_check(const json_t *fields, struct error *err);

void request_make_id(const struct command_request *request, char id[ID_SIZE]);

struct command_settings request_settings(const json_t *fields);

/* Makes the INIT_SPAWN message and its descriptors. `program` has what comes from the session.
 * Safe on the thread pool. */
int request_to_spawn(const json_t *fields, struct program program, const char *id, uint32_t flags,
                     struct buffer *message, struct wire_fds *fds, struct error *err);
