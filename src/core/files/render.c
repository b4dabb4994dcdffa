#include "render.h"

#include "hutch/core/files.h"
#include "hutch/data/text.h"

#include <string.h>

enum { MIN_DPI = 10, MAX_DPI = 300 };

static const struct field page_number = {NULL, FIELD_INTEGER, .min = 1, .max = INT32_MAX};

const struct field files_render_fields[] = {
    {.type = FIELD_INCLUDE, .members = files_path_fields},
    {"pages", FIELD_ARRAY, .min = 1, .max = WORKER_MAX_RENDERED_PAGES, .item = &page_number},
    {"dpi", FIELD_INTEGER, .min = MIN_DPI, .max = MAX_DPI},
    {0},
};

void render_put_fields(struct buffer *message, const json_t *request)
{
    const json_t *pages = fields_get(request, "pages");
    wire_put_u32(message, (uint32_t)fields_integer(request, "dpi", WORKER_SCREEN_DPI));
    wire_put_u32(message, (uint32_t)json_array_size(pages));
    for (size_t i = 0; i < json_array_size(pages); i++)
        wire_put_u32(message, (uint32_t)json_integer_value(json_array_get(pages, i)));
    wire_put_u32(message, fields_boolean(request, FILES_FEWER_PAGES, false));
}

/* The signature keeps a client that sniffs from taking it for anything but a picture. */
static json_t *read_page(struct wire_reader *result, json_int_t total_pages)
{
    json_int_t number = wire_get_u32(result);
    auto_buffer struct buffer png = {0};
    for (size_t size = 1; size;) {
        const char *piece = wire_get_bytes(result, &size);
        buffer_append(&png, piece, size);
    }
    if (number < 1 || number > total_pages ||
        strncmp(buffer_text(&png), WORKER_PNG_SIGNATURE, strlen(WORKER_PNG_SIGNATURE)) != 0)
        result->failed = true;
    return json_pack("{sI so}", "number", number, "png",
                     text_encode(png.data, png.size, TEXT_BASE64));
}

json_t *render_convert(struct wire_reader *result)
{
    json_int_t total_pages = wire_get_u32(result);
    json_t *pages = json_array();
    while (wire_get_u32(result)) {
        if (json_array_size(pages) == WORKER_MAX_RENDERED_PAGES)
            result->failed = true;
        (void)json_array_append_new(pages, read_page(result, total_pages));
    }
    return json_pack("{so sI}", "pages", pages, "total_pages", total_pages);
}
