/* A SKILL.md. With a byte-order mark and CRLF it must read as it does without. */
#include "../../src/core/skills/document.h"
#include "../../src/core/skills/names.h"
#include "harness.h"

static bool read_document(const char *data, size_t size, struct skill_document *document)
{
    struct error err;
    int rc = skill_document_read(&(struct skill_source){"SKILL.md", data, size}, document, &err);
    CHECK(rc == 0 || strncmp(err.message, "SKILL.md", strlen("SKILL.md")) == 0);
    return rc == 0;
}

void fuzz(const char *data, size_t size)
{
    static const char mark[] = "\xef\xbb\xbf";
    struct error err;
    auto_skill_document struct skill_document document = {0};
    bool is_good = read_document(data, size, &document);
    if (is_good) {
        CHECK(!document.name || skill_name_check(document.name, &err) == 0);
        size_t length = json_string_length(document.description);
        CHECK(length && length <= SKILL_MAX_DESCRIPTION_BYTES);
        check_json(document.front_matter);
        check_json(document.body);
    }

    if (!utf8_valid(data, size) || memchr(data, '\r', size) || memchr(data, '\0', size) ||
        memmem(data, size, mark, strlen(mark)))
        return;
    auto_buffer struct buffer saved = {0};
    buffer_append_text(&saved, mark);
    for (size_t i = 0; i < size; i++)
        buffer_append(&saved, data[i] == '\n' ? "\r\n" : data + i, data[i] == '\n' ? 2 : 1);
    auto_skill_document struct skill_document other = {0};
    CHECK(read_document(saved.data, saved.size, &other) == is_good);
    CHECK(same_text(document.name, other.name));
    CHECK(same_json(document.description, other.description));
    CHECK(same_json(document.front_matter, other.front_matter));
    CHECK(same_json(document.body, other.body));
}
