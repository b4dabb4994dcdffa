/* The recipes of images. docs/image-recipes.md describes them. */
#pragma once

#include "hutch/base/error.h"

#include <jansson.h>
#include <stdbool.h>

/* A word with a slash or a YAML file's ending is a path. Any other names a recipe that ships. */
bool recipe_is_path(const char *word);

/* Gives a recipe with all that it extends:
 *   release    of Debian
 *   packages   an array of names
 *   env        an object of strings
 *   setups     an array of {path, script}, in the order in which they run */
int recipe_load(const char *name_or_path, json_t **recipe, struct error *err);

/* The path of a file among the recipes that ship, or NULL. */
char *recipe_shipped_file(const char *file, struct error *err);
