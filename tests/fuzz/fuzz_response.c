/* A response from an app in a session or from an upstream. It does not depend on how it arrives,
 * and has no header that could start another or lead out of the app. */
#include "../../src/http/request.h"
#include "../../src/net/egress/framing.h"
#include "../../src/net/headers.h"
#include "../../src/net/location.h"
#include "../../src/net/response.h"
#include "harness.h"

#define BASE "/v1/sessions/a/ports/80"

static const struct proxy_route route = {80, PROXY_IN_API, "/", BASE};

static void read_response(const char *data, size_t size, enum delivery delivery,
                          struct response *response)
{
    response_init(response, size % 8 ? "GET" : "HEAD");
    for (auto_pieces struct pieces in = pieces_of(data, size, delivery); pieces_next(&in);)
        response_feed(response, in.data, in.size);
    response_feed(response, "", 0);
}

static size_t frame(const char *data, size_t size, enum delivery delivery)
{
    struct framing framing;
    size_t used = 0;
    framing_begin(&framing, size % 8 ? FRAMING_RESPONSE : FRAMING_RESPONSE_TO_HEAD);
    for (auto_pieces struct pieces in = pieces_of(data, size, delivery); pieces_next(&in);)
        used += framing_feed(&framing, in.data, in.size);
    return used;
}

static void check_location(const char *location)
{
    auto_free char *outside = location_translate(location, &route);
    if (!outside)
        return;
    outside[strcspn(outside, "?#")] = '\0';
    auto_free char *framed = memory_format("/%s/", outside);
    CHECK(!strstr(framed, "/../") && !strchr(outside, '\\'));
    CHECK(*outside == '/' ? strncmp(outside, BASE "/", strlen(BASE "/")) == 0
                          : outside[strcspn(outside, ":/")] != ':');
}

/* Its attributes, as RFC 6265 has a browser read them, keep it to this host and this app. */
static void check_cookie(const char *cookie)
{
    for (const char *at = cookie; (at = strchr(at, ';'));) {
        at += 1 + strspn(at + 1, " ");
        CHECK(strncasecmp(at, "Domain=", strlen("Domain=")) != 0);
        if (strncasecmp(at, "Path=", strlen("Path=")) == 0)
            CHECK(strncmp(at + strlen("Path="), BASE, strlen(BASE)) == 0);
    }
}

static void check_passed(const struct response *response)
{
    struct http_request request = {0};
    headers_pass_response(response, &route, &request);
    auto_buffer struct buffer headers = request.answer.headers;
    for (const char *name = headers.data; name < headers.data + headers.size;) {
        const char *value = name + strlen(name) + 1;
        CHECK(strcasecmp(name, "Transfer-Encoding") != 0);
        if (strcasecmp(name, "Set-Cookie") == 0)
            check_cookie(value);
        name = value + strlen(value) + 1;
    }
}

static void check_whole(const struct response *response)
{
    CHECK(response->status >= 100 && response->status <= 599);
    CHECK(response->header_count <= RESPONSE_MAX_HEADERS);
    if (response->size_bytes >= 0 && !response->is_for_head && response->status != 101)
        CHECK(response->body.size == (size_t)response->size_bytes);
    for (size_t i = 0; i < response->header_count; i++) {
        CHECK(!strpbrk(buffer_text(&response->headers[i].name), ": \r\n"));
        CHECK(!strpbrk(buffer_text(&response->headers[i].value), "\r\n"));
    }
    if (response_find(response, "Location"))
        check_location(response_find(response, "Location"));
}

static void check_same(const struct response *one, const struct response *other)
{
    CHECK(one->status == other->status && one->size_bytes == other->size_bytes);
    CHECK(one->header_count == other->header_count && same_bytes(&one->body, &other->body));
    for (size_t i = 0; i < one->header_count; i++) {
        CHECK(same_bytes(&one->headers[i].name, &other->headers[i].name));
        CHECK(same_bytes(&one->headers[i].value, &other->headers[i].value));
    }
}

void fuzz(const char *data, size_t size)
{
    CHECK(frame(data, size, AT_ONCE) == frame(data, size, IN_PIECES));
    struct response whole;
    struct response split;
    read_response(data, size, AT_ONCE, &whole);
    read_response(data, size, IN_PIECES, &split);
    CHECK(whole.phase >= RESPONSE_WHOLE && whole.phase == split.phase);
    if (whole.phase == RESPONSE_WHOLE) {
        check_whole(&whole);
        check_passed(&whole);
        check_same(&whole, &split);
    }
    response_free(&whole);
    response_free(&split);
}
