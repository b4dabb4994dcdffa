#include "file_terms.h"

#include "callers.h"
#include "hutch/base/memory.h"
#include "hutch/core/files.h"

#include <string.h>
#include <sys/stat.h>

static int set_text(json_t *request, const char *key, const char *text, const struct field *table,
                    const char *field, struct error *err)
{
    json_auto_t *alone = json_object();
    int rc = fields_add_text(table, alone, field, text, err);
    if (rc == 0)
        rc = fields_check(table, alone, err);
    return rc < 0 ? rc : json_object_set(request, key, fields_get(alone, field));
}

/* envd runs as root, and programs count on writing anywhere. */
json_t *e2b_file_request(const char *user, struct error *err)
{
    json_auto_t *request = json_pack("{sb sb}", FILES_DETAILED, true, FILES_AS_ROOT, true);
    if (user && *user && set_text(request, "user", user, files_reader_fields, "user", err) < 0)
        return NULL;
    return take_ptr(&request);
}

json_t *e2b_file_rpc_request(const struct api_call *call, struct error *err)
{
    auto_free char *user = NULL;
    return e2b_chosen_user(call, &user, err) < 0 ? NULL : e2b_file_request(user, err);
}

/* To envd a relative path starts at the user's home, and only an empty one is the workdir. */
int e2b_file_set_path(json_t *request, const char *key, const char *path, struct error *err)
{
    if (path[0] == '~' && path[1] && path[1] != '/')
        return error_hint(err,
                          error_refuse(err, ERROR_INVALID_ARGUMENT,
                                       "cannot expand another user's home in %s", path),
                          "For a name that starts with ~, put ./ before it.");
    auto_free char *whole = memory_format("%s%s",
                                          !*path                         ? "."
                                          : *path == '/' || *path == '~' ? ""
                                                                         : "~/",
                                          path);
    return set_text(request, key, whole, files_path_fields, "path", err);
}

const char *e2b_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

/* As Go prints a FileMode. */
static json_t *permissions(mode_t mode)
{
    const struct {
        char letter;
        bool applies;
    } kinds[] = {
        {'d', S_ISDIR(mode)},  {'L', S_ISLNK(mode)},  {'D', S_ISBLK(mode) || S_ISCHR(mode)},
        {'p', S_ISFIFO(mode)}, {'S', S_ISSOCK(mode)}, {'u', mode & S_ISUID},
        {'g', mode & S_ISGID}, {'c', S_ISCHR(mode)},  {'t', mode & S_ISVTX},
    };
    static const char rights[] = "rwxrwxrwx";
    char text[COUNT_OF(kinds) + sizeof(rights)];
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].applies)
            text[length++] = kinds[i].letter;
    if (!length)
        text[length++] = '-';
    for (size_t i = 0; rights[i]; i++)
        text[length++] = (char)(mode & (S_IRUSR >> i) ? rights[i] : '-');
    return json_stringn(text, length);
}

/* The SDKs leave an entry of no type out of a list, which must not hide a symlink. */
static const char *type_name(mode_t own, mode_t followed)
{
    return S_ISREG(followed)   ? "FILE_TYPE_FILE"
           : S_ISDIR(followed) ? "FILE_TYPE_DIRECTORY"
           : S_ISLNK(own)      ? "FILE_TYPE_SYMLINK"
                               : NULL;
}

/* A time that a Timestamp cannot hold would make the client refuse the whole reply. */
static const char *timestamp(const char *time)
{
    return strspn(time, "0123456789") == 4 && strncmp(time, "0000", 4) != 0 ? time : NULL;
}

json_t *e2b_file_entry(const json_t *entry)
{
    const char *path = fields_string(entry, "named_path", "");
    mode_t own = (mode_t)fields_integer(entry, "st_mode", 0);
    mode_t followed = (mode_t)fields_integer(entry, "target_st_mode", own);
    return json_pack(
        "{ss ss* ss so si so sO sO ss* ss* so* sO*}", "name", e2b_file_name(path), "type",
        type_name(own, followed), "path", path, "size",
        json_sprintf("%lld", (long long)fields_integer(entry, "size_bytes", 0)), "mode",
        (int)(followed & ACCESSPERMS), "permissions", permissions(own), "owner",
        fields_get(entry, "owner"), "group", fields_get(entry, "group"), "modifiedTime",
        timestamp(fields_string(entry, "modified_at", "")), "symlinkTarget",
        fields_string(entry, "resolved_target", fields_string(entry, "link_target", NULL)),
        "isSymlink", S_ISLNK(own) ? json_true() : NULL, "metadata", fields_get(entry, "metadata"));
}

json_t *e2b_file_written(const json_t *entry)
{
    const char *path = fields_string(entry, "named_path", "");
    return json_pack("{ss ss ss sO*}", "name", e2b_file_name(path), "type", "file", "path", path,
                     "metadata", fields_get(entry, "metadata"));
}

struct error e2b_file_error(const struct error *err)
{
    struct error theirs = *err;
    if (err->code == ERROR_CONFLICT)
        theirs.code = ERROR_INVALID_ARGUMENT;
    return theirs;
}
