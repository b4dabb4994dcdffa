#include "connect.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/core.h"
#include "hutch/data/text.h"
#include "replies.h"

#include <endian.h>
#include <string.h>

static const struct connect_code {
    const char *name;
    unsigned status;
} codes[ERROR_CODE_COUNT] = {
    [ERROR_INTERNAL] = {"internal", 500},
    [ERROR_INVALID_ARGUMENT] = {"invalid_argument", 400},
    [ERROR_UNAUTHENTICATED] = {"unauthenticated", 401},
    [ERROR_FORBIDDEN] = {"permission_denied", 403},
    [ERROR_PROTECTED_PATH] = {"permission_denied", 403},
    [ERROR_NOT_FOUND] = {"not_found", 404},
    [ERROR_NAME_IN_USE] = {"already_exists", 409},
    [ERROR_SESSION_CRASHED] = {"unavailable", 503},
    [ERROR_SESSION_ENDED] = {"unavailable", 503},
    [ERROR_TOO_LARGE] = {"invalid_argument", 400},
    [ERROR_QUOTA_EXCEEDED] = {"resource_exhausted", 429},
    [ERROR_UNSUPPORTED] = {"unimplemented", 501},
    [ERROR_NO_CAPACITY] = {"resource_exhausted", 429},
    [ERROR_UNAVAILABLE] = {"unavailable", 503},
    [ERROR_DISK_FULL] = {"resource_exhausted", 429},
    [ERROR_RATE_LIMITED] = {"resource_exhausted", 429},
};

static struct connect_code code_of(const struct error *err)
{
    if (e2b_user_is_unknown(err))
        return codes[ERROR_UNAUTHENTICATED];
    return codes[err->code].name ? codes[err->code]
                                 : (struct connect_code){"failed_precondition", 400};
}

static bool is_streaming(const struct api_call *call)
{
    const char *type = http_header(call->http, "Content-Type");
    return type && strncasecmp(type, CONNECT_STREAM_TYPE, strlen(CONNECT_STREAM_TYPE)) == 0;
}

static void format(struct buffer *frames, char flags, json_t *message)
{
    size_t start = frames->size;
    const char prefix[CONNECT_PREFIX_BYTES] = {flags};
    buffer_append(frames, prefix, sizeof(prefix));
    text_dump(message, frames);
    json_decref(message);
    uint32_t size = htobe32((uint32_t)(frames->size - start - sizeof(prefix)));
    memcpy(frames->data + start + 1, &size, sizeof(size));
}

void connect_format(struct buffer *frames, json_t *message)
{
    format(frames, 0, message);
}

struct stream *connect_open_stream(struct api_call *call, const struct stream_events *events,
                                   void *context)
{
    const char *header = http_header(call->http, "Keepalive-Ping-Interval");
    uint64_t interval_s = 0;
    if (header)
        (void)number_parse(header, &interval_s);
    uv_loop_t *loop = call->loop;
    struct stream *stream = stream_open(loop, api_detach(call), events, context);
    stream_ping_every(stream, number_min(interval_s, UINT32_MAX) * 1000);
    return stream;
}

int connect_timeout_ms(const struct api_call *call, uint64_t *timeout_ms, struct error *err)
{
    enum { MAX_DIGITS = 10 };
    const char *header = http_header(call->http, "Connect-Timeout-Ms");
    *timeout_ms = 0;
    if (header && (strlen(header) > MAX_DIGITS || number_parse(header, timeout_ms) < 0))
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "Connect-Timeout-Ms must be a whole number of at most %d digits",
                            MAX_DIGITS);
    return 0;
}

/* The SDKs know a sandbox that has gone by those words. */
static json_t *describe(const struct error *err)
{
    if (e2b_sandbox_is_gone(err)) {
        auto_free char *message = memory_format("The sandbox was not found: %s", err->message);
        return json_pack("{ss so}", "code", code_of(err).name, "message", text_string(message));
    }
    return json_pack("{ss so}", "code", code_of(err).name, "message", e2b_error_message(err));
}

void connect_format_end(struct buffer *frames, const struct error *err)
{
    format(frames, CONNECT_FLAG_END, json_pack("{so*}", "error", err ? describe(err) : NULL));
}

void connect_format_failure(struct buffer *frames, const char *code, const char *message)
{
    format(frames, CONNECT_FLAG_END,
           json_pack("{s{ss so}}", "error", "code", code, "message", text_string(message)));
}

void connect_reply_error(struct api_call *call, unsigned status, const struct error *err)
{
    if (e2b_sandbox_is_gone(err)) {
        e2b_reply_sandbox_error(call, status, err);
    } else if (is_streaming(call)) {
        struct buffer frames = {0};
        connect_format_end(&frames, err);
        http_respond(api_detach(call), 200, CONNECT_STREAM_TYPE, &frames);
    } else {
        api_reply(call, code_of(err).status, describe(err));
    }
}

static uint32_t message_size(const char prefix[CONNECT_PREFIX_BYTES])
{
    uint32_t size;
    memcpy(&size, prefix + 1, sizeof(size));
    return be32toh(size);
}

static size_t frame_size(const struct buffer *frame)
{
    return CONNECT_PREFIX_BYTES +
           (frame->size < CONNECT_PREFIX_BYTES ? 0 : (size_t)message_size(frame->data));
}

int connect_gather(struct buffer *frame, const char *data, size_t size, size_t *taken,
                   struct error *err)
{
    for (*taken = 0; *taken < size && frame->size < frame_size(frame);) {
        size_t step = number_min(size - *taken, frame_size(frame) - frame->size);
        buffer_append(frame, data + *taken, step);
        *taken += step;
    }
    if (frame_size(frame) > CONNECT_PREFIX_BYTES + JSON_BODY_MAX_BYTES)
        return error_refuse(err, ERROR_TOO_LARGE, "a message is at most %d bytes",
                            JSON_BODY_MAX_BYTES);
    return frame->size == frame_size(frame);
}

int connect_check_codec(const struct api_call *call, struct error *err)
{
    const char *type = http_header(call->http, "Content-Type");
    if (type && (strstr(type, "proto") || strstr(type, "grpc")))
        return error_refuse(err, ERROR_UNSUPPORTED, "only Connect's JSON codec is supported");
    const char *encoding = http_header(call->http, "Content-Encoding");
    if (encoding && strcasecmp(encoding, "identity") != 0)
        return error_refuse(err, ERROR_UNSUPPORTED, "a message cannot be compressed");
    return 0;
}

int connect_unwrap_body(const struct api_call *call, struct buffer *text, struct error *err)
{
    int rc = connect_check_codec(call, err);
    if (rc < 0 || !is_streaming(call))
        return rc;
    if (text->size < CONNECT_PREFIX_BYTES ||
        message_size(text->data) != text->size - CONNECT_PREFIX_BYTES)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "the body must be exactly one message");
    if (text->data[0])
        return error_refuse(err, ERROR_UNSUPPORTED, "a message cannot be compressed");
    buffer_consume(text, CONNECT_PREFIX_BYTES);
    return 0;
}
