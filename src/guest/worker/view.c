/* Some lines of a text file, each with its number. */
#include "document.h"
#include "operations.h"
#include "path.h"

#include "hutch/base/memory.h"

enum { MAX_LINE_BYTES = 4096 };

/* Shows the lines from `first` to just before `end`, and returns whether anything was left out. */
static bool show(const struct document *document, size_t first, size_t end, struct buffer *out)
{
    bool cut = false;
    for (size_t at = 0, line = 0; at < document->text.size && line < end; line++) {
        size_t before = out->size;
        if (line >= first && document_show_line(document, at, line, MAX_LINE_BYTES, out))
            cut = true;
        if (out->size > WORKER_MAX_VIEW_BYTES) {
            buffer_truncate(out, before);
            return true;
        }
        at += document_line_size(document, at) + 1;
    }
    return cut;
}

int operation_view(struct request *request, struct error *err)
{
    auto_free char *path = path_absolute(request, wire_get_string(&request->fields));
    size_t start_line = wire_get_u64(&request->fields);
    size_t end_line = wire_get_u64(&request->fields);
    if (end_line < start_line)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "end_line %zu is before start_line %zu",
                            end_line, start_line);
    auto_document struct document document = {0};
    int rc = document_load(path, &document, err);
    if (rc < 0)
        return rc;
    size_t total = document_line_count(&document);
    if (start_line > total && start_line > 1)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "start_line is %zu, but %s has %zu line%s",
                            start_line, path, total, total == 1 ? "" : "s");
    auto_buffer struct buffer text = {0};
    bool truncated = show(&document, start_line - 1, end_line, &text);
    wire_put_string(&request->result, buffer_text(&text));
    wire_put_u32(&request->result, (uint32_t)total);
    wire_put_u32(&request->result, truncated);
    wire_put_u32(&request->result, document.charset);
    return 0;
}
