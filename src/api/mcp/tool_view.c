/* The view tool. A file's first bytes tell an image or a PDF, and its name another document. */
#include "tool_image.h"
#include "tool_use.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <inttypes.h>
#include <string.h>

enum {
    TEXT_CHARACTERS = TOOL_TEXT_MAX_CHARACTERS - 500, /* The rest is for the notes. */
    MAX_ENTRIES = 500,
    DEFAULT_PAGES = 5,
    /* A photograph comes out at most 1,000 pixels a side, which as a PNG is small enough. */
    SHRINKING_DPI = 48,
};

static const char *path_of(const struct tool_use *use)
{
    return fields_string(use->arguments, "path", "");
}

/* The first or the last of view_range. The last is -1 if it is open. */
static json_int_t range_at(const struct tool_use *use, size_t index)
{
    const json_t *range = fields_get(use->arguments, "view_range");
    return range ? json_integer_value(json_array_get(range, index)) : index ? -1 : 1;
}

static void add_kind(struct tool_use *use, const char *kind)
{
    tool_result_add_facts(&use->result, json_pack("{ss ss}", "path", path_of(use), "kind", kind));
}

/* The file itself holds the whole text, so a long one is given a page at a time. */
static void on_text(struct tool_use *use, json_t *view)
{
    const json_t *whole = fields_get(view, "text");
    const char *text = json_string_value(whole);
    size_t room = tool_text_head_size(text, json_string_length(whole), TEXT_CHARACTERS);
    size_t size = 0;
    json_int_t last = range_at(use, 0) - 1;
    for (const char *end = NULL; (end = memchr(text + size, '\n', room - size)); last++)
        size = (size_t)(end - text) + 1;
    json_auto_t *page = json_stringn_nocheck(text, size);
    json_int_t total = fields_integer(view, "total_lines", 0);
    json_int_t wanted = range_at(use, 1) < 0 || range_at(use, 1) > total ? total : range_at(use, 1);
    tool_result_add(&use->result, page);
    if (!total)
        tool_result_note(&use->result, "the file is empty");
    else if (last < wanted)
        tool_result_note(&use->result,
                         "cut after line %lld of %lld: go on with view_range [%lld, %lld]", last,
                         total, last + 1, range_at(use, 1));
    add_kind(use, "text");
    tool_result_add_facts(&use->result,
                          json_pack("{sI sb}", "total_lines", total, "truncated", last < wanted));
    tool_use_end(use);
}

static void view_text(struct tool_use *use)
{
    json_int_t last = range_at(use, 1);
    tool_step_files(use, FILES_VIEW,
                    json_pack("{ss sI so*}", "path", path_of(use), "start_line", range_at(use, 0),
                              "end_line", last < 0 ? NULL : json_integer(last)),
                    on_text);
}

static void on_pages(struct tool_use *use, json_t *rendering)
{
    const json_t *pages = fields_get(rendering, "pages");
    json_int_t total = fields_integer(rendering, "total_pages", 0);
    json_int_t first = range_at(use, 0);
    json_int_t last = first + (json_int_t)json_array_size(pages) - 1;
    for (size_t i = 0; i < json_array_size(pages); i++)
        tool_result_add_picture(&use->result, fields_get(json_array_get(pages, i), "png"));
    tool_result_say(&use->result, "%s: pages %lld to %lld of %lld", path_of(use), first, last,
                    total);
    if (last < total && (range_at(use, 1) < 0 || last < range_at(use, 1)))
        tool_result_note(&use->result, "go on with view_range [%lld, %lld]", last + 1,
                         range_at(use, 1));
    add_kind(use, "document");
    tool_result_add_facts(&use->result, json_pack("{sI sI sI}", "first_page", first, "last_page",
                                                  last, "total_pages", total));
    tool_use_end(use);
}

