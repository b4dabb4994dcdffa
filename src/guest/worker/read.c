/* A download. The loop is told the size first and counts the bytes, so it sees a short one. */
#include "read.h"

#include "content.h"
#include "failure.h"
#include "operations.h"
#include "path.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/wire/range.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Files in /proc and /sys claim a size of nothing or of one page, whatever they hold, so a file
 * that looks small is read before its size is told. */
enum { DOUBTFUL_BYTES = 64 * 1024, MAX_UNSIZED_BYTES = 16 * 1024 * 1024 };

static int send_held(const struct buffer *content, struct range range)
{
    range = range_fit(range, content->size);
    int rc = request_send_ready(content->size);
    return rc < 0 ? rc
                  : content_write(STDOUT_FILENO, buffer_text(content) + range.offset, range.count);
}

static int send_from_file(int fd, uint64_t size_bytes, struct range range)
{
    range = range_fit(range, size_bytes);
    if (lseek(fd, (off_t)range.offset, SEEK_SET) < 0)
        return -errno;
    int rc = request_send_ready(size_bytes);
    if (rc < 0)
        return rc;
    int64_t count = content_relay(fd, STDOUT_FILENO, range.count);
    if (count < 0)
        return (int)count;
    return (uint64_t)count < range.count ? -ENODATA : 0;
}

int read_send_file(int fd, struct stat *status, struct range range)
{
    if (status->st_size <= DOUBTFUL_BYTES) {
        auto_buffer struct buffer content = {0};
        int rc = fd_read_all(fd, &content, MAX_UNSIZED_BYTES);
        if (rc == 0)
            return send_held(&content, range);
        /* An ordinary file may have grown that much meanwhile. */
        if (rc != -EFBIG || fstat(fd, status) < 0 || status->st_size <= DOUBTFUL_BYTES)
            return rc;
    }
    return send_from_file(fd, (uint64_t)status->st_size, range);
}

int operation_read(struct request *request, struct error *err)
{
    auto_free char *path = NULL;
    if (path_to_open(request, wire_get_string(&request->fields), &path, err) < 0)
        return -EINVAL;
    struct range range = range_get(&request->fields);
    struct stat status;
    auto_close int fd = content_open(AT_FDCWD, path, path, &status, err);
    if (fd < 0)
        return fd;
    int rc = read_send_file(fd, &status, range);
    return rc < 0 ? failure_describe(err, rc, "read", path) : 0;
}
