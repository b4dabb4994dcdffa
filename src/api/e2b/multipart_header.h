/* The parameters of a header such as Content-Type or Content-Disposition, as clients write them. */
#pragma once

/* The value of that parameter in `type; a=b; c="d"`, or NULL. The caller frees it. */
char *multipart_parameter(const char *header, const char *name);

/* The same for the file's name, which has escapes of its own. */
char *multipart_filename(const char *disposition);
