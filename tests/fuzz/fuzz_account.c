/* A user to look for, then after a line end a session's /etc/passwd, which is its /etc/group too.
 */
#include "../../src/guest/account.h"
#include "harness.h"
#include "hutch/base/fd.h"

#include <sys/mman.h>

void fuzz(const char *data, size_t size)
{
    auto_free char *user = fuzz_text(data, size);
    size_t start = (size_t)(fuzz_cut(user, "\n") - user);
    auto_close int fd = memfd_create("passwd", MFD_CLOEXEC);
    CHECK(fd >= 0 && fd_write_all(fd, data + start, size - start) == 0);
    auto_free char *path = memory_format("/proc/self/fd/%d", fd);

    struct account account;
    struct error err;
    if (account_find_in(&(struct account_files){path, path}, user, &account, &err) < 0)
        return;
    CHECK(account.uid <= UINT16_MAX && account.gid <= UINT16_MAX && *account.home);
    CHECK(account.group_count && account.group_count <= ACCOUNT_MAX_GROUPS);
    for (size_t i = 0; i < account.group_count; i++)
        CHECK(account.groups[i] <= UINT16_MAX);
}
