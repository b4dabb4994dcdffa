/* A map from strings to pointers. All zeroes is an empty map. */
#pragma once

struct map {
    void *root;
};

/* NULL if the key is not there. */
void *map_get(const struct map *map, const char *key);
/* The key is copied, and must not be there yet. */
void map_put(struct map *map, const char *key, void *value);
void map_remove(struct map *map, const char *key);
