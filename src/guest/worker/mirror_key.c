#include "mirror_key.h"

#include "hutch/base/memory.h"
#include "hutch/base/utf8.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

/* rclone gives these a meaning in names: a quote, the pictures of control characters, and a wide
 * dot and slash. XML, in which S3 lists, has no room for the last two. */
static const struct {
    char first[4];
    char last[4];
} reserved[] = {
    {"\xe2\x80\x9b", "\xe2\x80\x9b"},
    {"\xe2\x90\x80", "\xe2\x90\xa1"},
    {"\xef\xbc\x8e", "\xef\xbc\x8f"},
    {"\xef\xbf\xbe", "\xef\xbf\xbf"},
};

/* The byte that an escape here stands for, or 0. "%20" and the like are none, and stay as they are.
 */
static unsigned escaped_byte(const char *at)
{
    if (at[0] != '%' || strspn(at + 1, "0123456789ABCDEF") < 2)
        return 0;
    unsigned byte = (unsigned)strtoul((const char[]){at[1], at[2], 0}, NULL, 16);
    return byte < ' ' || byte >= 0x7f || strchr("%\\.", (int)byte) ? byte : 0;
}

/* The size of the character here if it can stay, or else 0. */
static size_t plain_size(const char *at, size_t left)
{
    unsigned char byte = (unsigned char)*at;
    if (byte < 0x80)
        return byte >= ' ' && byte != 0x7f && byte != '\\' && !escaped_byte(at);
    size_t size = 2 + (byte >= 0xe0) + (byte >= 0xf0);
    if (size > left || !utf8_valid(at, size))
        return 0;
    for (size_t i = 0; size == 3 && i < COUNT_OF(reserved); i++)
        if (memcmp(at, reserved[i].first, 3) >= 0 && memcmp(at, reserved[i].last, 3) <= 0)
            return 0;
    return size;
}

static void encode_part(struct buffer *name, const char *part, size_t size)
{
    /* MinIO takes ". " for ".". */
    bool hides_dots = strspn(part, ". ") >= size;
    for (size_t at = 0; at < size;) {
        size_t plain = hides_dots && part[at] == '.' ? 0 : plain_size(part + at, size - at);
        if (plain)
            buffer_append(name, part + at, plain);
        else
            buffer_printf(name, "%%%02X", (unsigned char)part[at]);
        at += plain ? plain : 1;
    }
}

char *mirror_key_encode(const char *path)
{
    auto_buffer struct buffer name = {0};
    for (;; path++) {
        size_t size = strcspn(path, "/");
        size_t before = name.size;
        encode_part(&name, path, size);
        if (name.size - before > NAME_MAX)
            return NULL;
        path += size;
        if (!*path)
            return memory_strdup(buffer_text(&name));
        buffer_append_text(&name, "/");
    }
}

int mirror_key_check_path(const char *path)
{
    for (;; path++) {
        size_t size = strcspn(path, "/");
        if (size > NAME_MAX || (size <= 2 && strspn(path, ".") >= size))
            return -EINVAL;
        path += size;
        if (!*path)
            return 0;
    }
}

char *mirror_key_decode(const char *name)
{
    auto_free char *path = memory_strdup(name);
    char *to = path;
    for (const char *at = name; *at;) {
        unsigned byte = escaped_byte(at);
        *to++ = (char)(byte ? byte : (unsigned char)*at);
        at += byte ? 3 : 1;
    }
    *to = 0;
    auto_free char *again = mirror_key_check_path(path) < 0 ? NULL : mirror_key_encode(path);
    return again && strcmp(again, name) == 0 ? take_ptr(&path) : NULL;
}
