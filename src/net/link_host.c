#include "hutch/net/link_host.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/ports.h"

#include <ctype.h>
#include <string.h>

#define PREFIX "link-"

enum { PREFIX_BYTES = sizeof(PREFIX) - 1, LABEL_BYTES = PREFIX_BYTES + WEB_LINK_SECRET_DIGITS };

/* What may follow a domain. */
static bool is_port_or_nothing(const char *text)
{
    uint64_t port = 0;
    return !*text || (*text == ':' && number_parse(text + 1, &port) == 0 && port <= PORT_MAX);
}

const char *link_host_rule(const char *pattern)
{
    if (strncmp(pattern, "http://*.", 9) == 0 || strncmp(pattern, "https://*.", 10) == 0) {
        const char *domain = strchr(pattern, '.') + 1;
        size_t length = strspn(domain, "abcdefghijklmnopqrstuvwxyz0123456789.-");
        if (length && is_port_or_nothing(domain + length))
            return NULL;
    }
    return "must be a scheme and a wildcard domain in lower case, like https://*.example.net";
}

char *link_host_url(const char *pattern, const char *scheme, unsigned port, const char *secret)
{
    if (!pattern)
        return memory_format("%s://" PREFIX "%s.localhost:%u/", scheme, secret, port);
    const char *star = strchr(pattern, '*');
    return memory_format("%.*s" PREFIX "%s%s/", (int)(star - pattern), pattern, secret, star + 1);
}

bool link_host_is_link(const char *host)
{
    return host && strncasecmp(host, PREFIX, PREFIX_BYTES) == 0 &&
           strspn(host + PREFIX_BYTES, "0123456789abcdefABCDEF") == WEB_LINK_SECRET_DIGITS &&
           host[LABEL_BYTES] == '.';
}

char *link_host_domain(const char *pattern, unsigned port)
{
    return pattern ? memory_strdup(strchr(pattern, '.') + 1) : memory_format("localhost:%u", port);
}

/* Both start with their dots. Ports do not count, since one may be forwarded to another. */
static bool is_same_domain(const char *given, const char *domain)
{
    size_t length = strcspn(domain, ":");
    return strncasecmp(given, domain, length) == 0 && is_port_or_nothing(given + length);
}

char *link_host_origin(const char *pattern, const char *scheme, const char *host,
                       const char *domain)
{
    const char *star = pattern ? strchr(pattern, '*') : NULL;
    if (star && is_same_domain(domain, star + 1))
        return memory_format("%.*s%s", (int)(star - pattern), pattern, host);
    return is_same_domain(domain, ".localhost") ? memory_format("%s://%s", scheme, host) : NULL;
}

char *link_host_parse(const char *pattern, const char *scheme, const char *host,
                      char secret[WEB_LINK_SECRET_DIGITS + 1])
{
    for (size_t i = 0; i < WEB_LINK_SECRET_DIGITS; i++)
        secret[i] = (char)tolower((unsigned char)host[PREFIX_BYTES + i]);
    secret[WEB_LINK_SECRET_DIGITS] = '\0';
    return link_host_origin(pattern, scheme, host, host + LABEL_BYTES);
}
