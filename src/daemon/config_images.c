#include "config_images.h"

#include "config_files.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/share.h"
#include "hutch/core/image.h"

#include <fcntl.h>
#include <string.h>

static json_t *list_recipes(void)
{
    json_t *names = json_object();
    auto_free char *path = share_directory("images");
    auto_closedir DIR *dir = path ? fd_open_dir(AT_FDCWD, path) : NULL;
    for (struct dirent *entry; dir && (entry = fd_next_entry(dir));) {
        const char *suffix = strrchr(entry->d_name, '.');
        if (suffix && strcmp(suffix, ".yaml") == 0)
            (void)json_object_setn_new(names, entry->d_name, (size_t)(suffix - entry->d_name),
                                       json_true());
    }
    return names;
}

static int read_key(const char *path, json_t *keys, struct error *err)
{
    json_auto_t *holder = json_object();
    int rc = config_files_attach_pem(holder, "pem", path, err);
    if (rc < 0)
        return rc;
    rc = image_check_public_key(fields_string(holder, "pem", ""), err);
    (void)json_array_append(keys, fields_get(holder, "pem"));
    return rc < 0 ? error_wrap(err, rc, "%s", path) : 0;
}

int config_images_read(json_t *config, const char *path, struct error *err)
{
    const json_t *files = fields_get(fields_get(config, "images"), "public_key_files");
    json_t *keys = json_array();
    (void)json_object_set_new(config, IMAGE_KEYS_KEY, keys);
    (void)json_object_set_new(config, IMAGE_RECIPES_KEY, list_recipes());
    for (size_t i = 0; i < json_array_size(files); i++) {
        int rc = read_key(json_string_value(json_array_get(files, i)), keys, err);
        if (rc < 0)
            return error_wrap(err, rc, "%s: images.public_key_files", path);
    }
    return 0;
}
