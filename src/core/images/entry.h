/* What it takes for an image to enter the store. `target` is the name that it is to have, or the
 * digest that it must have. */
#pragma once

#include "../state.h"

int entry_check_target(struct core *core, const char *target, struct error *err);
int entry_check_digest(const char *target, const char *digest, struct error *err);

/* Whether an archive of that size is allowed, and leaves the disk its reserve. */
int entry_check_room(const struct core *core, uint64_t size_bytes, struct error *err);

struct entry {
    const char *target;
    const char *digest;
    const char *id;
    const json_t *report; /* From report_read_unpacked(), with `signed`. */
};

/* Writes the rows. Returns 1 if the image has that id, and 0 if it was there under another. */
int entry_save(struct core *core, const struct actor *actor, const struct entry *entry,
               struct error *err);
