/* From an upload to a listing of its files. An archive is opened by a worker in a helper session,
 * and whatever else comes is taken for a bare SKILL.md. */
#pragma once

#include "../state.h"
#include "hutch/base/buffer.h"

/* Takes the bytes. The callback runs once, never before this returns, and takes the listing: a
 * JSON string of any bytes, which is not to be trusted. */
void skill_unpack(struct core *core, struct buffer *bytes, struct json_callback callback);
