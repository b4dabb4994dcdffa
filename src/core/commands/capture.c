#include "capture.h"

#include "hutch/base/number.h"
#include "hutch/base/utf8.h"

static uint64_t head_end(const struct capture *capture)
{
    return capture->total_bytes > capture->max_bytes ? capture->max_bytes / 2
                                                     : capture->total_bytes;
}

static uint64_t tail_start(const struct capture *capture)
{
    if (capture->total_bytes <= capture->max_bytes)
        return capture->total_bytes;
    return capture->total_bytes - (capture->max_bytes - capture->max_bytes / 2);
}

static void move_to(struct capture *capture, uint64_t offset)
{
    bool in_gap = offset >= head_end(capture) && offset < tail_start(capture);
    capture->next_offset = in_gap ? tail_start(capture) : number_min(offset, capture->total_bytes);
}

void capture_begin(struct capture *capture, uint64_t total_bytes, size_t max_bytes)
{
    capture->total_bytes = total_bytes;
    capture->max_bytes = max_bytes;
    move_to(capture, 0);
}

size_t capture_wanted(const struct capture *capture)
{
    uint64_t end =
        capture->next_offset < head_end(capture) ? head_end(capture) : capture->total_bytes;
    return end - capture->next_offset;
}

void capture_add(struct capture *capture, uint64_t offset, const char *data, size_t size)
{
    if (!size || offset + size <= capture->next_offset) {
        capture->next_offset = capture->total_bytes;
        return;
    }
    if (offset > capture->next_offset) {
        buffer_truncate(&capture->tail, 0);
        move_to(capture, offset);
    }
    while (capture_wanted(capture) && capture->next_offset < offset + size) {
        size_t skipped = capture->next_offset - offset;
        size_t step = number_min(size - skipped, capture_wanted(capture));
        bool continues_head = capture->next_offset == capture->head.size;
        buffer_append(continues_head ? &capture->head : &capture->tail, data + skipped, step);
        move_to(capture, capture->next_offset + step);
    }
}

uint64_t capture_join(struct capture *capture, enum text_encoding encoding)
{
    struct buffer *head = &capture->head;
    struct buffer *tail = &capture->tail;
    if (encoding == TEXT_UTF8 && head->size + tail->size < capture->total_bytes) {
        buffer_truncate(head, head->size - utf8_unfinished_tail(head->data, head->size));
        buffer_consume(tail, utf8_orphaned_head(tail->data, tail->size));
    }
    buffer_append(head, tail->data, tail->size);
    buffer_free(tail);
    return capture->total_bytes - head->size;
}

void capture_free(struct capture *capture)
{
    buffer_free(&capture->head);
    buffer_free(&capture->tail);
}
