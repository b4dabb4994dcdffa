/* From the bytes of a file to libyaml's tree of nodes, with errors that a person can act on. */
#pragma once

#include "hutch/base/error.h"

#include <yaml.h>

enum { YAML_MAX_DEPTH = 64 };

/* The file must hold at most one document, with no tags. An error begins with "FILE_NAME:LINE: ".
 * On success the caller deletes `document`. */
int yaml_parse(const char *file_name, const char *data, size_t size, yaml_document_t *document,
               struct error *err);

/* Describes a fault at `line`, which counts from 0 as libyaml does. Returns a negative number. */
int yaml_refuse(struct error *err, const char *file_name, size_t line, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
