/* What a model should be told about a session. */
#pragma once

#include "hutch/base/buffer.h"

struct session;

/* Appends text for a system prompt: paths, user, limits, network and <available_skills>. It holds
 * no variable and no path of the host's, and does not wake the session. */
void prompt_write(const struct session *session, struct buffer *out);
