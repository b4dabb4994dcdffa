/* A PDF can hold a JPEG as it is, and poppler then does the decoding. */
#include "render_convert.h"

#include "failure.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/wire/worker.h"

#include <fcntl.h>

enum {
    MAX_JPEG_BYTES = 64 * 1024 * 1024,
    /* At the default dpi. A photograph's PNG is large. */
    MAX_SIDE_PIXELS = 2000,
    OBJECT_COUNT = 5,
};

struct frame {
    unsigned width;
    unsigned height;
    unsigned components;
};

static unsigned get_u16(const unsigned char *at)
{
    return (unsigned)at[0] << 8 | at[1];
}

/* Each segment is 0xff, a marker and a length. C0 to C2 start the frames that a PDF allows. */
static struct frame find_frame(const struct buffer *jpeg)
{
    const unsigned char *data = (const unsigned char *)jpeg->data;
    for (size_t at = 2; at + 10 <= jpeg->size && data[at] == 0xff;) {
        unsigned marker = data[at + 1];
        if (marker >= 0xc0 && marker <= 0xc2)
            return (struct frame){get_u16(data + at + 7), get_u16(data + at + 5), data[at + 9]};
        at += marker == 0xff ? 1 : 2 + get_u16(data + at + 2);
    }
    return (struct frame){0};
}

static const char *colours_of(struct frame frame)
{
    return frame.components == 1   ? "/DeviceGray"
           : frame.components == 4 ? "/DeviceCMYK /Decode [1 0 1 0 1 0 1 0]"
                                   : "/DeviceRGB";
}

static void begin_object(struct buffer *pdf, struct buffer *table, int number)
{
    buffer_printf(table, "%010zu 00000 n \n", pdf->size);
    buffer_printf(pdf, "%d 0 obj\n", number);
}

static void add_stream(struct buffer *pdf, const char *keys, const struct buffer *bytes)
{
    buffer_printf(pdf, "<<%s /Length %zu>>\nstream\n", keys, bytes->size);
    buffer_append(pdf, bytes->data, bytes->size);
    buffer_append_text(pdf, "\nendstream\nendobj\n");
}

static void make_pdf(struct buffer *pdf, const struct buffer *jpeg, struct frame frame)
{
    double side = (double)number_max(number_max(frame.width, frame.height), MAX_SIDE_PIXELS);
    double points = 72.0 / WORKER_SCREEN_DPI * MAX_SIDE_PIXELS / side;
    auto_buffer struct buffer table = {0};
    auto_buffer struct buffer drawing = {0};
    buffer_printf(&drawing, "%f 0 0 %f 0 0 cm /I Do", frame.width * points, frame.height * points);
    auto_free char *keys = memory_format("/Subtype /Image /Filter /DCTDecode /BitsPerComponent 8 "
                                         "/Width %u /Height %u /ColorSpace %s",
                                         frame.width, frame.height, colours_of(frame));
    buffer_append_text(pdf, "%PDF-1.4\n");
    begin_object(pdf, &table, 1);
    buffer_append_text(pdf, "<</Type /Catalog /Pages 2 0 R>>\nendobj\n");
    begin_object(pdf, &table, 2);
    buffer_append_text(pdf, "<</Type /Pages /Count 1 /Kids [3 0 R]>>\nendobj\n");
    begin_object(pdf, &table, 3);
    buffer_printf(pdf,
                  "<</Type /Page /Parent 2 0 R /MediaBox [0 0 %f %f] /Contents 4 0 R "
                  "/Resources <</XObject <</I 5 0 R>>>>>>\nendobj\n",
                  frame.width * points, frame.height * points);
    begin_object(pdf, &table, 4);
    add_stream(pdf, "", &drawing);
    begin_object(pdf, &table, 5);
    add_stream(pdf, keys, jpeg);
    buffer_printf(pdf,
                  "xref\n0 %d\n0000000000 65535 f \n%strailer\n<</Size %d /Root 1 0 R>>\n"
                  "startxref\n%zu\n%%%%EOF\n",
                  OBJECT_COUNT + 1, table.data, OBJECT_COUNT + 1, pdf->size);
}

int convert_jpeg(const struct source *source, struct error *err)
{
    auto_buffer struct buffer jpeg = {0};
    auto_buffer struct buffer pdf = {0};
    int rc = fd_read_all(source->fd, &jpeg, MAX_JPEG_BYTES);
    if (rc < 0)
        return failure_describe(err, rc, "read", source->path);
    struct frame frame = find_frame(&jpeg);
    if (!frame.width || !frame.height)
        return source_refuse_damaged(source, "it holds no baseline or progressive picture", err);
    make_pdf(&pdf, &jpeg, frame);
    auto_close int fd = fd_open(AT_FDCWD, RENDER_PDF, O_WRONLY | O_CREAT | O_EXCL, 0600);
    rc = fd < 0 ? fd : fd_write_all(fd, pdf.data, pdf.size);
    return rc < 0 ? failure_describe(err, rc, "write in", "/tmp") : 0;
}
