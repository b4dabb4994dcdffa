/* Images: root filesystems that sessions share. Each is stored once, under its digest, and has any
 * number of names. Each callback runs exactly once if the call has returned 0, and never before
 * that. */
#pragma once

#include "hutch/core/files.h"
#include "hutch/core/session.h"

/* The configuration's `images`. */
extern const struct field image_config_fields[];

/* What the configuration's reader adds: an array with the text of each of `public_key_files`, and
 * an object whose keys name the recipes that ship. */
#define IMAGE_KEYS_KEY "image_keys"
#define IMAGE_RECIPES_KEY "image_recipes"

/* Whether signatures can be verified with this PEM text. Safe in any process. */
int image_check_public_key(const char *pem, struct error *err);

extern const struct field image_list_fields[];
extern const struct field image_import_fields[];

int image_list(struct core *core, const struct actor *actor, const json_t *query, json_t **reply,
               struct error *err);
int image_get(struct core *core, const struct actor *actor, const char *name_or_digest,
              json_t **reply, struct error *err);
/* It gives no reply. The files go with the last name. */
int image_delete(struct core *core, const struct actor *actor, const char *name_or_digest,
                 struct json_callback callback, struct error *err);

struct image_import;

struct image_request {
    const char *name_or_digest;
    const json_t *query;
    int64_t size_bytes; /* Of the archive, or -1 if that is not known. */
};

/* An upload, with a file upload's events. It ends with `on_done`, whose result is the image. By
 * then a failure has left nothing on the disk. */
int image_import_start(struct core *core, const struct actor *actor, struct image_request request,
                       const struct files_transfer_events *events, void *context,
                       struct image_import **import, struct error *err);

/* As files_write() and files_commit(). */
size_t image_import_write(struct image_import *import, const char *data, size_t size);
void image_import_commit(struct image_import *import);

/* Gives it up, unless it is as good as done. `on_done` still follows. */
void image_import_cancel(struct image_import *import);
