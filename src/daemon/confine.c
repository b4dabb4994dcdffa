#include "confine.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/process.h"
#include "hutch/http/client.h"
#include "hutch/launcher/mounts.h"
#include "hutch/launcher/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <nss.h>
#include <pwd.h>
#include <sched.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Just below the sessions' ranges, far above those of accounts. */
enum { FALLBACK_ID = 0x40000000 - 1 };

enum { INERT = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC };

/* Every type of socket that needs no capability has one of these, but for streams and datagrams. */
enum { SOCKET_TYPE_HIGH_BITS = 0xc };

static const char allowed[] =
    /* Files */
    "access close dup dup2 dup3 faccessat faccessat2 fallocate fchmod fchown fcntl fdatasync fstat "
    "fstatfs fsync ftruncate getcwd getdents64 ioctl lseek lstat memfd_create mkdir mkdirat "
    "newfstatat open openat pipe2 pread64 pwrite64 read readlink readlinkat readv rename renameat "
    "renameat2 sendfile splice stat statfs statx unlink unlinkat write writev "
    /* Memory, threads and time */
    "brk clock_getres clock_gettime clock_nanosleep exit exit_group futex getegid geteuid getgid "
    "getpid getrandom getrlimit getrusage gettid gettimeofday getuid madvise mmap mprotect mremap "
    "munmap nanosleep prctl prlimit64 restart_syscall rseq rt_sigaction rt_sigprocmask "
    "rt_sigreturn sched_getaffinity sched_yield set_robust_list setitimer sigaltstack sysinfo "
    "tgkill time uname wait4 "
    /* Sockets and events */
    "accept accept4 connect epoll_create1 epoll_ctl epoll_pwait epoll_wait eventfd2 getpeername "
    "getsockname getsockopt poll ppoll recvfrom recvmsg sendmsg sendto setsockopt shutdown "
    "socketpair"
#ifdef __SANITIZE_ADDRESS__
    /* The leak checker stops the threads by tracing them. */
    " getppid ptrace getdents"
#endif
    ;

struct identity confine_identity(void)
{
    const struct passwd *account = getpwnam("hutch");
    if (account && account->pw_uid && account->pw_gid)
        return (struct identity){account->pw_uid, account->pw_gid};
    return (struct identity){FALLBACK_ID, FALLBACK_ID};
}

/* Takes the mount. */
static int show(int mount_fd, int root_fd, const char *path)
{
    auto_close int fd = mount_fd;
    if (fd < 0)
        return fd;
    return mkdirat(root_fd, path, 0755) < 0 ? -errno : mounts_attach(fd, root_fd, path);
}

