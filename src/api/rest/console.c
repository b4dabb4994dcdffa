/* Serves the console's files, which are built in and the same for everyone. */
#include "hutch/api/api.h"
#include "hutch/base/memory.h"
#include "hutch/net/media_type.h"
#include "routes.h"

#include <stdlib.h>
#include <string.h>

/* The page holds a key. With Trusted Types and no policy, no string can become markup or script.
 * Pictures from a session are shown from data: and blob: URLs, where an SVG's scripts do not run.
 */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; "                                    \
    "font-src 'self'; img-src 'self' data: blob:; media-src blob:; base-uri 'none'; "              \
    "form-action 'none'; frame-ancestors 'none'; "                                                 \
    "require-trusted-types-for 'script'; trusted-types 'none'"

struct file {
    const char *etag;
    const char *data;
    size_t size;
};

static const char *after(const char *text)
{
    return text + strlen(text) + 1;
}

static bool find_file(const char *pack, const char *name, struct file *file)
{
    for (const char *entry = pack; *entry; entry = file->data + file->size) {
        const char *size = after(after(entry));
        *file = (struct file){after(entry), after(size), strtoul(size, NULL, 10)};
        if (strcmp(entry, name) == 0)
            return true;
    }
    return false;
}

static void add_headers(const struct api_call *call, const struct file *file)
{
    struct http_request *request = call->http;
    /* A link's port is the one that its maker called, which may have been forwarded. */
    auto_free char *local = memory_format("%s://*.localhost:*", call->api->scheme);
    const char *links = call->api->link_origin ? call->api->link_origin : local;
    /* A frame does not tell when it fails to load, so the page first tries the link itself. */
    auto_free char *policy =
        memory_format(POLICY "; frame-src %s; connect-src 'self' %s", links, links);
    http_add_header(request, "Content-Security-Policy", policy);
    http_add_header(request, "Cross-Origin-Opener-Policy", "same-origin");
    http_add_header(request, "Cross-Origin-Resource-Policy", "same-origin");
    http_add_header(request, "Referrer-Policy", "same-origin");
    http_add_header(request, "ETag", file->etag);
    http_remove_header(request, "Cache-Control");
    http_add_header(request, "Cache-Control", "no-cache");
}

static void send_file(struct api_call *call, const char *name)
{
    struct file file = {0};
    if (!find_file(call->api->console, name, &file)) {
        struct error err;
        (void)error_refuse(&err, ERROR_NOT_FOUND, "the console has no such file");
        api_reply_error(call, &err);
        return;
    }
    add_headers(call, &file);
    /* A 304 has no body, but the length of the one that it stands for. */
    const char *known = http_header(call->http, "If-None-Match");
    bool unchanged = known && (strstr(known, file.etag) || strcmp(known, "*") == 0);
    http_respond_constant(api_detach(call), unchanged ? 304 : 200, media_type_of(name), file.data,
                          file.size);
}

static void get_page(struct api_call *call)
{
    send_file(call, "index.html");
}

static void get_file(struct api_call *call)
{
    auto_buffer struct buffer name = {0};
    const char *const *first = http_segments(call->http) + 1;
    for (const char *const *segment = first; *segment; segment++)
        buffer_printf(&name, "%s%s", segment == first ? "" : "/", *segment);
    send_file(call, name.size ? name.data : "index.html");
}

/* A browser sends Origin for a module. Under a name that the daemon does not know for its own, the
 * page must still load, so that it can say what is wrong. */
const struct api_route rest_console_routes[] = {
    {"GET", "/", get_page, NULL, NULL, API_PUBLIC | API_ANY_ORIGIN},
    {"GET", "/console/{path}", get_file, NULL, NULL, API_PUBLIC | API_ANY_ORIGIN},
    {0},
};
