#include "request.h"

#include "../sessions/record.h"
#include "hutch/base/log.h"
#include "hutch/core/core.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_USER_BYTES = 63, MAX_MODE_DIGITS = 5 };

static const char *check_mode(const char *text)
{
    size_t digits = strspn(text, "01234567");
    if (digits && digits <= MAX_MODE_DIGITS && !text[digits] && strtoul(text, NULL, 8) <= ALLPERMS)
        return NULL;
    return "must be an octal mode, like \"0644\"";
}

static const char *check_list_glob(const char *text)
{
    return text[0] == '/' ? "must be relative to the directory in path" : NULL;
}

#define PATH_FIELD(name) name, FIELD_STRING, .required = true, .min = 1, .max = FILES_MAX_PATH_BYTES

const struct field files_reader_fields[] = {
    {"user", FIELD_STRING, .min = 1, .max = MAX_USER_BYTES},
    {0},
};

const struct field files_writer_fields[] = {
    {.type = FIELD_INCLUDE, .members = files_reader_fields},
    {"allow_protected", FIELD_BOOLEAN},
    {0},
};

const struct field files_target_fields[] = {
    {PATH_FIELD("path")},
    {"mode", FIELD_STRING, .rule = check_mode},
    {0},
};

const struct field files_path_fields[] = {
    {PATH_FIELD("path")},
    {.type = FIELD_INCLUDE, .members = files_reader_fields},
    {0},
};

const struct field files_upload_fields[] = {
    {.type = FIELD_INCLUDE, .members = files_target_fields},
    {.type = FIELD_INCLUDE, .members = files_writer_fields},
    {0},
};

const struct field files_list_fields[] = {
    {"path", FIELD_STRING, .max = FILES_MAX_PATH_BYTES},
    {"depth", FIELD_INTEGER, .min = 1, .max = WORKER_MAX_DEPTH},
    {"glob", FIELD_STRING, .max = FILES_MAX_GLOB_BYTES, .rule = check_list_glob},
    {"limit", FIELD_INTEGER, .min = 1, .max = FILES_MAX_LIMIT},
    {"cursor", FIELD_STRING, .max = FILES_MAX_CURSOR_BYTES},
    {.type = FIELD_INCLUDE, .members = files_reader_fields},
    {0},
};

const struct field files_delete_fields[] = {
    {PATH_FIELD("path")},
    {"recursive", FIELD_BOOLEAN},
    {.type = FIELD_INCLUDE, .members = files_writer_fields},
    {0},
};

const struct field files_mkdir_fields[] = {
    {PATH_FIELD("path")},
    {.type = FIELD_INCLUDE, .members = files_writer_fields},
    {0},
};

const struct field files_move_fields[] = {
    {PATH_FIELD("from")},
    {PATH_FIELD("to")},
    {"overwrite", FIELD_BOOLEAN},
    {.type = FIELD_INCLUDE, .members = files_writer_fields},
    {0},
};

const struct field files_view_fields[] = {
    {.type = FIELD_INCLUDE, .members = files_path_fields},
    {"start_line", FIELD_INTEGER, .min = 1},
    {"end_line", FIELD_INTEGER, .min = 1},
    {0},
};

const struct field files_edit_fields[] = {
    {PATH_FIELD("path")},
    {"old", FIELD_STRING, .required = true, .min = 1, .max = FILES_MAX_EDIT_BYTES},
    {"new", FIELD_STRING, .required = true, .max = FILES_MAX_EDIT_BYTES},
    {"all", FIELD_BOOLEAN},
    {.type = FIELD_INCLUDE, .members = files_writer_fields},
    {0},
};

const struct field files_patch_fields[] = {
    {"patch", FIELD_STRING, .required = true, .min = 1, .max = FILES_MAX_PATCH_BYTES},
    {"cwd", FIELD_STRING, .min = 1, .max = FILES_MAX_PATH_BYTES},
    {.type = FIELD_INCLUDE, .members = files_writer_fields},
    {0},
};

