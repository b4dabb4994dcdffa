#include "request.h"

#include "../sessions/spec.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/base/utf8.h"

#include <limits.h>
#include <stdio.h>

/* At least this much of the end of each channel can be read back by offset. */
enum { KEPT_TAIL_BYTES = 1024 * 1024, DEFAULT_OUTPUT_BYTES = 1024 * 1024 };

enum { DEFAULT_ROWS = 24, DEFAULT_COLS = 80 };

/* $0 is bash, or sh where there is none. */
#define LOGIN_SHELL "exec \"$0\" -l"

#define MAX_DURATION_MS (365.0 * 86400000)

static const struct field argument = {NULL, FIELD_STRING, .max = INIT_MAX_ARGUMENT_BYTES - 1};

const struct field request_shared_fields[] = {
    {"cwd", FIELD_STRING, .min = 1, .max = PATH_MAX - 1},
    {"", FIELD_INCLUDE, .members = spec_identity_fields},
    {"timeout_ms", FIELD_INTEGER, .min = 0, .max = MAX_DURATION_MS},
    {"cpu_limit_ms", FIELD_INTEGER, .min = 0, .max = MAX_DURATION_MS},
    {"max_output_bytes", FIELD_INTEGER, .min = 0, .max = COMMAND_MAX_OUTPUT_BYTES},
    {"stream", FIELD_BOOLEAN},
    {"track_changes", FIELD_BOOLEAN},
    {0},
};

const struct field request_exec_fields[] = {
    {"command", FIELD_STRING},
    {"argv", FIELD_ARRAY, .min = 1, .item = &argument},
    {"stdin", FIELD_BYTES},
    {"encoding", FIELD_CHOICE, .choices = text_encoding_names},
    {0},
};

const struct field command_fields[] = {
    {"", FIELD_INCLUDE, .members = request_exec_fields},
    {"", FIELD_INCLUDE, .members = request_shared_fields},
    {0},
};

int request_check(const json_t *fields, struct error *err)
{
    int given = !!fields_get(fields, "command") + !!fields_get(fields, "argv");
    if (given > 1 || (!given && !fields_get(fields, "terminal")))
        return error_hint(err,
                          error_refuse(err, ERROR_INVALID_ARGUMENT,
                                       "exactly one of \"command\" and \"argv\" is required"),
                          "For example {\"command\": \"ls -l\"} or {\"argv\": [\"ls\", \"-l\"]}.");
    return 0;
}

void request_make_id(const struct command_request *request, char id[ID_SIZE])
{
    if (request->lasting_id)
        (void)snprintf(id, ID_SIZE, "%s", request->lasting_id);
    else
        id_make(id, PROCESS_ID_PREFIX);
}

struct command_settings request_settings(const json_t *fields)
{
    const json_t *terminal = fields_get(fields, "terminal");
    return (struct command_settings){
        .timeout_ms = (uint64_t)fields_integer(fields, "timeout_ms", COMMAND_DEFAULT_TIMEOUT_MS),
        .cpu_limit_ms = (uint64_t)fields_integer(fields, "cpu_limit_ms", 0),
        .max_output_bytes =
            (size_t)fields_integer(fields, "max_output_bytes", DEFAULT_OUTPUT_BYTES),
        .encoding = fields_choice(fields, "encoding", text_encoding_names, TEXT_UTF8),
        .is_cell = fields_get(fields, "code"),
        .stream = fields_boolean(fields, "stream", false),
        .terminal = {(uint32_t)fields_integer(terminal, "rows", terminal ? DEFAULT_ROWS : 0),
                     (uint32_t)fields_integer(terminal, "cols", terminal ? DEFAULT_COLS : 0)},
    };
}

int request_add_file(struct wire_fds *fds, const char *name, const struct buffer *content,
                     struct error *err)
{
    int fd = fd_sealed(name, content->data, content->size);
    if (fd < 0) {
        (void)error_set(err, fd, "hand the %s to the session", name);
        err->code = ERROR_NO_CAPACITY;
        return fd;
    }
    wire_fds_add(fds, fd);
    return 0;
}

struct spawn_request request_spawn_header(const struct command_settings *settings, const char *id,
                                          uint32_t flags)
{
    /* A listed process has no result, so its log needs no head. */
    size_t head_bytes = flags & SPAWN_LISTED ? 0 : settings->max_output_bytes / 2;
    return (struct spawn_request){
        .id = id,
        .flags = flags,
        .timeout_ms = settings->timeout_ms,
        .cpu_limit_ms = settings->cpu_limit_ms,
        .head_bytes = (uint32_t)head_bytes,
        .tail_bytes =
            (uint32_t)number_max(settings->max_output_bytes - head_bytes, KEPT_TAIL_BYTES),
        .terminal = settings->terminal,
    };
}

static struct buffer make_label(const json_t *fields)
{
    const json_t *argv = fields_get(fields, "argv");
    struct buffer label = {0};
    buffer_printf(&label, "%.*s", INIT_LABEL_SIZE, fields_string(fields, "command", ""));
    for (size_t i = 0; i < json_array_size(argv) && label.size < INIT_LABEL_SIZE; i++)
        buffer_printf(&label, "%s%.*s", i ? " " : "", INIT_LABEL_SIZE,
                      json_string_value(json_array_get(argv, i)));
    buffer_truncate(&label, INIT_LABEL_SIZE - 1);
    buffer_truncate(&label, label.size - utf8_unfinished_tail(label.data, label.size));
    return label;
}

int request_to_spawn(const json_t *fields, struct program program, const char *id, uint32_t flags,
                     struct buffer *message, struct wire_fds *fds, struct error *err)
{
    struct command_settings settings = request_settings(fields);
    auto_buffer struct buffer encoded = {0};
    auto_buffer struct buffer input = {0};
    program.user = fields_string(fields, "user", program.user);
    program.cwd = fields_string(fields, "cwd", NULL);
    program.script = fields_string(fields, "command", LOGIN_SHELL);
    program.argv = fields_get(fields, "argv");
    if (program.argv)
        program.script = NULL;
    program.call_env = fields_get(fields, "env");
    program_put(&encoded, &program);

    const json_t *stdin_text = fields_get(fields, "stdin");
    int rc = stdin_text ? text_decode(stdin_text, settings.encoding, "stdin", &input, err) : 0;
    size_t label_bytes = flags & SPAWN_TASK ? INIT_MAX_NOTE_BYTES : 0;
    if (rc == 0 && encoded.size + label_bytes > WIRE_MAX_DATA_BYTES) {
        flags |= SPAWN_PROGRAM_FILE;
        rc = request_add_file(fds, "command", &encoded, err);
        buffer_free(&encoded);
    }
    if (rc == 0 && input.size) {
        flags |= SPAWN_INPUT_FILE;
        rc = request_add_file(fds, "input", &input, err);
    }
    if (rc < 0)
        return rc;
    bool listed = flags & SPAWN_LISTED;
    auto_buffer struct buffer label = listed ? make_label(fields) : (struct buffer){0};
    struct spawn_request request = request_spawn_header(&settings, id, flags);
    if (listed && !fields_get(fields, "timeout_ms"))
        request.timeout_ms = 0;
    request.program = encoded.data;
    request.program_size = encoded.size;
    request.label = label.data;
    wire_begin(message, flags & SPAWN_TASK ? INIT_SPAWN_TASK : INIT_SPAWN, 0);
    init_put_spawn(message, &request);
    return 0;
}
