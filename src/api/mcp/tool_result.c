#include "tool_result.h"

#include "hutch/base/base64.h"
#include "hutch/base/memory.h"
#include "hutch/base/utf8.h"
#include "hutch/core/tool.h"
#include "hutch/core/work.h"
#include "hutch/data/text.h"
#include "tool_image.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_LINE_BYTES = 4096,
    MAX_NOTES_BYTES = 8192,
    SESSION_LINE_CHARACTERS = 48,
    MAX_IMAGE_NOTES = 5,
};

static void append_to(json_t **array, json_t *item)
{
    if (!*array)
        *array = json_array();
    (void)json_array_append_new(*array, item);
}

static void end_line(struct buffer *text)
{
    if (text->size && text->data[text->size - 1] != '\n')
        buffer_append_text(text, "\n");
}

void tool_result_add(struct tool_result *result, const json_t *text)
{
    if (json_string_length(text))
        append_to(&result->parts, json_incref((json_t *)text));
}

void tool_result_say(struct tool_result *result, const char *format, ...)
{
    char line[2 * MAX_LINE_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    append_to(&result->parts, text_string(line));
}

void tool_result_note(struct tool_result *result, const char *format, ...)
{
    char line[MAX_LINE_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    if (result->notes.size < MAX_NOTES_BYTES)
        buffer_printf(&result->notes, "[%s]\n", line);
}

void tool_result_add_facts(struct tool_result *result, json_t *facts)
{
    if (!result->facts)
        result->facts = json_object();
    (void)json_object_update_new(result->facts, facts);
}

void tool_result_copy_facts(struct tool_result *result, const json_t *from,
                            const char *const *names)
{
    for (; *names; names++)
        tool_result_add_facts(result, json_pack("{sO*}", *names, json_object_get(from, *names)));
}

void tool_result_add_picture(struct tool_result *result, const json_t *base64)
{
    append_to(&result->pictures, json_incref((json_t *)base64));
}

/* The core's hints name REST's fields, and limits that a model cannot raise. */
static json_t *reword(const char *hint)
{
    static const char *const wordings[][2] = {
        {"raise timeout_ms", "raise timeout_s"},
        {"work with timeout_ms", "work with timeout_s"},
        {" or raise max_output_bytes", ""},
        {", or raise limits.memory_mb", ""},
        {" or raise limits.memory_mb", ""},
        {", or raise limits.pids", ""},
        {" or raise limits.pids", ""},
        {", or use a session with a larger limits.disk_mb", ""},
        {" or use a session with a larger limits.disk_mb", ""},
        {"give another as cwd", "cd to another"},
        {", or download a range of it", ""},
        {", or download it", ""},
        {"Download it, or work", "Work"},
        {"user=root has more", "bash_tool with the user root has more"},
        {"Ask for fewer \"pages\", or a lower \"dpi\"", "Ask for fewer pages with view_range"},
    };
    for (size_t i = 0; i < COUNT_OF(wordings); i++) {
        const char *at = strstr(hint, wordings[i][0]);
        if (!at)
            continue;
        auto_free char *text = memory_format("%.*s%s%s", (int)(at - hint), hint, wordings[i][1],
                                             at + strlen(wordings[i][0]));
        return text_string(text);
    }
    return text_string(hint);
}

void tool_result_hint(struct tool_result *result, const char *hint)
{
    if (!hint || !*hint)
        return;
    json_t *reworded = reword(hint);
    tool_result_note(result, "hint: %s", json_string_value(reworded));
    tool_result_add_facts(result, json_pack("{so}", "hint", reworded));
}

/* Only a message's first words are the core's own: the rest may quote a file. */
static char *rename_field(const char *message)
{
    static const char *const openings[][2] = {
        {"old is ", "old_str is "},
        {"start_line is ", "view_range starts at "},
    };
    for (size_t i = 0; i < COUNT_OF(openings); i++)
        if (strncmp(message, openings[i][0], strlen(openings[i][0])) == 0)
            return memory_format("%s%s", openings[i][1], message + strlen(openings[i][0]));
    return memory_strdup(message);
}

void tool_result_fail(struct tool_result *result, const struct error *err)
{
    auto_free char *message = rename_field(err->message);
    result->failed = true;
    tool_result_say(result, "Error (%s): %s", error_code_name(err->code), message);
    tool_result_add_facts(result,
                          json_pack("{s{ss so}}", "error", "code", error_code_name(err->code),
                                    "message", text_string(message)));
    tool_result_hint(result, err->hint);
}

size_t tool_result_weigh(const struct tool_result *result)
{
    return text_weigh(result->value, WORK_INLINE_BYTES) +
           text_weigh(result->parts, WORK_INLINE_BYTES) +
           text_weigh(result->pictures, WORK_INLINE_BYTES) + result->picture.size;
}

static void add_image(struct tool_result *result, const struct buffer *bytes)
{
    size_t count = json_array_size(result->images);
    const char *fault = tool_image_fault(bytes);
    if (!fault &&
        (count == TOOL_IMAGES_MAX || result->image_bytes + bytes->size > TOOL_IMAGES_MAX_BYTES))
        fault = "is past the 20 images and 6 MiB of one result, so show fewer at a time";
    if (fault) {
        if (++result->images_left_out <= MAX_IMAGE_NOTES)
            tool_result_note(result, "image %zu is left out: it %s",
                             count + result->images_left_out, fault);
        return;
    }
    result->image_bytes += bytes->size;
    append_to(&result->images, json_pack("{ss so ss}", "type", "image", "data",
                                         text_encode(bytes->data, bytes->size, TEXT_BASE64),
                                         "mimeType", tool_image_type(bytes)));
}

/* A client refuses the whole result for base64 that is not canonical, so each is encoded anew. */
static void gather_images(struct tool_result *result)
{
    for (size_t i = 0; i < json_array_size(result->pictures); i++) {
        const json_t *text = json_array_get(result->pictures, i);
        auto_buffer struct buffer bytes = {0};
        if (base64_decode(&bytes, json_string_value(text), json_string_length(text)) < 0)
            buffer_free(&bytes);
        add_image(result, &bytes);
    }
    if (result->picture.size) {
        add_image(result, &result->picture);
        result->failed |= result->images_left_out > 0;
    }
    if (result->images_left_out > MAX_IMAGE_NOTES)
        tool_result_note(result, "%zu images in all are left out", result->images_left_out);
    json_decref(take_ptr(&result->pictures));
    buffer_free(&result->picture);
}

void tool_result_gather(struct tool_result *result)
{
    if (result->value)
        tool_dump(result->value, &result->body);
    for (size_t i = 0; i < json_array_size(result->parts); i++) {
        const json_t *part = json_array_get(result->parts, i);
        end_line(&result->body);
        buffer_append(&result->body, json_string_value(part), json_string_length(part));
    }
    json_decref(take_ptr(&result->parts));
    gather_images(result);
}

static bool starts_character(char byte)
{
    return ((unsigned char)byte & 0xc0) != 0x80;
}

size_t tool_text_head_size(const char *text, size_t size, size_t count)
{
    size_t at = 0;
    while (at < size && (!starts_character(text[at]) || count-- > 0))
        at++;
    return at;
}

static size_t tail_start(const struct buffer *text, size_t count)
{
    size_t at = text->size;
    while (at && count)
        count -= starts_character(text->data[--at]);
    return at;
}

/* In characters. A byte of the notes makes at most one. */
static size_t room_for_body(const struct tool_result *result)
{
    return TOOL_TEXT_MAX_CHARACTERS - SESSION_LINE_CHARACTERS - result->notes.size;
}

bool tool_result_is_long(const struct tool_result *result)
{
    const struct buffer *body = &result->body;
    return tool_text_head_size(body->data, body->size, room_for_body(result)) < body->size;
}

static void write_cut_body(struct tool_result *result, struct buffer *text)
{
    const struct buffer *body = &result->body;
    auto_free char *mark =
        memory_format("\n[... The middle is cut. The whole text, of %zu bytes, %s %.1000s ...]\n",
                      body->size, result->whole_path ? "is in" : "could not be saved:",
                      result->whole_path ? result->whole_path : result->unsaved_reason);
    size_t half = (room_for_body(result) - strlen(mark)) / 2;
    size_t tail = tail_start(body, half);
    buffer_append(text, body->data, tool_text_head_size(body->data, body->size, half));
    utf8_repair(text, mark, strlen(mark));
    buffer_append(text, body->data + tail, body->size - tail);
    tool_result_add_facts(result, json_pack("{sb so}", "truncated", true, "full_text_path",
                                            text_string(result->whole_path)));
}

json_t *tool_result_describe(struct tool_result *result, const char *session_id)
{
    auto_buffer struct buffer text = {0};
    if (tool_result_is_long(result)) {
        write_cut_body(result, &text);
    } else {
        buffer_append(&text, buffer_text(&result->body), result->body.size);
        tool_result_add_facts(result, json_pack("{sO*}", "output", result->value));
    }
    if (result->notes.size)
        end_line(&text);
    utf8_repair(&text, buffer_text(&result->notes), result->notes.size);
    json_t *structured = json_pack("{ss? sb so}", "session", session_id, "ok", !result->failed,
                                   "text", json_stringn_nocheck(buffer_text(&text), text.size));
    (void)json_object_update_missing(structured, result->facts);
    if (!text.size)
        buffer_append_text(&text, "[no output]");
    if (session_id) {
        end_line(&text);
        buffer_printf(&text, "[session %s]", session_id);
    }
    json_t *content =
        json_pack("[{ss so}]", "type", "text", "text", json_stringn_nocheck(text.data, text.size));
    (void)json_array_extend(content, result->images);
    return json_pack("{so so sb}", "content", content, "structuredContent", structured, "isError",
                     result->failed);
}

void tool_result_free(struct tool_result *result)
{
    json_decref(result->value);
    json_decref(result->parts);
    buffer_free(&result->body);
    buffer_free(&result->notes);
    json_decref(result->facts);
    json_decref(result->pictures);
    buffer_free(&result->picture);
    json_decref(result->images);
    free(result->whole_path);
    free(result->unsaved_reason);
}
