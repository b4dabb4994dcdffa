/* What the fuzz targets share. A target defines fuzz(), which must depend on its input alone. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/base/error.h"
#include "hutch/base/memory.h"
#include "hutch/base/utf8.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

void fuzz(const char *data, size_t size);

_Noreturn void fuzz_fail(const char *file, int line, const char *property);
#define CHECK(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))

/* The bytes up to the first NUL, in memory of exactly that size. The caller frees it. */
char *fuzz_text(const char *data, size_t size);

/* Ends the text at the first `mark` and gives what follows, or "". */
char *fuzz_cut(char *text, const char *mark);

bool same_bytes(const struct buffer *one, const struct buffer *other);
/* Either may be NULL. */
bool same_text(const char *one, const char *other);
bool same_json(const json_t *one, const json_t *other);

bool has_dot_part(const char *path);

/* That a client can be sent the value. */
void check_json(const json_t *value);

/* An input as a socket might deliver it. Each piece has its own memory, so ASan sees a parser that
 * reads past one or keeps it. The sizes follow from the input. */
struct pieces {
    char *data;
    size_t size;

    const char *rest;
    size_t left;
    uint64_t state;
};

enum delivery { AT_ONCE, IN_PIECES };

struct pieces pieces_of(const char *data, size_t size, enum delivery delivery);
bool pieces_next(struct pieces *pieces);
void pieces_free(struct pieces *pieces);

#define auto_pieces __attribute__((cleanup(pieces_free)))
