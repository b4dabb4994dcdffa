/* File names as diff and git write them. */
#pragma once

#include <stdbool.h>

/* A name in C's quotes, or a bare one up to a tab. NULL if it is empty or malformed. */
char *diff_name_read(const char *text);

/* Drops the first directory of both if they differ in that alone, or if it is "a" and "b". Either
 * may be NULL. */
void diff_name_strip(char *from, char *to);

/* The one name that "diff --git " is followed by twice, or NULL if the two differ. */
char *diff_name_of_git_line(const char *names);
