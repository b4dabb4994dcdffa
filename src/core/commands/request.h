/* An exec request, and the message to init that it becomes. */
#pragma once

#include "hutch/core/command.h"
#include "hutch/data/text.h"
#include "hutch/wire/init.h"
#include "program.h"

struct command_settings {
    uint64_t timeout_ms;
    uint64_t cpu_limit_ms;
    size_t max_output_bytes;
    enum text_encoding encoding;
    bool is_cell;
    bool stream;
    struct terminal_size terminal;
};

/* The fields that a cell has too, and those that it has not. */
extern const struct field request_shared_fields[];
extern const struct field request_exec_fields[];

/* What the field table cannot say. */
int request_check(const json_t *fields, struct error *err);

void request_make_id(const struct command_request *request, char id[ID_SIZE]);

struct command_settings request_settings(const json_t *fields);

/* All of a spawn but its program. */
struct spawn_request request_spawn_header(const struct command_settings *settings, const char *id,
                                          uint32_t flags);

/* Adds a sealed file with that content. */
int request_add_file(struct wire_fds *fds, const char *name, const struct buffer *content,
                     struct error *err);

/* Makes the INIT_SPAWN message and its descriptors. `program` has what comes from the session.
 * Safe on the thread pool. */
int request_to_spawn(const json_t *fields, struct program program, const char *id, uint32_t flags,
                     struct buffer *message, struct wire_fds *fds, struct error *err);
