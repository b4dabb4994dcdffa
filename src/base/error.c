#include "hutch/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const code_names[ERROR_CODE_COUNT] = {
    [ERROR_INTERNAL] = "internal",
    [ERROR_INVALID_ARGUMENT] = "invalid_argument",
    [ERROR_UNAUTHENTICATED] = "unauthenticated",
    [ERROR_FORBIDDEN] = "forbidden",
    [ERROR_PROTECTED_PATH] = "protected_path",
    [ERROR_NOT_FOUND] = "not_found",
    [ERROR_NAME_IN_USE] = "name_in_use",
    [ERROR_SESSION_CRASHED] = "session_crashed",
    [ERROR_CONFLICT] = "conflict",
    [ERROR_SESSION_ENDED] = "session_ended",
    [ERROR_TOO_LARGE] = "too_large",
    [ERROR_QUOTA_EXCEEDED] = "quota_exceeded",
    [ERROR_UNSUPPORTED] = "unsupported",
    [ERROR_NO_CAPACITY] = "no_capacity",
    [ERROR_UNAVAILABLE] = "unavailable",
    [ERROR_DISK_FULL] = "disk_full",
    [ERROR_NO_MATCH] = "no_match",
    [ERROR_AMBIGUOUS_MATCH] = "ambiguous_match",
    [ERROR_BAD_GATEWAY] = "bad_gateway",
    [ERROR_RATE_LIMITED] = "rate_limited",
    [ERROR_VOLUME_BUSY] = "volume_busy",
};

static const unsigned statuses[ERROR_CODE_COUNT] = {
    [ERROR_INTERNAL] = 500,      [ERROR_INVALID_ARGUMENT] = 400, [ERROR_UNAUTHENTICATED] = 401,
    [ERROR_FORBIDDEN] = 403,     [ERROR_PROTECTED_PATH] = 403,   [ERROR_NOT_FOUND] = 404,
    [ERROR_NAME_IN_USE] = 409,   [ERROR_SESSION_CRASHED] = 409,  [ERROR_CONFLICT] = 409,
    [ERROR_SESSION_ENDED] = 410, [ERROR_TOO_LARGE] = 413,        [ERROR_QUOTA_EXCEEDED] = 429,
    [ERROR_UNSUPPORTED] = 501,   [ERROR_NO_CAPACITY] = 503,      [ERROR_UNAVAILABLE] = 503,
    [ERROR_DISK_FULL] = 507,     [ERROR_NO_MATCH] = 409,         [ERROR_AMBIGUOUS_MATCH] = 409,
    [ERROR_BAD_GATEWAY] = 502,   [ERROR_RATE_LIMITED] = 429,     [ERROR_VOLUME_BUSY] = 409,
};

/* The cause is the part worth keeping, so it is the context that gives way when both do not fit. */
__attribute__((format(printf, 3, 0))) static void describe(struct error *err, const char *cause,
                                                           const char *format, va_list args)
{
    char text[sizeof(err->message)];
    size_t cause_length = strnlen(cause, sizeof(text) / 2);
    (void)vsnprintf(text, sizeof(text) - cause_length - 2, format, args);
    size_t used = strlen(text);
    (void)snprintf(text + used, sizeof(text) - used, ": %s", cause);
    memcpy(err->message, text, strlen(text) + 1);
}

int error_set(struct error *err, int rc, const char *format, ...)
{
    char cause[128];
    va_list args;
    va_start(args, format);
    describe(err, strerror_r(-rc, cause, sizeof(cause)), format, args);
    va_end(args);
    err->code = ERROR_INTERNAL;
    err->hint[0] = '\0';
    return rc;
}

int error_refuse(struct error *err, enum error_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(err->message, sizeof(err->message), format, args);
    va_end(args);
    err->code = code;
    err->hint[0] = '\0';
    return -EINVAL;
}

int error_wrap(struct error *err, int rc, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    describe(err, err->message, format, args);
    va_end(args);
    return rc;
}

int error_hint(struct error *err, int rc, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(err->hint, sizeof(err->hint), format, args);
    va_end(args);
    return rc;
}

const char *error_code_name(enum error_code code)
{
    return code_names[code];
}

unsigned error_code_status(enum error_code code)
{
    return statuses[code];
}
