#include "unpack.h"

#include "../files/job.h"
#include "../files/request.h"
#include "../sessions/helper.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/core/skill_package.h"
#include "hutch/core/work.h"

#include <string.h>

enum { TIMEOUT_MS = 60 * 1000 };

#define SIGNATURE(offset, text) offset, text, sizeof(text) - 1

static const struct {
    size_t offset;
    const char *bytes;
    size_t size;
    bool needs_decompressing; /* The worker's reader of archives does gzip itself. */
} signatures[] = {
    {SIGNATURE(0, "PK\3\4")},
    {SIGNATURE(0, "PK\5\6")},
    {SIGNATURE(0, "\x1f\x8b")},
    {SIGNATURE(257, "ustar\0")},
    {SIGNATURE(257, "ustar  \0")},
    {SIGNATURE(4, "1AY&SY"), true},          /* bzip2 */
    {SIGNATURE(0, "\xfd\x37zXZ"), true},     /* xz */
    {SIGNATURE(0, "\x28\xb5\x2f\xfd"), true} /* zstd */
};

struct unpacking {
    struct core *core;
    struct buffer bytes;
    struct json_callback callback;
    size_t signature; /* Past the last for a bare file. */
    int archive_fd;
    json_t *listing;
    struct session *helper;
    struct files_job *job;
};

static void finish(struct unpacking *unpacking, json_t *listing, const struct error *err)
{
    unpacking->callback.on_done(unpacking->callback.context, listing, err);
    files_job_close(unpacking->job);
    if (unpacking->helper)
        helper_close(unpacking->helper, NULL, NULL);
    fd_close(&unpacking->archive_fd);
    free(unpacking);
}

static void on_listed(void *context, json_t *listing, const struct error *err)
{
    finish(context, listing, err);
}

static json_t *take_bytes(struct wire_reader *result)
{
    return json_stringn_nocheck(result->at, result->left);
}

static void on_helper(void *context, struct session *helper, const struct error *err)
{
    struct unpacking *unpacking = context;
    unpacking->helper = helper;
    if (err) {
        finish(unpacking, NULL, err);
        return;
    }
    const struct files_plan plan = {
        .worker = {NULL, take_fd(&unpacking->archive_fd), -1, TIMEOUT_MS},
        .max_result_bytes = SKILL_MAX_UPLOAD_BYTES,
        .convert = take_bytes,
        .on_done = on_listed,
        .context = unpacking,
    };
    struct buffer message = files_request_begin(WORKER_LIST_SKILL, "/tmp", 0);
    wire_put_u32(&message, signatures[unpacking->signature].needs_decompressing);
    struct error cause;
    if (files_job_start(helper, &plan, &message, &unpacking->job, &cause) < 0)
        finish(unpacking, NULL, &cause);
}

static size_t find_signature(const struct buffer *bytes)
{
    size_t i = 0;
    while (i < COUNT_OF(signatures) && (bytes->size < signatures[i].offset + signatures[i].size ||
                                        memcmp(bytes->data + signatures[i].offset,
                                               signatures[i].bytes, signatures[i].size) != 0))
        i++;
    return i;
}

static void prepare(void *context)
{
    struct unpacking *unpacking = context;
    auto_buffer struct buffer bytes = buffer_take(&unpacking->bytes);
    unpacking->signature = find_signature(&bytes);
    if (unpacking->signature < COUNT_OF(signatures)) {
        unpacking->archive_fd = fd_sealed("skill", bytes.data, bytes.size);
        return;
    }
    auto_buffer struct buffer listing = {0};
    skill_listing_add(&listing, SKILL_MAIN_FILE, SKILL_PLAIN, buffer_text(&bytes), bytes.size);
    wire_put_u32(&listing, 0);
    unpacking->listing = json_stringn_nocheck(listing.data, listing.size);
}

static void on_prepared(void *context)
{
    struct unpacking *unpacking = context;
    struct error err;
    if (unpacking->listing) {
        finish(unpacking, unpacking->listing, NULL);
    } else if (unpacking->archive_fd < 0) {
        (void)error_set(&err, unpacking->archive_fd, "hold the skill's archive");
        finish(unpacking, NULL, &err);
    } else {
        helper_open(unpacking->core, HELPER_PLAIN, on_helper, unpacking);
    }
}

void skill_unpack(struct core *core, struct buffer *bytes, struct json_callback callback)
{
    struct unpacking *unpacking = memory_alloc(sizeof(*unpacking));
    *unpacking = (struct unpacking){core, buffer_take(bytes), callback, .archive_fd = -1};
    work_start(core->loop, prepare, on_prepared, unpacking);
}
