/* Unpacking gzip data as it arrives. Only the disk bounds what it expands to. */
#pragma once

#include <stdint.h>

/* Reads to the end of the input, and returns how many bytes that had. Anything but one or more
 * whole members with sound checksums is -EBADMSG. */
int64_t gunzip_relay(int from_fd, int to_fd);
