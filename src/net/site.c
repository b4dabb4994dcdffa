#include "hutch/net/site.h"

#include "hutch/base/memory.h"
#include "hutch/base/percent.h"
#include "hutch/core/files.h"
#include "hutch/net/media_type.h"

#include <limits.h>
#include <string.h>

struct page {
    struct http_request *request;
    const struct web_visit *visit;
    proxy_end_fn *on_end;
    void *context;
    const char *name; /* The file's own. */
    struct range range;
    struct files_transfer *transfer;
};

static void finish(struct page *page, const struct error *err)
{
    http_on_hangup(page->request, NULL, NULL);
    page->on_end(page->context, err);
    files_transfer_close(page->transfer);
    free(page);
}

static void answer_empty(struct page *page, unsigned status, const char *header, const char *value)
{
    struct http_request *request = page->request;
    http_add_header(request, header, value);
    finish(page, NULL);
    http_respond(request, status, NULL, NULL);
}

static void on_hangup(void *context)
{
    struct error err;
    (void)error_refuse(&err, ERROR_INVALID_ARGUMENT, "the client hung up");
    finish(context, &err);
}

/* A page's relative links work only if its directory's URL ends with a slash. The worker
 * reports one without as ERROR_NO_MATCH. */
static void on_failed(void *context, json_t *result, const struct error *err)
{
    (void)result;
    struct page *page = context;
    if (err->code != ERROR_NO_MATCH || page->visit->kind != WEB_LINK_DIRECTORY) {
        finish(page, err);
        return;
    }
    auto_buffer struct buffer location = {0};
    percent_encode(&location, page->name);
    buffer_printf(&location, "/%s", strchrnul(http_target(page->request), '?'));
    answer_empty(page, 302, "Location", location.data);
}

static void on_bytes(void *context)
{
    const struct page *page = context;
    http_wake(page->request);
}

static ssize_t on_bytes_wanted(void *context, char *space, size_t size)
{
    const struct page *page = context;
    return files_read(page->transfer, space, size);
}

static void on_sent(void *context)
{
    finish(context, NULL);
}

/* A file's link is at "/", from which a browser could take no name to save it under. */
static void name_download(const struct page *page)
{
    auto_buffer struct buffer header = {0};
    buffer_append_text(&header, "inline; filename*=UTF-8''");
    percent_encode(&header, page->name);
    http_add_header(page->request, "Content-Disposition", header.data);
}

static void on_opened(void *context, uint64_t size_bytes)
{
    static const struct http_source source = {on_bytes_wanted, on_sent};
    struct page *page = context;
    struct range range = range_fit(page->range, size_bytes);
    auto_free char *extent = range_describe(range, size_bytes);
    if (extent && !range.count) {
        answer_empty(page, 416, "Content-Range", extent);
        return;
    }
    if (extent)
        http_add_header(page->request, "Content-Range", extent);
    if (page->visit->kind == WEB_LINK_FILE)
        name_download(page);
    http_add_header(page->request, "Accept-Ranges", "bytes");
    http_respond_stream(page->request, extent ? 206 : 200, media_type_of(page->name),
                        (int64_t)range.count, &source, page);
}

/* Gives the path for files_serve() and the file's name, or NULL if the link has no such place. */
static const char *locate(const struct web_visit *visit, const char *const *segments,
                          struct buffer *relative)
{
    const char *name = "";
    if (visit->kind == WEB_LINK_FILE) {
        name = strrchr(visit->path, '/') ? strrchr(visit->path, '/') + 1 : name;
        return !segments[0] || (!segments[1] && strcmp(segments[0], name) == 0) ? name : NULL;
    }
    for (; *segments; segments++) {
        name = *segments;
        if (strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            return NULL;
        buffer_printf(relative, "/%s", name);
    }
    if (!relative->size)
        buffer_append_text(relative, "/");
    return relative->size >= PATH_MAX ? NULL : *name ? name : "index.html";
}

int site_serve(struct http_request *request, const struct web_visit *visit, proxy_end_fn *on_end,
               void *context, struct error *err)
{
    static const struct files_transfer_events events = {on_opened, on_bytes, on_failed};
    auto_buffer struct buffer relative = {0};
    const char *name = locate(visit, http_segments(request), &relative);
    if (!name)
        return error_refuse(err, ERROR_NOT_FOUND, "this link has no such file");
    struct page *page = memory_alloc(sizeof(*page));
    *page = (struct page){request, visit, on_end, context, name};
    if (!http_header(request, "If-Range"))
        page->range = range_parse(http_header(request, "Range"));
    int rc = files_serve(visit->session, visit->path, buffer_text(&relative), page->range, &events,
                         page, &page->transfer, err);
    if (rc < 0)
        free(page);
    else
        http_on_hangup(request, on_hangup, page);
    return rc;
}
