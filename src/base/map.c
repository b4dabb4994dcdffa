#include "hutch/base/map.h"

#include "hutch/base/memory.h"

#include <search.h>
#include <string.h>

struct pair {
    char *key;
    void *value;
};

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

static struct pair *find(const struct map *map, const char *key)
{
    struct pair **node = tfind(&(struct pair){(char *)key}, &map->root, compare);
    return node ? *node : NULL;
}

void *map_get(const struct map *map, const char *key)
{
    const struct pair *pair = find(map, key);
    return pair ? pair->value : NULL;
}

void map_put(struct map *map, const char *key, void *value)
{
    struct pair *pair = memory_alloc(sizeof(*pair));
    *pair = (struct pair){memory_strdup(key), value};
    struct pair **node = tsearch(pair, &map->root, compare);
    if (!node || *node != pair)
        abort();
}

void map_remove(struct map *map, const char *key)
{
    struct pair *pair = find(map, key);
    if (!pair)
        return;
    (void)tdelete(pair, &map->root, compare);
    free(pair->key);
    free(pair);
}
