/* A failure that a person will read. It is described where it happens, gains context on its way
 * up, and is logged or answered once, at the top. */
#pragma once

/* The API's error codes. The numbers cross the wire, so new ones go at the end. */
enum error_code {
    ERROR_INTERNAL,
    ERROR_INVALID_ARGUMENT,
    ERROR_UNAUTHENTICATED,
    ERROR_FORBIDDEN,
    ERROR_PROTECTED_PATH,
    ERROR_NOT_FOUND,
    ERROR_NAME_IN_USE,
    ERROR_SESSION_CRASHED,
    ERROR_CONFLICT,
    ERROR_SESSION_ENDED,
    ERROR_TOO_LARGE,
    ERROR_QUOTA_EXCEEDED,
    ERROR_UNSUPPORTED,
    ERROR_NO_CAPACITY,
    ERROR_UNAVAILABLE,
    ERROR_DISK_FULL,
    ERROR_NO_MATCH,
    ERROR_AMBIGUOUS_MATCH,
    ERROR_BAD_GATEWAY,
    ERROR_RATE_LIMITED,
    ERROR_VOLUME_BUSY,
    ERROR_CODE_COUNT,
};

/* How an ERROR_INVALID_ARGUMENT names that cause. Older inits say it too, so it cannot change. */
#define ERROR_NO_SUCH_USER "the session has no user"

struct error {
    enum error_code code;
    char message[2048]; /* Any bytes but NUL: whoever shows it repairs and escapes it. */
    char hint[400];     /* What to do about it; may be empty. */
};

/* A failed call: "FORMAT: strerror(-rc)", with the code ERROR_INTERNAL. Returns `rc`. */
int error_set(struct error *err, int rc, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A failure with a code of its own. Returns a negative number. */
int error_refuse(struct error *err, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts "FORMAT: " before the message. Returns `rc`. */
int error_wrap(struct error *err, int rc, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Sets the hint of an error that is already described. Returns `rc`. */
int error_hint(struct error *err, int rc, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

const char *error_code_name(enum error_code code);
/* As in HTTP. */
unsigned error_code_status(enum error_code code);
