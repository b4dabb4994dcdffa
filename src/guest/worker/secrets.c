#include "secrets.h"

#include "regex.h"

#include "hutch/base/clock.h"
#include "hutch/base/memory.h"

#include <string.h>

enum { MAX_US = 10 * 1000 * 1000 };

static const struct form {
    const char *kind;
    const char *pattern;
    bool only_in_code;
} forms[] = {
    {"a private key", "-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----"},
    {"an AWS access key", "\\b(AKIA|ASIA)[A-Z0-9]{16}\\b"},
    {"a GitHub token", "\\b(gh[pousr]_[A-Za-z0-9]{30}|github_pat_\\w{30})"},
    {"a GitLab token", "\\bglpat-[\\w-]{20}"},
    {"a Slack token", "\\bxox[abprs]-\\d[\\w-]{15}"},
    {"a Google API key", "\\bAIza[\\w-]{35}"},
    {"a Stripe key", "\\b[sr]k_live_\\w{20}"},
    {"an npm or PyPI token", "\\b(npm_[A-Za-z0-9]{36}|pypi-AgE[\\w-]{30})"},
    {"an API key", "\\bsk-(?=[\\w-]{0,60}\\d)[\\w-]{20}"},
    {"a hutch key", "\\bhutch_[0-9a-f]{32}"},
    {"a signed token (JWT)", "\\beyJ[\\w-]{10,500}+\\.eyJ[\\w-]{10,4000}+\\.[\\w-]{20}", true},
    {"a URL with a password", "://[\\w.%+-]{1,80}+:[^\\s/@{}$%'\"`<>]{6,200}+@[\\w\\[]", true},
    {"a password or key",
     "(?i)(passw(or)?d|secret|token|(api|access|private|secret)[_-]?key)['\"]?\\]?"
     "( ?: ?str)? {0,4}[:=] {0,4}['\"`](?=[^'\"`]{0,200}\\d)(?=[^'\"`]{0,200}[a-z])"
     "[^\\s'\"`{}<>]{12,200}+['\"`]",
     true},
};

static int find_form(const struct form *form, const char *text, size_t size, uint64_t deadline_us,
                     struct secret_visitor visitor)
{
    struct regex *regex = NULL;
    struct error err;
    int rc = regex_compile_ecma(form->pattern, &regex, &err);
    for (size_t at = 0, line = 1; at < size && rc >= 0; line++) {
        const char *end = memchr(text + at, '\n', size - at);
        size_t length = end ? (size_t)(end - text) - at : size - at;
        size_t offset = 0;
        rc = regex_find(regex, text + at, length, deadline_us, &offset);
        if (rc > 0)
            visitor.visit(visitor.context, form->kind, line);
        at += length + 1;
    }
    regex_free(regex);
    return rc < 0 ? rc : 0;
}

int secrets_find(const char *text, size_t size, bool is_code, struct secret_visitor visitor)
{
    uint64_t deadline_us = clock_monotonic_us() + MAX_US;
    int rc = 0;
    for (size_t i = 0; i < COUNT_OF(forms) && rc == 0; i++)
        if (is_code || !forms[i].only_in_code)
            rc = find_form(&forms[i], text, size, deadline_us, visitor);
    return rc;
}
