/* Options are rows in tables. Parsing fills a JSON object, so that an option which only sets a
 * field of a request needs no code, and the same rows give the help. */
#pragma once

#include "hutch/base/error.h"

#include <errno.h>
#include <jansson.h>
#include <stdbool.h>

/* The failure of a call that was typed wrongly. It has an exit code of its own. */
enum { USAGE_FAILURE = -EBADRQC };
#define usage_refuse(err, ...)                                                                     \
    ((void)error_refuse(err, ERROR_INVALID_ARGUMENT, __VA_ARGS__), USAGE_FAILURE)

enum option_kind {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_LIST, /* Text that may be given again; makes an array. */
    OPTION_INTEGER,
    OPTION_REAL,
    OPTION_DURATION_MS,
    OPTION_DURATION_S,
    OPTION_SIZE_BYTES,
    OPTION_SIZE_MB,
    OPTION_PAIR,     /* KEY=VALUE, which may be given again; makes an object. */
    OPTION_VARIABLE, /* The same, and KEY alone takes its value from our environment. */
};

/* A table ends with a row of all zeroes. */
struct option_row {
    const char *name;
    char letter; /* 0 for none. */
    enum option_kind kind;
    const char *field; /* Where the value goes. Each dot opens an object. */
    const char *value_name;
    const char *help;
};

struct option_group {
    const char *title;
    const struct option_row *rows;
};

/* What every verb takes. */
extern const struct option_group common_options;

struct arguments {
    json_t *values;
    char **operands; /* Ends with NULL. The words are argv's. */
    int operand_count;
};

/* Adds to `arguments->values` and replaces the operands. argv[0] is skipped. `groups` ends with
 * NULL, and common_options is implied. Options end at "--" or, unless `last_operand` is 0, once
 * that many operands have been seen. */
int options_parse(struct arguments *arguments, const struct option_group *const *groups,
                  int last_operand, int argc, char **argv, struct error *err);
void options_free(struct arguments *arguments);

/* A field that is not inside an object. The text is NULL if the option was not given. */
bool options_flag(const struct arguments *arguments, const char *field);
const char *options_text(const struct arguments *arguments, const char *field);

/* One of the objects that dots open, made if need be. Borrowed. */
json_t *options_object(const struct arguments *arguments, const char *field);

/* A word of the command line as JSON, or NULL with a usage error if it is not UTF-8. */
json_t *options_string(const char *word, struct error *err);
