/* The templates' files. The root child reads them, and puts them in the configuration. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/data/fields.h"

extern const struct field config_template_fields[];

/* `path` is the configuration's own. A broken file is no failure: its error stands in its place,
 * and among the configuration's warnings. */
int config_templates_read(json_t *config, const char *path, struct error *err);

/* Appends what STATE_MOUNTS should hold. */
void config_templates_list_mounts(const json_t *config, struct buffer *list);
