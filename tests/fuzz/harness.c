#include "harness.h"

#include "hutch/base/number.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* jansson would choose a seed at random, and no two runs would be alike. */
    json_object_seed(1);
    fuzz((const char *)data, size);
    return 0;
}

void fuzz_fail(const char *file, int line, const char *property)
{
    (void)fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, property);
    abort();
}

char *fuzz_text(const char *data, size_t size)
{
    size_t length = strnlen(data, size);
    return memcpy(memory_alloc(length + 1), data, length);
}

char *fuzz_cut(char *text, const char *mark)
{
    char *at = strstr(text, mark);
    if (!at)
        return text + strlen(text);
    *at = '\0';
    return at + strlen(mark);
}

bool same_bytes(const struct buffer *one, const struct buffer *other)
{
    return one->size == other->size && memcmp(buffer_text(one), buffer_text(other), one->size) == 0;
}

bool same_text(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

bool same_json(const json_t *one, const json_t *other)
{
    return one == other || json_equal(one, other);
}

bool has_dot_part(const char *path)
{
    auto_free char *framed = memory_format("/%s/", path);
    return strstr(framed, "/./") || strstr(framed, "/../");
}

void check_json(const json_t *value)
{
    auto_free char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    CHECK(text);
}

struct pieces pieces_of(const char *data, size_t size, enum delivery delivery)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < size; i++)
        hash = hash * 31 + (unsigned char)data[i];
    return (struct pieces){
        .rest = data, .left = size, .state = delivery == AT_ONCE ? 0 : hash << 1 | 1};
}

/* Most are of a few bytes, so that they end inside a delimiter or a length. */
static size_t choose_size(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return 1 + (*state >> 8) % (*state % 4 ? 4 : 128);
}

bool pieces_next(struct pieces *pieces)
{
    pieces_free(pieces);
    if (!pieces->left)
        return false;
    pieces->size = number_min(pieces->left, pieces->state ? choose_size(&pieces->state) : SIZE_MAX);
    pieces->data = memcpy(memory_alloc(pieces->size), pieces->rest, pieces->size);
    pieces->rest += pieces->size;
    pieces->left -= pieces->size;
    return true;
}

void pieces_free(struct pieces *pieces)
{
    free(take_ptr(&pieces->data));
}
