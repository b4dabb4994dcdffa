/* Reads a CLI's lines of JSON by its adapter's rules. The lines are hostile, so all that is kept of
 * them has a bound. Safe on the thread pool. */
#pragma once

#include "hutch/base/buffer.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum { TRANSCRIPT_COUNTS = 3 };

/* Why the CLI is to be killed. Nothing more is read then. */
enum transcript_halt { HALT_NONE, HALT_OUT_OF_TURNS, HALT_OTHER_CONVERSATION };

struct transcript {
    /* The caller sets these, and the rest starts as zeroes. They must outlast it. */
    const json_t *adapter;
    const json_t *request;

    json_t *conversation_id; /* Each of these four is a string, or NULL. */
    json_t *text;
    json_t *failure;
    json_t *last_notice;
    size_t text_dropped_bytes;
    json_t *counts[TRANSCRIPT_COUNTS]; /* As in adapter_count_names. NULL if never reported. */
    bool out_of_turns;
    enum transcript_halt halt;
    uint64_t read_bytes;
    uint64_t skipped_lines;
    bool may_lack_answer; /* A skipped line that began like an object came after the text. */
    json_t *progress;     /* [{kind, text}] for the caller to take, or NULL. */

    int64_t turns;
    struct buffer line;
    bool skips_line; /* It is too long, so `line` has only its start. */
};

/* Takes more output, which is valid UTF-8. */
void transcript_add(struct transcript *transcript, const char *data, size_t size);
/* The output has ended, perhaps with no newline. */
void transcript_end(struct transcript *transcript);

json_t *transcript_usage(const struct transcript *transcript);
void transcript_free(struct transcript *transcript);
