/* Processes that outlive the request, the client and the daemon, and their terminals. The calls
 * that name one also work on a command, while its session's init has a record of it. */
#pragma once

#include "hutch/core/command.h"

struct process_query;

enum { PROCESS_MAX_WAIT_MS = 3600 * 1000 };

/* The largest whole number that every JSON reader holds exactly. */
#define PROCESS_MAX_OFFSET 9007199254740991.0

extern const struct field process_start_fields[];
extern const struct field process_list_fields[];
extern const struct field process_get_fields[];
extern const struct field process_output_fields[];
extern const struct field process_input_fields[];
extern const struct field process_signal_fields[];
extern const struct field process_resize_fields[];

int process_start(struct session *session, const struct command_request *request,
                  struct json_callback callback, struct error *err);

/* Each query lasts until its callback, which is never before the call returns. `fields` have been
 * checked. Those that change something give no reply. */
typedef struct process_query *process_call(struct session *session, const char *id, json_t *fields,
                                           struct json_callback callback);

/* process_list() takes no id. */
process_call process_list, process_get, process_output, process_screen;
process_call process_signal, process_resize, process_delete;

/* Sends up to PROCESS_INPUT_BYTES, and calls back once the process has taken them. */
enum { PROCESS_INPUT_BYTES = 64 * 1024 };
struct process_query *process_input(struct session *session, const char *id, const char *data,
                                    size_t size, bool eof, struct json_callback callback);

/* Stops waiting. The callback still comes, and that of process_screen() may come at once. */
void process_query_cancel(struct process_query *query);
