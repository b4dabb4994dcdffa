/* The files that the configuration names: certificates, keys and key sets. The root child reads and
 * checks them, and puts what they hold in the configuration, since the loop can open none. */
#pragma once

#include "hutch/base/buffer.h"
#include "hutch/data/fields.h"
#include "hutch/http/tls.h"

extern const struct field config_tls_fields[];

/* The key of an array of what was wrong, but no reason to refuse the whole configuration. */
#define CONFIG_WARNINGS_KEY "warnings"

void config_files_warn(json_t *config, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Appends all of a regular file. */
int config_files_load(const char *path, size_t max_bytes, struct buffer *content,
                      struct error *err);

/* Sets `key` to the text of a file of certificates or keys. */
int config_files_attach_pem(json_t *object, const char *key, const char *path, struct error *err);

/* Sets "ca_pem" from the object's "ca_file", or else from the system's authorities. */
int config_files_read_authorities(json_t *object, struct error *err);

/* The path of `name` in the directory that the configuration is in. */
char *config_files_beside(const char *config_path, const char *name);

/* `path` is the configuration's own, for errors. */
int config_files_read(json_t *config, const char *path, struct error *err);

/* From a configuration that has its files. Gives NULL if that has no TLS. */
int config_files_credentials(const json_t *config, struct tls_credentials **credentials,
                             struct error *err);

/* A key that makes the loop need libcurl, or NULL. */
const char *config_files_need_network(const json_t *config);
