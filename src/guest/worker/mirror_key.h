/* Between a path in a volume and the name of its object. A name is the path itself, but for %XX in
 * the place of what S3, a store's own filesystem or rclone would refuse or change. */
#pragma once

/* NULL if a part of the name would be too long for a file. */
char *mirror_key_encode(const char *path);

/* NULL unless mirror_key_encode() gives this name for a relative path with no ".", ".." or spare
 * slash. */
char *mirror_key_decode(const char *name);

/* -EINVAL unless it is such a path. */
int mirror_key_check_path(const char *path);
