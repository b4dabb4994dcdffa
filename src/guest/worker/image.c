/* Importing an image, in the two steps of hutch/wire/image.h. A failure leaves its files to go with
 * the draft. */
#include "image_fit.h"
#include "image_layer.h"
#include "image_path.h"
#include "image_signatures.h"
#include "operations.h"

#include "hutch/base/memory.h"
#include "hutch/wire/launch.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define TREE_PATH VIEW_DRAFT_PATH "/" VIEW_DRAFT_TREE

static int await_commit(uint64_t read_bytes, struct error *err)
{
    struct wire_reader commit;
    int rc = request_receive(&commit);
    if (rc == 0 && (commit.type != WORKER_COMMIT || wire_get_u64(&commit) != read_bytes))
        rc = -EPROTO;
    return rc < 0 ? error_set(err, rc, "receive the archive") : 0;
}

int operation_receive_image(struct request *request, struct error *err)
{
    struct image_budget budget = image_budget_get(&request->fields);
    const char *ref = wire_get_string(&request->fields);
    auto_image_archive struct image_archive archive = {.whole.fd = -1};
    auto_image_plan struct image_plan plan = {0};
    char digest[IMAGE_DIGEST_SIZE];
    uint64_t read_bytes = 0;
    int rc = request_send_ready(0);
    if (rc < 0)
        return error_set(err, rc, "receive the archive");
    if (image_archive_receive(&budget, &read_bytes, digest, err) < 0 ||
        await_commit(read_bytes, err) < 0 || image_archive_open(&archive, err) < 0 ||
        image_plan_make(&plan, &archive, ref, err) < 0)
        return -EINVAL;
    wire_put_string(&request->result, *plan.digest ? plan.digest : digest);
    for (size_t i = 0; i < json_array_size(plan.indexes); i++) {
        wire_put_u32(&request->result, 1);
        wire_put_string(&request->result, json_string_value(json_array_get(plan.indexes, i)));
    }
    wire_put_u32(&request->result, 0);
    image_signatures_put(&archive, &request->result);
    return 0;
}

static int put_variables(const json_t *variables, struct buffer *series, struct error *err)
{
    size_t size_bytes = 0;
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *text = json_string_value(json_array_get(variables, i));
        const char *equals = text ? strchr(text, '=') : NULL;
        if (!equals || equals == text)
            continue;
        size_bytes += strlen(text);
        if (size_bytes > IMAGE_MAX_ENV_BYTES)
            return error_refuse(err, ERROR_TOO_LARGE, "an image's Env is at most %d bytes",
                                IMAGE_MAX_ENV_BYTES);
        wire_put_u32(series, 1);
        wire_put_bytes(series, text, (size_t)(equals - text));
        wire_put_string(series, equals + 1);
    }
    wire_put_u32(series, 0);
    return 0;
}

static int flatten(const struct image_plan *plan, struct image_budget *budget,
                   struct buffer *warnings, struct error *err)
{
    (void)umask(0);
    if (mkdir(TREE_PATH, 0755) < 0 || chdir(TREE_PATH) < 0)
        return error_set(err, -errno, "make the image's directory");
    auto_image_tree struct image_tree tree = {budget};
    for (size_t i = 0; i < plan->layer_count; i++)
        if (image_layer_apply(&plan->layers[i], &tree, err) < 0)
            return plan->config
                       ? error_wrap(err, -EINVAL, "layer %zu of %zu", i + 1, plan->layer_count)
                       : -EINVAL;
    if (tree.skipped_count)
        image_fit_warn(warnings, "device nodes that were left out: %ju",
                       (uintmax_t)tree.skipped_count);
    if (tree.disowned_count)
        image_fit_warn(warnings, "entries whose owner or group is past 65535 and became 65534: %ju",
                       (uintmax_t)tree.disowned_count);
    return 0;
}

int operation_unpack_image(struct request *request, struct error *err)
{
    struct image_budget budget = image_budget_get(&request->fields);
    auto_image_archive struct image_archive archive = {.whole.fd = -1};
    auto_image_plan struct image_plan plan = {0};
    auto_buffer struct buffer variables = {0};
    auto_buffer struct buffer warnings = {0};
    if (image_archive_open(&archive, err) < 0 ||
        image_plan_make(&plan, &archive, wire_get_string(&request->fields), err) < 0)
        return -EINVAL;
    const json_t *settings = json_object_get(plan.config, "config");
    const char *given = image_plan_text(settings, "WorkingDir");
    /* The directory that a ".." cancels is never made, so a session could not pass through it. */
    auto_free char *clean = image_path_clean(given);
    if (!clean)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "the WorkingDir %.1000s leads out of the image", given);
    auto_free char *workdir = memory_format("%s%s", *given ? "/" : "", clean);
    struct image_fit fit = {image_plan_text(settings, "User"), workdir, &warnings, &budget};
    if (put_variables(json_object_get(settings, "Env"), &variables, err) < 0 ||
        flatten(&plan, &budget, &warnings, err) < 0 || image_fit_out(&fit, err) < 0)
        return -EINVAL;
    image_archive_discard();
    wire_put_u32(&warnings, 0);
    wire_put_string(&request->result, fit.user);
    wire_put_string(&request->result, fit.workdir);
    buffer_append(&request->result, variables.data, variables.size);
    wire_put_u64(&request->result, image_tree_measure());
    buffer_append(&request->result, warnings.data, warnings.size);
    return 0;
}