/* The host's resolver modules and their sockets are out of view, so names come from these alone. */
static int show_resolver(int root_fd)
{
    static const char *const paths[] = {"/etc/hosts", "/etc/resolv.conf"};
    if (__nss_configure_lookup("hosts", "files dns") < 0 || mkdirat(root_fd, "etc", 0755) < 0)
        return -errno;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        auto_close int mount_fd = mounts_clone(paths[i], INERT | MOUNT_ATTR_RDONLY);
        if (mount_fd == -ENOENT)
            continue;
        if (mount_fd < 0)
            return mount_fd;
        auto_close int place_fd = fd_open(root_fd, paths[i] + 1, O_RDONLY | O_CREAT, 0644);
        int rc = place_fd < 0 ? place_fd : mounts_attach(mount_fd, root_fd, paths[i] + 1);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int enter_view(struct cgroup_layout *cgroups)
{
    static const char *const options[] = {"mode", "755", "size", "64k", NULL};
    static const char *const names[HIERARCHY_COUNT] = {"unified", "memory", "pids", "cpu"};
    static const char *const listed[] = {STATE_DISKS,   STATE_SNAPSHOTS, STATE_ORIGINS,
                                         STATE_SOCKETS, STATE_IMAGES,    STATE_VOLUMES};
    const unsigned read_only = INERT | MOUNT_ATTR_RDONLY;
    int rc = unshare(CLONE_NEWNS) < 0 ? -errno : mounts_isolate();
    auto_close int root_fd = rc < 0 ? rc : mounts_make("tmpfs", options, INERT);
    rc = root_fd < 0 ? root_fd : mounts_attach(root_fd, AT_FDCWD, STAGE_ROOT);
    if (rc == 0)
        rc = show(mounts_clone(STATE_LOOP, INERT), root_fd, STATE_LOOP);
    for (size_t i = 0; i < COUNT_OF(listed) && rc == 0; i++)
        rc = show(mounts_clone(listed[i], read_only), root_fd, listed[i]);
    if (rc == 0)
        rc = show(mounts_make("proc", NULL, read_only), root_fd, "proc");
    if (rc == 0)
        rc = show_resolver(root_fd);
    for (int at = 0; at < HIERARCHY_COUNT && rc == 0; at++) {
        rc = show(mounts_clone(cgroups->top[at], read_only), root_fd, names[at]);
        (void)snprintf(cgroups->top[at], PATH_MAX, "/%s", names[at]);
    }
    struct mount_attr seal = {.attr_set = MOUNT_ATTR_RDONLY};
    if (rc == 0 && mount_setattr(root_fd, "", AT_EMPTY_PATH, &seal, sizeof(seal)) < 0)
        rc = -errno;
    return rc < 0 ? rc : mounts_pivot(root_fd);
}

static int drop_root(struct identity identity)
{
    int rc = process_bound_capabilities(0);
    if (rc < 0)
        return rc;
    cap_t none = cap_init();
    if (cap_setgroups(identity.gid, 0, NULL) < 0 || cap_setuid(identity.uid) < 0 ||
        cap_set_proc(none) < 0)
        rc = -errno;
    (void)cap_free(none);
#ifdef __SANITIZE_ADDRESS__
    (void)prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
#endif
    return rc;
}

/* TCP, UDP for DNS, and asking for a route, which tells the host's own addresses. bind() and
 * listen() stay refused. */
static int allow_network(scmp_filter_ctx filter)
{
    static const uint64_t families[] = {AF_INET, AF_INET6};
    static const uint64_t protocols[] = {0, IPPROTO_TCP, IPPROTO_UDP};
    int rc = syscalls_add(filter, SCMP_ACT_ALLOW, "sendmmsg");
    if (rc == 0)
        rc =
            seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 2,
                             SCMP_A0(SCMP_CMP_EQ, AF_NETLINK), SCMP_A2(SCMP_CMP_EQ, NETLINK_ROUTE));
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (size_t j = 0; j < COUNT_OF(protocols) && rc == 0; j++)
            rc = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 3,
                                  SCMP_A0(SCMP_CMP_EQ, families[i]),
                                  SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE_HIGH_BITS, 0),
                                  SCMP_A2(SCMP_CMP_EQ, protocols[j]));
    return rc;
}

static int load_filter(void)
{
    scmp_filter_ctx filter = syscalls_begin();
    int rc = filter ? syscalls_add(filter, SCMP_ACT_ALLOW, allowed) : -ENOMEM;
    if (rc == 0)
        rc = syscalls_allow_clone(filter);
    if (rc == 0)
        rc = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1,
                              SCMP_A0(SCMP_CMP_EQ, AF_UNIX));
    if (rc == 0)
        rc = allow_network(filter);
    if (rc == 0)
        rc = seccomp_load(filter);
    seccomp_release(filter);
    return rc;
}

int confine_loop(struct identity identity, bool network, struct cgroup_layout *cgroups,
                 struct error *err)
{
    int rc = network ? http_client_load(err) : 0;
    if (rc < 0)
        return rc;
    rc = enter_view(cgroups);
    if (rc < 0)
        return error_set(err, rc, "make the loop's mount namespace");
    rc = drop_root(identity);
    if (rc < 0)
        return error_set(err, rc, "drop root");
    (void)umask(077);
    rc = load_filter();
    return rc < 0 ? error_set(err, rc, "load the loop's seccomp filter") : 0;
}
