/* Pictures on their way to a model. A session made the bytes. A picture that the model's provider
 * refuses stays in the conversation and fails every later turn, so doubtful ones are left out. */
#pragma once

#include "hutch/base/buffer.h"

enum {
    TOOL_IMAGE_MAX_BYTES = 3840 * 1024, /* 5 MiB in base64. */
    TOOL_IMAGE_MAX_SIDE = 8000,
    /* In one result. In base64 that is 8 MiB, and some clients read no message of over 10. */
    TOOL_IMAGES_MAX_BYTES = 6 * 1024 * 1024,
    TOOL_IMAGES_MAX = 20,
    TOOL_IMAGE_HEAD_BYTES = 32,
};

/* The media type of a PNG, JPEG, GIF or WebP that begins so, or else NULL. */
const char *tool_image_type(const struct buffer *head);

/* NULL if the picture can be shown, or else why not: "is larger than ...". */
const char *tool_image_fault(const struct buffer *image);
