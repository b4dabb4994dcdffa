/* Makes a changed document in one pass over the old one. What is kept keeps its own line ends. */
#pragma once

#include "document.h"

struct rewrite {
    const struct document *from;
    size_t at; /* How far `from` has been kept or dropped, and the line that this is in. */
    size_t line;
    struct document to;
};

struct rewrite rewrite_begin(const struct document *from);
void rewrite_free(struct rewrite *rewrite);

#define auto_rewrite __attribute__((cleanup(rewrite_free)))

/* Both go on to the offset `until`. */
void rewrite_keep(struct rewrite *rewrite, size_t until);
void rewrite_drop(struct rewrite *rewrite, size_t until);

/* `text` holds no line end. */
void rewrite_add(struct rewrite *rewrite, const char *text, size_t size);
void rewrite_end_line(struct rewrite *rewrite, bool crlf);
