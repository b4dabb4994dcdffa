/* Writing files: an upload from the pipe, and the files that a run brings along. */
#include "content.h"
#include "entry.h"
#include "failure.h"
#include "gunzip.h"
#include "metadata.h"
#include "operations.h"
#include "protected.h"
#include "replace.h"

#include <errno.h>
#include <unistd.h>

static int check_file_name(const char *text, struct error *err)
{
    if (!path_names_directory(text))
        return 0;
    int rc =
        error_refuse(err, ERROR_INVALID_ARGUMENT, "cannot write %s: it names a directory", text);
    return error_hint(err, rc, "End the path with the file's own name.");
}

static int receive_content(int fd, uint64_t size_bytes, bool is_gzipped)
{
    int rc = content_check_room(fd, size_bytes);
    if (rc == 0)
        rc = request_send_ready(0);
    if (rc < 0)
        return rc;
    int64_t count =
        is_gzipped ? gunzip_relay(STDIN_FILENO, fd) : content_relay(STDIN_FILENO, fd, UINT64_MAX);
    if (count < 0)
        return (int)count;
    struct wire_reader commit;
    rc = request_receive(&commit);
    if (rc < 0)
        return rc;
    return commit.type == WORKER_COMMIT && wire_get_u64(&commit) == (uint64_t)count ? 0 : -EPROTO;
}

int operation_write(struct request *request, struct error *err)
{
    const char *text = wire_get_string(&request->fields);
    uint32_t mode = wire_get_u32(&request->fields);
    uint64_t size_bytes = wire_get_u64(&request->fields);
    bool is_gzipped = wire_get_u32(&request->fields);
    auto_path struct path path = {0};
    auto_replacement struct replacement file = {.fd = -1};
    if (check_file_name(text, err) < 0 ||
        protected_resolve(request, text, PATH_FOLLOW_LAST, &path, err) < 0 ||
        replace_begin(&file, path.real, mode, err) < 0 ||
        metadata_set(file.fd, &request->fields, path.real, err) < 0)
        return -EINVAL;
    int rc = receive_content(file.fd, size_bytes, is_gzipped);
    if (rc == -EBADMSG && is_gzipped)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "cannot write %s: the body is not whole and sound gzip data",
                            path.real);
    if (rc < 0)
        return failure_describe(err, rc, "write", path.real);
    file.announces = request->detailed;
    file.changes_owner = request->detailed;
    rc = replace_commit(&file, err);
    return rc < 0 ? rc : entry_put_path(request, &path, err);
}

/* With a set, only gathers the protected paths into it. */
static int unpack(const struct request *request, struct wire_reader files,
                  struct protected_set *set, struct error *err)
{
    while (wire_get_u32(&files)) {
        size_t size = 0;
        const char *text = wire_get_string(&files);
        uint32_t mode = wire_get_u32(&files);
        const char *data = wire_get_bytes(&files, &size);
        auto_path struct path path = {0};
        if (check_file_name(text, err) < 0 ||
            path_resolve(request, text, PATH_FOLLOW_LAST, &path, err) < 0)
            return -EINVAL;
        if (set)
            protected_add(set, &path);
        else if (replace_whole(path.real, mode, data, size, err) < 0)
            return -EINVAL;
    }
    return set ? protected_verdict(set, err) : 0;
}

int operation_unpack(struct request *request, struct error *err)
{
    struct wire_reader files;
    auto_protected struct protected_set set = protected_begin(request);
    if (request_map_input(&files, err) < 0 || unpack(request, files, &set, err) < 0)
        return -EINVAL;
    return unpack(request, files, NULL, err);
}
