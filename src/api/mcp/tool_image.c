#include "tool_image.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/wire/worker.h"

#include <string.h>

/* Bytes past the end read as 0. */
static uint32_t byte_at(const struct buffer *image, size_t at)
{
    return at < image->size ? (unsigned char)image->data[at] : 0;
}

static uint32_t big_endian(const struct buffer *image, size_t at, size_t size)
{
    uint32_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | byte_at(image, at + i);
    return value;
}

static uint32_t little_endian(const struct buffer *image, size_t at, size_t size)
{
    uint32_t value = 0;
    while (size--)
        value = value << 8 | byte_at(image, at + size);
    return value;
}

/* Each of these gives the longer side in pixels, or 0 for a damaged picture. */

static uint64_t measure_png(const struct buffer *image)
{
    static const char last_chunk[] = "IEND\xae\x42\x60\x82";
    return memmem(image->data, image->size, last_chunk, strlen(last_chunk))
               ? number_max(big_endian(image, 16, 4), big_endian(image, 20, 4))
               : 0;
}

static uint64_t measure_gif(const struct buffer *image)
{
    return number_max(little_endian(image, 6, 2), little_endian(image, 8, 2));
}

/* The markers C0 to CF start a frame, but for C4, C8 and CC. Any number of FF may precede one. */
static uint64_t measure_jpeg(const struct buffer *image)
{
    for (size_t at = 2; byte_at(image, at) == 0xff;) {
        uint32_t marker = byte_at(image, at + 1);
        if (marker >> 4 == 0xc && marker != 0xc4 && marker != 0xc8 && marker != 0xcc)
            return memmem(image->data + at, image->size - at, "\xff\xd9", 2)
                       ? number_max(big_endian(image, at + 5, 2), big_endian(image, at + 7, 2))
                       : 0;
        at += marker == 0xff ? 1 : 2 + big_endian(image, at + 2, 2);
    }
    return 0;
}

/* The first chunk is "VP8X" (extended), "VP8L" (lossless) or "VP8 ". */
static uint64_t measure_webp(const struct buffer *image)
{
    enum { SIDE_BITS = 14, SIDE_MASK = (1 << SIDE_BITS) - 1 };
    if (little_endian(image, 4, 4) > image->size - 8)
        return 0;
    if (byte_at(image, 15) == 'X')
        return 1 + number_max(little_endian(image, 24, 3), little_endian(image, 27, 3));
    uint32_t both = little_endian(image, 21, 4);
    if (byte_at(image, 15) == 'L')
        return 1 + number_max(both & SIDE_MASK, both >> SIDE_BITS & SIDE_MASK);
    return number_max(little_endian(image, 26, 2) & SIDE_MASK,
                      little_endian(image, 28, 2) & SIDE_MASK);
}

static const struct format {
    const char *media_type;
    const char *signature;
    size_t offset;
    uint64_t (*measure)(const struct buffer *image);
} formats[] = {
    {"image/png", WORKER_PNG_SIGNATURE, 0, measure_png},
    {"image/jpeg", "\xff\xd8\xff", 0, measure_jpeg},
    {"image/gif", "GIF87a", 0, measure_gif},
    {"image/gif", "GIF89a", 0, measure_gif},
    {"image/webp", "WEBPVP8", 8, measure_webp},
};

static const struct format *format_of(const struct buffer *head)
{
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        size_t size = strlen(format->signature);
        if (head->size >= format->offset + size &&
            memcmp(head->data + format->offset, format->signature, size) == 0)
            return format;
    }
    return NULL;
}

const char *tool_image_type(const struct buffer *head)
{
    const struct format *format = format_of(head);
    return format ? format->media_type : NULL;
}

const char *tool_image_fault(const struct buffer *image)
{
    const struct format *format = format_of(image);
    if (!format)
        return "is not a PNG, JPEG, GIF or WebP";
    if (image->size > TOOL_IMAGE_MAX_BYTES)
        return "is larger than 3.75 MiB, so make a smaller one";
    uint64_t side = format->measure(image);
    if (side > TOOL_IMAGE_MAX_SIDE)
        return "has a side of over 8,000 pixels, so make a smaller one";
    return side ? NULL : "is damaged or cut short";
}
