/* What a template gives and allows, for a front whose callers ask for "as much as there is". */
#pragma once

#include "hutch/core/session.h"

struct outline {
    bool is_shipped;
    bool has_image;
    /* Neither it nor its image has chosen another user or workdir than the built-in ones. */
    bool has_plain_user;
    json_t *timers; /* The longest that a request may ask for, as a request has them. */
};

/* The errors are those of a create with that template. The caller drops `timers`. */
int outline_template(struct core *core, const char *name, struct outline *outline,
                     struct error *err);

/* A new list: the template's own rules, and those of its maximum that lead only to the Internet. */
json_t *outline_open_rules(struct core *core, const char *name);
