/* What a tool has to say, and how that becomes a CallToolResult. Some clients show a model only the
 * first text block and others only structuredContent, so there is one block, and each has it all.
 * Everything here is safe on the thread pool. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/base/error.h"

#include <jansson.h>
#include <stdbool.h>

enum { TOOL_TEXT_MAX_CHARACTERS = 30000 };

/* All zeroes is an empty result. */
struct tool_result {
    json_t *value; /* Any JSON. The body starts with it, and if that is not cut it is `output`. */
    json_t *parts; /* Strings, which tool_result_gather() moves to the body. */
    struct buffer body;    /* Valid UTF-8. It may be cut. */
    struct buffer notes;   /* Any bytes. Short lines that follow the body, and are never cut. */
    json_t *facts;         /* For structuredContent. */
    json_t *pictures;      /* Strings of base64. */
    struct buffer picture; /* One more, as bytes. */
    json_t *images;        /* The content blocks of those that can be shown. */
    size_t image_bytes;
    size_t images_left_out;
    char *whole_path;     /* A file that has all of the body. */
    char *unsaved_reason; /* Why there is none. */
    bool failed;
};

/* Adds to the body, on a line of its own. The first borrows a string, and does nothing for NULL. */
void tool_result_add(struct tool_result *result, const json_t *text);
void tool_result_say(struct tool_result *result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void tool_result_note(struct tool_result *result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Takes an object. */
void tool_result_add_facts(struct tool_result *result, json_t *facts);
/* Those of the names, which end with NULL, that `from` has. */
void tool_result_copy_facts(struct tool_result *result, const json_t *from,
                            const char *const *names);
/* Borrows a string of base64. */
void tool_result_add_picture(struct tool_result *result, const json_t *base64);

/* Adds a hint of the core's, which may be NULL, in the tools' words. */
void tool_result_hint(struct tool_result *result, const char *hint);
void tool_result_fail(struct tool_result *result, const struct error *err);

/* Roughly how many bytes tool_result_gather() will work on. */
size_t tool_result_weigh(const struct tool_result *result);
/* Joins the body and checks the pictures. */
void tool_result_gather(struct tool_result *result);

/* These two follow tool_result_gather(), and take little time. `session_id` may be NULL. */
bool tool_result_is_long(const struct tool_result *result);
json_t *tool_result_describe(struct tool_result *result, const char *session_id);

void tool_result_free(struct tool_result *result);

/* How many bytes the first `count` characters of valid UTF-8 take. */
size_t tool_text_head_size(const char *text, size_t size, size_t count);