const struct field files_search_fields[] = {
    {"pattern", FIELD_STRING, .required = true, .min = 1, .max = FILES_MAX_PATTERN_BYTES},
    {"path", FIELD_STRING, .max = FILES_MAX_PATH_BYTES},
    {"glob", FIELD_STRING, .max = FILES_MAX_GLOB_BYTES, .rule = check_list_glob},
    {"limit", FIELD_INTEGER, .min = 1, .max = FILES_MAX_LIMIT},
    {.type = FIELD_INCLUDE, .members = files_reader_fields},
    {0},
};

const char *const files_archive_formats[] = {
    [WORKER_TAR] = "tar", [WORKER_TAR_GZ] = "tar.gz", [WORKER_ZIP] = "zip", NULL};

static const struct field archive_fields[] = {
    {"path", FIELD_STRING, .max = FILES_MAX_PATH_BYTES},
    {"format", FIELD_CHOICE, .choices = files_archive_formats},
    {0},
};

const struct field files_get_archive_fields[] = {
    {.type = FIELD_INCLUDE, .members = archive_fields},
    {.type = FIELD_INCLUDE, .members = files_reader_fields},
    {0},
};

const struct field files_put_archive_fields[] = {
    {.type = FIELD_INCLUDE, .members = archive_fields},
    {.type = FIELD_INCLUDE, .members = files_writer_fields},
    {0},
};

const struct field files_watch_fields[] = {
    {"path", FIELD_STRING, .max = FILES_MAX_PATH_BYTES},
    {"recursive", FIELD_BOOLEAN},
    {.type = FIELD_INCLUDE, .members = files_reader_fields},
    {0},
};

uint32_t files_request_mode(const json_t *request)
{
    const char *mode = fields_string(request, "mode", NULL);
    return mode ? (uint32_t)strtoul(mode, NULL, 8) : WORKER_NO_MODE;
}

static bool is_on_behalf(const struct session *session, const json_t *request)
{
    return session->spec.allow_root && fields_boolean(request, FILES_AS_ROOT, false);
}

const char *files_request_user(const struct session *session, const json_t *request)
{
    return is_on_behalf(session, request) ? "0:0" : fields_string(request, "user", NULL);
}

struct buffer files_request_begin(enum worker_message type, const char *workdir, uint32_t flags)
{
    struct buffer message = {0};
    wire_begin(&message, type, 0);
    wire_put_u32(&message, flags);
    wire_put_string(&message, workdir);
    return message;
}

struct buffer files_request_for(const struct session *session, const struct actor *actor,
                                enum worker_message type, const char *verb, const json_t *request)
{
    const char *path = fields_string(request, "path", fields_string(request, "from", ""));
    path = fields_string(request, "cwd", path);
    const char *to = fields_string(request, "to", NULL);
    bool allowed = actor && fields_boolean(request, "allow_protected", false);
    if (allowed)
        log_info("allow_protected: tenant %s, request %s, session %s: %s %s%s%s", actor->tenant,
                 actor->request_id, session_id(session), verb, *path ? path : ".", to ? " to " : "",
                 to ? to : "");
    bool in_volume = session->spec.serves_volume || fields_boolean(request, FILES_IN_VOLUME, false);
    uint32_t flags = (allowed ? WORKER_ALLOW_PROTECTED : 0) | (in_volume ? WORKER_IN_VOLUME : 0) |
                     (fields_boolean(request, FILES_DETAILED, false) ? WORKER_DETAILED : 0) |
                     (is_on_behalf(session, request) ? WORKER_ON_BEHALF : 0);
    struct buffer message =
        files_request_begin(type, in_volume ? VIEW_VOLUME_PATH : session_workdir(session), flags);
    if (flags & WORKER_ON_BEHALF)
        wire_put_string(&message, fields_string(request, "user", session_user(session)));
    wire_put_string(&message, path);
    if (to)
        wire_put_string(&message, to);
    return message;
}
