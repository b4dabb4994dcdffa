/* The session's users, read from its own /etc/passwd and /etc/group. The session's root can write
 * those files, so only a process inside the session's limits reads them. No NSS is involved. */
#pragma once

#include "hutch/base/error.h"

#include <limits.h>
#include <sys/types.h>

enum { ACCOUNT_NAME_SIZE = 64, ACCOUNT_MAX_GROUPS = 64 };

struct account {
    uid_t uid;
    gid_t gid;
    gid_t groups[ACCOUNT_MAX_GROUPS];
    size_t group_count;
    char name[ACCOUNT_NAME_SIZE];
    char home[PATH_MAX];
};

/* `user` is a name or a number, and perhaps ":" and a group's name or number. "root", "user" and
 * numbers work even if the files lack them. */
int account_find(const char *user, struct account *account, struct error *err);

struct account_files {
    const char *passwd;
    const char *group;
};

/* The same for an image that is not running. */
int account_find_in(const struct account_files *files, const char *user, struct account *account,
                    struct error *err);

/* The name of a uid, or else its number. */
void account_name(uid_t uid, char name[ACCOUNT_NAME_SIZE]);
/* The same for a gid. */
void account_group_name(gid_t gid, char name[ACCOUNT_NAME_SIZE]);
