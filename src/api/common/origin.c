#include "hutch/api/origin.h"

#include "hutch/base/memory.h"

#include <string.h>

/* Anyone can point a name of theirs at this daemon, so only these vouch for themselves. Under TLS
 * the certificate vouches for any name that a browser has accepted. */
static bool is_address_or_localhost(const char *host)
{
    size_t length = strcspn(host, ":");
    return host[0] == '[' || strspn(host, "0123456789.") == length ||
           (length == strlen("localhost") && strncasecmp(host, "localhost", length) == 0);
}

bool origin_is_allowed(const char *origin, const char *scheme, const char *host,
                       const json_t *allowed)
{
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach (allowed, index, entry)
        if (strcasecmp(origin, json_string_value(entry)) == 0)
            return true;
    if (!host || !*host)
        return false;
    auto_free char *own = memory_format("%s://%s", scheme, host);
    return strcasecmp(origin, own) == 0 &&
           (strcmp(scheme, "https") == 0 || is_address_or_localhost(host));
}

int origin_refuse(const char *origin, struct error *err)
{
    return error_hint(err, error_refuse(err, ERROR_FORBIDDEN, "the origin %s is foreign", origin),
                      "If it is yours, list it under allowed_origins in the configuration.");
}
