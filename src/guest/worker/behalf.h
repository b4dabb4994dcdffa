/* Working with root's rights for another user. Only a caller who may act as root asks for it. */
#pragma once

#include "hutch/base/error.h"

/* From now on new files are that user's, and so is the home. The worker must be root's. */
int behalf_begin(const char *user, struct error *err);
