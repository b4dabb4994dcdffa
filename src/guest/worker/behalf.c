#include "behalf.h"

#include "../account.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These two calls report no failure, but give the id that was in force. */
static int take_file_ids(const struct account *account)
{
    (void)setfsgid(account->gid);
    (void)setfsuid(account->uid);
    return (gid_t)setfsgid(account->gid) == account->gid &&
                   (uid_t)setfsuid(account->uid) == account->uid
               ? 0
               : -EPERM;
}

int behalf_begin(const char *user, struct error *err)
{
    struct account account;
    int rc = account_find(user, &account, err);
    if (rc < 0)
        return rc;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct rights[_LINUX_CAPABILITY_U32S_3] = {0};
    rc = syscall(SYS_capget, &header, rights) < 0 ? -errno : take_file_ids(&account);
    /* The change of ids has switched off the capabilities that concern files. */
    if (rc == 0 &&
        (syscall(SYS_capset, &header, rights) < 0 || setenv("HOME", account.home, 1) < 0))
        rc = -errno;
    return rc < 0 ? error_set(err, rc, "act for the user %s", user) : 0;
}
