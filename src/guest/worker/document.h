/* A text file as UTF-8 with "\n" for each line end, and all that it takes to give the same bytes
 * back. Lines are counted from 0 here, and a lone "\r" ends none, as for grep and git. */
#pragma once

#include "charset.h"

#include <sys/stat.h>

struct document {
    enum worker_charset charset;
    bool marked; /* A byte-order mark comes before `text`. */
    struct buffer text;
    struct buffer ends; /* A byte for each "\n" in `text`: 1 if it stands for "\r\n". */
};

/* Reads the rest of a file, and refuses more than WORKER_MAX_TEXT_BYTES. */
int document_read_bytes(int fd, const char *path, struct buffer *bytes, struct error *err);

/* Takes the bytes. `path` is for the message. */
int document_decode(struct buffer *bytes, const char *path, struct document *document,
                    struct error *err);

/* Opens, reads and decodes. */
int document_load(const char *path, struct document *document, struct error *err);

/* For a caller's text, which is UTF-8 and has no mark. */
void document_from_text(struct document *document, const char *text);

/* Fills an empty buffer. */
int document_encode(const struct document *document, const char *path, struct buffer *bytes,
                    struct error *err);

void document_free(struct document *document);

#define auto_document __attribute__((cleanup(document_free)))

size_t document_line_count(const struct document *document);
/* The bytes from `at` to the end of that line, without the "\n". */
size_t document_line_size(const struct document *document, size_t at);
/* A line with no end answers as the last one that has. */
bool document_is_crlf(const struct document *document, size_t line);
size_t document_count_ends(const char *text, size_t size);

/* Appends the line that starts at `at` with its number, as `cat -n` does. Returns whether it was
 * cut to `max_bytes`. */
bool document_show_line(const struct document *document, size_t at, size_t line, size_t max_bytes,
                        struct buffer *out);

int document_refuse_size(const char *path, struct error *err);

/* Waits until no other worker of the session is between reading and replacing a document, or one
 * of two changes would be lost. The turn lasts until the returned descriptor is closed. */
int document_take_turn(struct error *err);
