/* The Connect protocol with the JSON codec, which envd's services speak. A unary call is plain JSON
 * each way, and is answered as any other call. In a stream, each message is a flag byte, a length
 * of four bytes and JSON. */
#pragma once

#include "hutch/api/stream.h"

enum { CONNECT_PREFIX_BYTES = 5, CONNECT_FLAG_END = 2 };

/* For struct api_front. A streaming call's error is a stream that has only its last message. */
void connect_reply_error(struct api_call *call, unsigned status, const struct error *err);
int connect_unwrap_body(const struct api_call *call, struct buffer *text, struct error *err);

/* Refuses a call in another codec or a compressed one, which connect_unwrap_body() does too. */
int connect_check_codec(const struct api_call *call, struct error *err);

/* Appends as many of a stream's bytes as belong to the frame, and always sets `taken` to that many.
 * Returns 1 once the frame is whole, or 0. */
int connect_gather(struct buffer *frame, const char *data, size_t size, size_t *taken,
                   struct error *err);

#define CONNECT_STREAM_TYPE "application/connect+json"

/* stream_open() for a call, with pings as often as Keepalive-Ping-Interval asks. */
struct stream *connect_open_stream(struct api_call *call, const struct stream_events *events,
                                   void *context);

/* The header Connect-Timeout-Ms, or 0 without it. */
int connect_timeout_ms(const struct api_call *call, uint64_t *timeout_ms, struct error *err);

/* Appends a message, which it takes. Safe on the thread pool. */
void connect_format(struct buffer *frames, json_t *message);
/* Appends the last message, for stream_end(). `err` is NULL for success. */
void connect_format_end(struct buffer *frames, const struct error *err);
/* The same for a failure that has no code of ours, such as "deadline_exceeded". */
void connect_format_failure(struct buffer *frames, const char *code, const char *message);
