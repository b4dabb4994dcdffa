/* From a worker's results to JSON. Nothing in them is trusted: a bad one sets the reader's
 * `failed`, and what is returned is then only to be freed. Safe on the thread pool. */
#pragma once

#include "hutch/wire/message.h"

#include <jansson.h>

json_t *files_result_entry(struct wire_reader *result);
/* {entries, next_cursor} */
json_t *files_result_listing(struct wire_reader *result);
/* These two are the same for FILES_DETAILED. */
json_t *files_result_detailed_entry(struct wire_reader *result);
json_t *files_result_detailed_listing(struct wire_reader *result);
/* [{path, content, encoding, mode?}] */
json_t *files_result_collected(struct wire_reader *result);
/* {text, total_lines, truncated, charset} */
json_t *files_result_view(struct wire_reader *result);
/* {replaced} */
json_t *files_result_edit(struct wire_reader *result);
/* {files: [{path, change}]} */
json_t *files_result_patch(struct wire_reader *result);
/* {matches: [{path, line, text, cut?}], truncated, skipped_files} */
json_t *files_result_search(struct wire_reader *result);
/* {created, modified, deleted, truncated} */
json_t *files_result_tracked(struct wire_reader *result);
/* {written} */
json_t *files_result_written(struct wire_reader *result);
/* {type, path, from?, is_directory} */
json_t *files_result_event(struct wire_reader *result);
/* The same, and perhaps `entry`. */
json_t *files_result_detailed_event(struct wire_reader *result);
