#include "confine.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/wire/init.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the filter reads low halves first");

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF_EQUAL(value, then_skip, else_skip)                                                      \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then_skip, else_skip)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

/* The session's filter has already refused other ABIs. The kernel looks only at the low 32 bits of
 * these arguments, so that is what is compared. prlimit() would let the session's root, which has
 * init's uid, kill init with a CPU limit. */
static struct sock_filter command_filter[] = {
    LOAD(nr),
    IF_EQUAL(SYS_clone3, 10, 0),
    IF_EQUAL(SYS_prlimit64, 0, 2),
    LOAD(args[0]),
    IF_EQUAL(1, 6, 5),
    IF_EQUAL(SYS_ioctl, 0, 4),
    LOAD(args[1]),
    IF_EQUAL(TIOCSTI, 3, 0),
    IF_EQUAL(TIOCLINUX, 2, 0),
    IF_EQUAL(TIOCSETD, 1, 0),
    RETURN(SECCOMP_RET_ALLOW),
    RETURN(SECCOMP_RET_ERRNO | EPERM),
    RETURN(SECCOMP_RET_ERRNO | ENOSYS),
};

static int v1_tasks[2];
static size_t v1_count;

int confine_setup(void)
{
    for (int fd = INIT_FD_MEMORY_TASKS; fd <= INIT_FD_PIDS_TASKS; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            v1_tasks[v1_count++] = fd;
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;
    return 0;
}

int confine_enter_limits(bool has_terminal, struct error *err)
{
    for (size_t i = 0; i < v1_count; i++) {
        int rc = fd_write_all(v1_tasks[i], "0", 1);
        if (rc < 0)
            return error_set(err, rc, "enter the session's limits");
    }
    if (unshare(CLONE_NEWCGROUP) < 0 || (has_terminal ? setsid() : setpgid(0, 0)) < 0)
        return error_set(err, -errno, "give a command its cgroup namespace and process group");
    return 0;
}

static int take_identity(const struct account *account)
{
    uint32_t kept = account->uid == 0 ? ROOT_CAPABILITIES : 0;
    for (unsigned long capability = 0; capability < 32; capability++)
        if (((INIT_CAPABILITIES & ~kept) >> capability & 1) &&
            prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) < 0)
            return -errno;
    /* Groups first: once the uid changes we may no longer set them. */
    if (setgroups(account->group_count, account->groups) < 0 ||
        setresgid(account->gid, account->gid, account->gid) < 0 ||
        setresuid(account->uid, account->uid, account->uid) < 0)
        return -errno;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {{.effective = kept, .permitted = kept}};
    return syscall(SYS_capset, &header, sets) < 0 ? -errno : 0;
}

int confine_become(const struct account *account, struct error *err)
{
    int rc = take_identity(account);
    if (rc < 0)
        return error_set(err, rc, "become the user \"%s\"", account->name);
    struct sock_fprog filter = {COUNT_OF(command_filter), command_filter};
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
        return error_set(err, -errno, "load a command's seccomp filter");
    return 0;
}
