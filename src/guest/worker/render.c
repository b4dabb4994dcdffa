/* Pictures of a document's pages. All but a PNG becomes a PDF first. */
#include "content.h"
#include "failure.h"
#include "operations.h"
#include "path.h"
#include "render_pages.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum { DEFAULT_PAGES = 10 };

struct rendering {
    struct request *request;
    struct source source;
    uint32_t dpi;
    uint32_t numbers[WORKER_MAX_RENDERED_PAGES];
    uint32_t count;
    bool takes_fewer;
    size_t sent_bytes;
};

static int choose_pages(struct rendering *rendering, uint32_t total_pages, struct error *err)
{
    for (uint32_t i = 0; i < rendering->count; i++)
        if (rendering->numbers[i] > total_pages && i && rendering->takes_fewer)
            rendering->count = i;
        else if (rendering->numbers[i] > total_pages)
            return error_refuse(err, ERROR_INVALID_ARGUMENT,
                                "cannot render page %u of %s: it has %u page%s",
                                rendering->numbers[i], rendering->source.path, total_pages,
                                total_pages == 1 ? "" : "s");
    if (!rendering->count)
        for (; rendering->count < number_min(total_pages, DEFAULT_PAGES); rendering->count++)
            rendering->numbers[rendering->count] = rendering->count + 1;
    wire_put_u32(&rendering->request->result, total_pages);
    return 0;
}

static int refuse_excess(const struct rendering *rendering, uint32_t number, struct error *err)
{
    int rc =
        error_refuse(err, ERROR_TOO_LARGE,
                     "a reply holds at most %zu MiB of pictures, and page %u of %s is past that",
                     WORKER_MAX_RENDERED_BYTES / MIB, number, rendering->source.path);
    return error_hint(err, rc, "%s",
                      rendering->source.kind == SOURCE_PNG
                          ? "Download the file, or make a smaller copy."
                          : "Ask for fewer \"pages\", or a lower \"dpi\".");
}

static int send_picture(struct rendering *rendering, uint32_t number, int fd, struct error *err)
{
    static const char last_chunk[] = "IEND\xae\x42\x60\x82";
    struct request *request = rendering->request;
    auto_buffer struct buffer png = {0};
    int rc = fd_read_all(fd, &png, WORKER_MAX_RENDERED_BYTES - rendering->sent_bytes);
    if (rc == -EFBIG)
        return refuse_excess(rendering, number, err);
    if (rc == 0 && !memmem(buffer_text(&png), png.size, last_chunk, strlen(last_chunk)))
        return source_refuse_damaged(&rendering->source, "the picture is cut short", err);
    rendering->sent_bytes += png.size;
    wire_put_u32(&request->result, 1);
    wire_put_u32(&request->result, number);
    for (size_t at = 0, size = 1; rc == 0 && size; at += size) {
        size = number_min(png.size - at, WIRE_MAX_DATA_BYTES);
        wire_put_bytes(&request->result, png.data + at, size);
        rc = request_drain(request);
    }
    return rc < 0 ? failure_describe(err, rc, "render", rendering->source.path) : 0;
}

static int send_page(struct rendering *rendering, struct workshop *workshop, uint32_t number,
                     struct error *err)
{
    int rc = pages_draw(workshop, &rendering->source, number, rendering->dpi, err);
    if (rc < 0)
        return rc;
    auto_close int fd = fd_open(AT_FDCWD, RENDER_PNG, O_RDONLY, 0);
    return fd < 0 ? source_refuse_damaged(&rendering->source, workshop_last_words(workshop), err)
                  : send_picture(rendering, number, fd, err);
}

static int render_document(struct rendering *rendering, struct error *err)
{
    auto_workshop struct workshop workshop = {0};
    int rc = workshop_open(&workshop, err);
    if (rc == 0)
        rc = convert_to_pdf(&workshop, &rendering->source, err);
    int total_pages = rc < 0 ? rc : pages_count(&workshop, &rendering->source, err);
    rc = total_pages < 0 ? total_pages : choose_pages(rendering, (uint32_t)total_pages, err);
    for (uint32_t i = 0; rc == 0 && i < rendering->count; i++)
        rc = send_page(rendering, &workshop, rendering->numbers[i], err);
    return rc;
}

static int render_png(struct rendering *rendering, struct error *err)
{
    int rc = choose_pages(rendering, 1, err);
    return rc < 0 ? rc : send_picture(rendering, 1, rendering->source.fd, err);
}

/* A page that is named twice is drawn once. */
static void read_numbers(struct rendering *rendering, struct wire_reader *fields)
{
    for (uint64_t left = number_min(wire_get_u32(fields), WORKER_MAX_RENDERED_PAGES); left;
         left--) {
        uint32_t number = wire_get_u32(fields);
        uint32_t at = 0;
        while (at < rendering->count && rendering->numbers[at] != number)
            at++;
        if (at == rendering->count)
            rendering->numbers[rendering->count++] = number;
    }
}

int operation_render(struct request *request, struct error *err)
{
    auto_free char *path = path_absolute(request, wire_get_string(&request->fields));
    struct rendering rendering = {request, {path}, wire_get_u32(&request->fields)};
    struct source *source = &rendering.source;
    read_numbers(&rendering, &request->fields);
    rendering.takes_fewer = wire_get_u32(&request->fields);
    auto_close int fd = source->fd = content_open(AT_FDCWD, path, path, &source->status, err);
    int rc = fd < 0 ? fd : source_identify(source, err);
    if (rc == 0)
        rc = source->kind == SOURCE_PNG ? render_png(&rendering, err)
                                        : render_document(&rendering, err);
    wire_put_u32(&request->result, 0);
    return rc;
}
