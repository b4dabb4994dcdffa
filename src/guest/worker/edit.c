/* Replacing a piece of text in a file. */
#include "nearest.h"
#include "operations.h"
#include "protected.h"
#include "replace.h"
#include "rewrite.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <errno.h>
#include <string.h>

enum { MAX_COUNTED = 100, MAX_SHOWN = 10, SHOWN_LINE_BYTES = 120 };

struct edit {
    const char *path;
    struct document file;
    struct document old;
    struct document new;
};

static void edit_free(struct edit *edit)
{
    document_free(&edit->file);
    document_free(&edit->old);
    document_free(&edit->new);
}

/* The offset of the next match from `at` on, or SIZE_MAX. */
static size_t find(const struct edit *edit, size_t at)
{
    const char *text = buffer_text(&edit->file.text);
    const char *found = memmem(text + at, edit->file.text.size - at, buffer_text(&edit->old.text),
                               edit->old.text.size);
    return found ? (size_t)(found - text) : SIZE_MAX;
}

/* Matches that overlap count too, since either could be the one that is meant. */
static int refuse_several(const struct edit *edit, struct error *err)
{
    const char *text = buffer_text(&edit->file.text);
    auto_buffer struct buffer shown = {0};
    size_t count = 0;
    size_t shown_count = 0;
    size_t line = 0;
    for (size_t last = 0, at = find(edit, 0); at != SIZE_MAX && count < MAX_COUNTED; count++) {
        size_t passed = document_count_ends(text + last, at - last);
        line += passed;
        if ((passed || !count) && shown_count++ < MAX_SHOWN) {
            const char *end = memrchr(text, '\n', at);
            size_t start = end ? (size_t)(end + 1 - text) : 0;
            (void)document_show_line(&edit->file, start, line, SHOWN_LINE_BYTES, &shown);
        }
        last = at;
        at = find(edit, at + 1);
    }
    int rc = error_refuse(err, ERROR_AMBIGUOUS_MATCH, "old is in %s %zu%s times, %s:\n%s",
                          edit->path, count, count == MAX_COUNTED ? " or more" : "",
                          shown_count > MAX_SHOWN ? "first at" : "at", buffer_text(&shown));
    return error_hint(err, rc, "Add the lines around the one that is meant, or set all to true.");
}

/* Each new line end is like the one that it replaces, and any further ones like the last. */
static void replace_match(const struct edit *edit, struct rewrite *rewrite)
{
    size_t last = edit->old.ends.size ? edit->old.ends.size - 1 : 0;
    for (size_t at = 0, i = 0; at < edit->new.text.size; i++) {
        size_t size = document_line_size(&edit->new, at);
        rewrite_add(rewrite, edit->new.text.data + at, size);
        if (i < edit->new.ends.size)
            rewrite_end_line(rewrite,
                             document_is_crlf(&edit->file, rewrite->line + number_min(i, last)));
        at += size + 1;
    }
    rewrite_drop(rewrite, rewrite->at + edit->old.text.size);
}

/* Returns the count of matches. */
static int replace_matches(const struct edit *edit, struct buffer *bytes, struct error *err)
{
    auto_rewrite struct rewrite rewrite = rewrite_begin(&edit->file);
    int count = 0;
    for (size_t at = 0; (at = find(edit, rewrite.at)) != SIZE_MAX; count++) {
        rewrite_keep(&rewrite, at);
        replace_match(edit, &rewrite);
        /* No charset takes less than half the bytes of UTF-8. */
        if (rewrite.to.text.size / 2 > WORKER_MAX_TEXT_BYTES)
            return error_wrap(err, document_refuse_size(edit->path, err), "after the change");
    }
    rewrite_keep(&rewrite, edit->file.text.size);
    int rc = document_encode(&rewrite.to, edit->path, bytes, err);
    return rc < 0 ? rc : count;
}

static int check_matches(const struct edit *edit, bool all, struct error *err)
{
    size_t first = find(edit, 0);
    if (first == SIZE_MAX) {
        auto_free char *what = memory_format("old is not in %s", edit->path);
        return nearest_refuse(&edit->file, buffer_text(&edit->old.text), what, err);
    }
    return all || find(edit, first + 1) == SIZE_MAX ? 0 : refuse_several(edit, err);
}

/* A caller who downloaded the file may have copied its byte-order mark along. */
static const char *skip_mark(const struct edit *edit, const char *text)
{
    bool has_mark = edit->file.marked && strncmp(text, CHARSET_MARK, CHARSET_MARK_BYTES) == 0;
    return has_mark ? text + CHARSET_MARK_BYTES : text;
}

int operation_edit(struct request *request, struct error *err)
{
    const char *text = wire_get_string(&request->fields);
    bool all = wire_get_u32(&request->fields);
    struct wire_reader input;
    auto_path struct path path = {0};
    auto_close int turn_fd = document_take_turn(err);
    if (turn_fd < 0 || request_map_input(&input, err) < 0 ||
        protected_resolve(request, text, PATH_FOLLOW_LAST, &path, err) < 0)
        return -EINVAL;
    __attribute__((cleanup(edit_free))) struct edit edit = {.path = path.real};
    if (document_load(path.real, &edit.file, err) < 0)
        return -EINVAL;
    document_from_text(&edit.old, skip_mark(&edit, wire_get_string(&input)));
    document_from_text(&edit.new, skip_mark(&edit, wire_get_string(&input)));
    if (!edit.old.text.size)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "old is only a byte-order mark");
    auto_buffer struct buffer bytes = {0};
    int count = check_matches(&edit, all, err) < 0 ? -EINVAL : replace_matches(&edit, &bytes, err);
    if (count < 0)
        return count;
    wire_put_u32(&request->result, (uint32_t)count);
    return replace_whole(path.real, WORKER_NO_MODE, buffer_text(&bytes), bytes.size, err);
}
