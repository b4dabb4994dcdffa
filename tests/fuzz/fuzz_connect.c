/* A stream of Connect frames. They do not depend on how it arrives, each would pass as the whole
 * body of a call, and a message that we frame is read back as it was. */
#include "../../src/api/e2b/connect.h"
#include "../../src/http/request.h"
#include "harness.h"

static int unwrap(struct buffer *body)
{
    struct http_parameter headers[] = {{"Content-Type", CONNECT_STREAM_TYPE}, {0}};
    struct http_request request = {.head.headers = headers};
    struct error err;
    return connect_unwrap_body(&(struct api_call){.http = &request}, body, &err);
}

static void check_frame(struct buffer *frame)
{
    bool has_flags = frame->data[0];
    CHECK((unwrap(frame) < 0) == has_flags);
    json_auto_t *message = json_loadb(buffer_text(frame), frame->size, 0, NULL);
    if (!message)
        return;
    auto_buffer struct buffer framed = {0};
    connect_format(&framed, json_incref(message));
    CHECK(unwrap(&framed) == 0);
    json_auto_t *again = json_loadb(framed.data, framed.size, 0, NULL);
    CHECK(again && json_typeof(again) == json_typeof(message));
    CHECK(json_object_size(again) == json_object_size(message));
}

/* Gives the whole frames, each after its size, and a last word if one is refused. */
static struct buffer gather(const char *data, size_t size, enum delivery delivery,
                            size_t *lone_frames)
{
    struct buffer log = {0};
    auto_buffer struct buffer frame = {0};
    for (auto_pieces struct pieces in = pieces_of(data, size, delivery); pieces_next(&in);) {
        for (size_t at = 0, taken = 0; at < in.size; at += taken) {
            struct error err;
            int rc = connect_gather(&frame, in.data + at, in.size - at, &taken, &err);
            if (rc < 0) {
                buffer_append_text(&log, "refused");
                return log;
            }
            CHECK(taken && taken <= in.size - at);
            if (!rc)
                continue;
            *lone_frames += frame.size == size;
            buffer_printf(&log, "<%zu>", frame.size);
            buffer_append(&log, frame.data, frame.size);
            if (delivery == AT_ONCE)
                check_frame(&frame);
            buffer_free(&frame);
        }
    }
    return log;
}

void fuzz(const char *data, size_t size)
{
    size_t lone_frames = 0;
    auto_buffer struct buffer whole = gather(data, size, AT_ONCE, &lone_frames);
    auto_buffer struct buffer split = gather(data, size, IN_PIECES, &lone_frames);
    CHECK(same_bytes(&whole, &split));

    auto_buffer struct buffer body = {0};
    buffer_append(&body, data, size);
    CHECK((unwrap(&body) == 0) == (lone_frames && !data[0]));
}
