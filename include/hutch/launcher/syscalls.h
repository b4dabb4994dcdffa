/* Seccomp allow-lists. What a list does not name gives ENOSYS, as on an older kernel, and so does
 * every call through another ABI. */
#pragma once

#include <linux/filter.h>
#include <seccomp.h>

/* An empty list, or NULL. */
scmp_filter_ctx syscalls_begin(void);

/* Gives `action` to each call in a list of names with spaces between them. Names that this
 * architecture or this libseccomp does not have are passed over. */
int syscalls_add(scmp_filter_ctx filter, uint32_t action, const char *names);

/* Allows clone() for threads and processes, but not for namespaces. */
int syscalls_allow_clone(scmp_filter_ctx filter);

/* The program for all that runs in a session. Its memory is never freed. */
int syscalls_compile_session(struct sock_fprog *program);
