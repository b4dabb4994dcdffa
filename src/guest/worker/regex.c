#include "regex.h"

#include "request.h"

#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/base/utf8.h"

#include <errno.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MAX_STEPS = 1000 * 1000, MAX_STACK_KIB = 8 * 1024, WINDOW_BYTES = 4096 };

struct regex {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    pcre2_jit_stack *stack;
};

static int refuse(const char *pattern, int cause, size_t offset, struct error *err)
{
    PCRE2_UCHAR words[256] = {0};
    (void)pcre2_get_error_message(cause, words, sizeof(words));
    size_t shown = offset < 40 ? offset : 40;
    int rc = error_refuse(err, ERROR_INVALID_ARGUMENT,
                          "pattern is wrong at offset %zu, after \"%.*s\": %s", offset, (int)shown,
                          pattern + offset - shown, (const char *)words);
    return error_hint(err, rc, "It is a PCRE2 expression. Put plain text between \\Q and \\E.");
}

static int compile(const char *pattern, uint32_t dialect, struct regex **regex, struct error *err)
{
    int cause = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | dialect | PCRE2_MATCH_INVALID_UTF |
                                         PCRE2_NEVER_BACKSLASH_C | PCRE2_USE_OFFSET_LIMIT,
                                     &cause, &offset, NULL);
    if (!code)
        return refuse(pattern, cause, offset, err);
    struct regex *made = memory_alloc(sizeof(*made));
    *made = (struct regex){code, pcre2_match_data_create(1, NULL), pcre2_match_context_create(NULL),
                           pcre2_jit_stack_create(32 * KIB, MAX_STACK_KIB * KIB, NULL)};
    if (!made->match || !made->limits) {
        regex_free(made);
        return error_set(err, -ENOMEM, "compile the pattern");
    }
    /* Where this fails, the interpreter does the work. */
    (void)pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    pcre2_jit_stack_assign(made->limits, NULL, made->stack);
    (void)pcre2_set_match_limit(made->limits, MAX_STEPS);
    (void)pcre2_set_heap_limit(made->limits, MAX_STACK_KIB);
    *regex = made;
    return 0;
}

int regex_compile(const char *pattern, struct regex **regex, struct error *err)
{
    return compile(pattern, PCRE2_UCP, regex, err);
}

int regex_compile_ecma(const char *pattern, struct regex **regex, struct error *err)
{
    return compile(pattern, PCRE2_ALT_BSUX | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS, regex,
                   err);
}

void regex_free(struct regex *regex)
{
    if (!regex)
        return;
    pcre2_jit_stack_free(regex->stack);
    pcre2_match_context_free(regex->limits);
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
    free(regex);
}

/* The limit on steps starts anew at each place where a match may begin, so a long line is tried a
 * window of such places at a time. A match may still reach beyond its window. */
int regex_find(struct regex *regex, const char *line, size_t size, uint64_t deadline_us,
               size_t *offset)
{
    for (size_t at = 0; at <= size; at += WINDOW_BYTES) {
        if (request_cancelled())
            return -ECANCELED;
        if (clock_monotonic_us() > deadline_us)
            return -ETIME;
        at += at ? utf8_orphaned_head(line + at, size - at) : 0;
        (void)pcre2_set_offset_limit(regex->limits,
                                     size - at < WINDOW_BYTES ? PCRE2_UNSET : at + WINDOW_BYTES);
        int rc =
            pcre2_match(regex->code, (PCRE2_SPTR)line, size, at, 0, regex->match, regex->limits);
        if (rc >= 0) {
            *offset = pcre2_get_startchar(regex->match);
            return 1;
        }
        if (rc != PCRE2_ERROR_NOMATCH)
            return -E2BIG;
    }
    return 0;
}
