/* The session in which a tool is checked or called. It is the tenant's and counts as such, but no
 * call can name it, so nobody can reach into it. It does one step at a time.
 *
 * A harness reads a job from standard input: {directory, answer, code}, and either `input` (absent
 * to only load the tool) or `step` and `requirements`. It writes JSON to the file `answer`, so what
 * the tool prints is never mistaken for that: {output} or {exception}, or {errors, warnings}. All
 * of it is untrusted, and is held to a table here. */
#pragma once

#include "../sessions/record.h"
#include "harness.h"

/* Where a tool's file and packages are. Any user of any image can write there. */
#define SANDBOX_DIRECTORY "/tmp/hutch-tool"

struct tool_job {
    struct core *core;
    struct actor actor;
    struct session *session;
    struct creation *creation; /* Until there is a session. */
    bool cancelled;
    /* Ends each step, never before that has returned. After a cancellation it gets an error. */
    struct json_callback on_step;
};

/* The first step. `publisher` is the role whose rights the settings are held to. `snapshot` may be
 * NULL. The step's reply is NULL. */
int sandbox_open(struct tool_job *job, const json_t *settings, enum role publisher,
                 const char *snapshot, struct error *err);

/* Has hutch-worker check a whole tool, or {input_schema, input}. Takes that. The reply is
 * {errors, warnings}. */
void sandbox_inspect(struct tool_job *job, json_t *subject);

struct sandbox_run {
    enum tool_language language;
    enum harness harness;
    json_t *job; /* Taken. It lacks `directory` and `answer`. */
    int64_t timeout_ms;
    int64_t max_output_bytes;
};

/* The reply is the command's result with `answer`, an object, or if the harness left none that is
 * sound, with the sentence `no_answer`. */
void sandbox_run(struct tool_job *job, struct sandbox_run run);

/* An error if the job has been cut off. Its last step then says nothing about the tool. */
int sandbox_check_whole(const struct tool_job *job, struct error *err);

/* Ends the step that is under way, for one that is built on the session itself. */
void sandbox_end_step(void *job, const struct error *err);

/* Calls back once the session, if there is one, has gone. */
void sandbox_close(struct tool_job *job, void (*on_done)(void *context, const struct error *err),
                   void *context);
