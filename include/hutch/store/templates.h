/* The table of the templates that the API was given. Their fields are JSON. */
#pragma once

#include "hutch/store/store.h"

int store_save_template(struct store *store, const char *name, const char *fields,
                        struct error *err);
int store_delete_template(struct store *store, const char *name, struct error *err);
int store_visit_templates(struct store *store,
                          void (*visit)(void *context, const char *name, const char *fields),
                          void *context, struct error *err);