static void view_pages(struct tool_use *use)
{
    json_int_t first = range_at(use, 0);
    json_int_t count = range_at(use, 1) < 0 ? DEFAULT_PAGES : range_at(use, 1) - first + 1;
    json_t *pages = json_array();
    for (json_int_t i = 0; i < count && i < TOOL_IMAGES_MAX; i++)
        (void)json_array_append_new(pages, json_integer(first + i));
    tool_step_files(
        use, FILES_RENDER,
        json_pack("{ss so sb}", "path", path_of(use), "pages", pages, FILES_FEWER_PAGES, true),
        on_pages);
}

static void on_shrunk(struct tool_use *use, json_t *rendering)
{
    tool_result_add_picture(&use->result,
                            fields_get(json_array_get(fields_get(rendering, "pages"), 0), "png"));
    tool_result_say(&use->result, "%s: a smaller copy of the image", path_of(use));
    add_kind(use, "image");
    tool_use_end(use);
}

static void refuse_large_image(struct tool_use *use, const struct error *cause)
{
    (void)cause;
    struct error err;
    int rc =
        error_refuse(&err, ERROR_TOO_LARGE, "%s has %" PRIu64 " bytes, and an image may have %d",
                     path_of(use), use->file_size_bytes, TOOL_IMAGE_MAX_BYTES);
    (void)error_hint(&err, rc, "Make a smaller copy, and view that.");
    tool_use_fail(use, &err);
}

static void on_image(struct tool_use *use, json_t *reply)
{
    (void)reply;
    tool_result_say(&use->result, "%s: an image of %zu bytes", path_of(use), use->download.size);
    use->result.picture = buffer_take(&use->download);
    add_kind(use, "image");
    tool_use_end(use);
}

static void view_image(struct tool_use *use, const char *media_type)
{
    struct error err;
    if (use->file_size_bytes <= TOOL_IMAGE_MAX_BYTES) {
        tool_step_download(use, path_of(use), TOOL_IMAGE_MAX_BYTES + 1, on_image);
    } else if (strcmp(media_type, "image/jpeg") == 0 &&
               auth_permit_in_session(use->actor, ACCESS_WORK, &err) == 0) {
        use->rescue = refuse_large_image;
        tool_step_files(use, FILES_RENDER,
                        json_pack("{ss si}", "path", path_of(use), "dpi", SHRINKING_DPI),
                        on_shrunk);
    } else {
        refuse_large_image(use, NULL);
    }
}

/* HTML, SVG and RTF are text first. */
static bool is_document(const struct tool_use *use)
{
    static const char extensions[] = " pdf docx docm dotx doc odt xlsx xlsm xlsb xls ods pptx pptm "
                                     "ppsx ppt odp odg bmp tif tiff ";
    const char *dot = strrchr(path_of(use), '.');
    auto_free char *word = memory_format(" %s ", dot ? dot + 1 : "");
    return strncmp(buffer_text(&use->download), "%PDF-", strlen("%PDF-")) == 0 ||
           (dot && !strchr(dot, ' ') && strcasestr(extensions, word));
}

static void on_head(struct tool_use *use, json_t *reply)
{
    (void)reply;
    const char *media_type = tool_image_type(&use->download);
    if (media_type)
        view_image(use, media_type);
    else if (!is_document(use) && !fields_boolean(use->arguments, "render", false))
        view_text(use);
    else if (tool_use_permit(use, ACCESS_WORK))
        view_pages(use);
}

static void show_entry(struct tool_use *use, const json_t *entry, int depth)
{
    const char *type = fields_string(entry, "type", "");
    const char *name = fields_string(entry, "name", "");
    if (strcmp(type, "directory") == 0)
        tool_result_say(&use->result, "%*s%s/", 2 * depth, "", name);
    else if (strcmp(type, "symlink") == 0)
        tool_result_say(&use->result, "%*s%s -> %s", 2 * depth, "", name,
                        fields_string(entry, "link_target", ""));
    else
        tool_result_say(&use->result, "%*s%s (%lld bytes)", 2 * depth, "", name,
                        (json_int_t)fields_integer(entry, "size_bytes", 0));
}

