/* The URI of an MCP resource. The one that we would write for it means the same. */
#include "../../src/api/mcp/uri.h"
#include "harness.h"

void fuzz(const char *data, size_t size)
{
    auto_free char *text = fuzz_text(data, size);
    struct error err;
    auto_mcp_uri struct mcp_uri uri = {0};
    if (mcp_uri_parse(text, &uri, &err) < 0) {
        CHECK(err.code == ERROR_NOT_FOUND);
        return;
    }
    CHECK(utf8_valid(uri.path, strlen(uri.path)));
    CHECK(uri.skill || strncmp(uri.path, "/mnt/user-data", strlen("/mnt/user-data")) == 0);

    json_auto_t *written =
        uri.skill ? mcp_uri_of_skill(uri.skill, uri.path) : mcp_uri_of_file(uri.path, uri.session);
    auto_mcp_uri struct mcp_uri again = {0};
    CHECK(written && mcp_uri_parse(json_string_value(written), &again, &err) == 0);
    CHECK(same_text(uri.skill, again.skill) && same_text(uri.session, again.session));
    /* Writing drops the slashes that are to spare. */
    auto_free char *framed = memory_format("%s%s/", uri.skill ? "/" : "", uri.path);
    CHECK(strstr(framed, "//") || same_text(uri.path, again.path));
}
