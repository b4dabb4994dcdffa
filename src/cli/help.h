/* The help texts, made from the tables of verbs and options. */
#pragma once

#include "verbs.h"

int help_print(const struct verb *verb, struct error *err);

/* The help of a family of verbs or, given NULL, of the whole command. */
int help_list(const char *family, struct error *err);