static size_t parent_size(const json_t *entry)
{
    const char *path = fields_string(entry, "path", "");
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) : 0;
}

static void on_entries(struct tool_use *use, json_t *page)
{
    const json_t *entries = fields_get(page, "entries");
    size_t top = parent_size(json_array_get(entries, 0));
    bool is_hidden = false;
    tool_result_say(&use->result, "%s:", path_of(use));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const char *name = fields_string(entry, "name", "");
        bool is_top = parent_size(entry) == top;
        if (is_top)
            is_hidden = *name == '.' || strcmp(name, "node_modules") == 0 ||
                        strcmp(name, "__pycache__") == 0;
        if (is_top || !is_hidden)
            show_entry(use, entry, is_top ? 1 : 2);
    }
    if (!json_array_size(entries))
        tool_result_note(&use->result, "the directory is empty");
    else if (fields_get(page, "next_cursor"))
        tool_result_note(&use->result, "only the first %d entries are shown: use ls or find",
                         MAX_ENTRIES);
    add_kind(use, "directory");
    tool_result_add_facts(&use->result,
                          json_pack("{sb}", "truncated", fields_get(page, "next_cursor") != NULL));
    tool_use_end(use);
}

static void list(struct tool_use *use, int depth, tool_then *then)
{
    tool_step_files(
        use, FILES_LIST,
        json_pack("{ss si si}", "path", path_of(use), "depth", depth, "limit", MAX_ENTRIES), then);
}

/* Where two levels do not fit, one large subdirectory must not crowd out its neighbours. */
static void on_two_levels(struct tool_use *use, json_t *page)
{
    if (fields_get(page, "next_cursor"))
        list(use, 1, on_entries);
    else
        on_entries(use, page);
}

static void on_no_directory(struct tool_use *use, const struct error *err)
{
    bool is_neither = err->code == ERROR_INVALID_ARGUMENT || err->code == ERROR_NOT_FOUND;
    tool_use_fail(use, is_neither ? use->state : err);
}

static void on_no_file(struct tool_use *use, const struct error *err)
{
    if (err->code != ERROR_INVALID_ARGUMENT) {
        tool_use_fail(use, err);
        return;
    }
    use->state = memcpy(memory_alloc(sizeof(*err)), err, sizeof(*err));
    use->rescue = on_no_directory;
    list(use, 2, on_two_levels);
}

static void start(struct tool_use *use)
{
    json_int_t first = range_at(use, 0);
    json_int_t last = range_at(use, 1);
    if (first < 1 || (last != -1 && last < first)) {
        tool_use_refuse(use,
                        "view_range must be [first, last], counted from 1, with a last of at "
                        "least the first or of -1 (it is [%lld, %lld])",
                        first, last);
        return;
    }
    use->rescue = on_no_file;
    tool_step_download(use, path_of(use), TOOL_IMAGE_HEAD_BYTES, on_head);
}

static const struct field range_item = {NULL, FIELD_INTEGER, .min = -1, .max = 1e9};

static const struct tool_argument arguments[] = {
    {{"path", .required = true}, "Absolute, or relative to the workdir.", files_path_fields},
    {{"view_range", FIELD_ARRAY, .min = 2, .max = 2, .item = &range_item},
     "[first, last]: lines of a text or pages of a document, counted from 1. A last of -1 is the "
     "end."},
    {{"render", FIELD_BOOLEAN}, "Show an HTML, SVG or RTF file as pictures instead of as text."},
    {{0}},
};

const struct builtin_tool tool_view = {
    "view",
    "View a file or directory",
    "Look at a path in your sandbox. Gives a text file with line numbers, a directory two levels "
    "deep, an image (PNG, JPEG, GIF, WebP) as a picture, and a document (PDF, Word, Excel, "
    "PowerPoint) as pictures of its pages, five at a time.",
    arguments,
    ACCESS_INSPECT,
    TOOL_READS_ONLY,
    start,
};
