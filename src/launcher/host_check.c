#include "hutch/launcher/host_check.h"

#include "disk.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/launcher/cgroup_tree.h"
#include "hutch/launcher/mounts.h"
#include "namespaces.h"
#include "privileges.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define PRIVILEGED "In a container, run it privileged."

struct host {
    const char *state_dir;
    const char *cgroup;
};

static int check_privileges(const struct host *host, struct error *err)
{
    (void)host;
    if (geteuid() != 0)
        return error_hint(err, error_refuse(err, ERROR_FORBIDDEN, "hutchd must be started as root"),
                          "Run it with sudo. It drops root before it serves.");
    const char *missing = privileges_missing();
    if (missing)
        return error_hint(err, error_refuse(err, ERROR_FORBIDDEN, "root lacks %s here", missing),
                          PRIVILEGED);
    return 0;
}

static int check_kernel(const struct host *host, struct error *err)
{
    (void)host;
    struct utsname system;
    (void)uname(&system);
    if (strverscmp(system.release, "6.1") < 0)
        return error_hint(
            err, error_refuse(err, ERROR_UNSUPPORTED, "Linux %s is too old", system.release),
            "Upgrade to Linux 6.1 or later.");
    return 0;
}

static int check_usr(const struct host *host, struct error *err)
{
    struct stat status;
    if (lstat("/bin", &status) < 0 || !S_ISLNK(status.st_mode) || lstat("/lib", &status) < 0 ||
        !S_ISLNK(status.st_mode))
        return error_hint(
            err, error_refuse(err, ERROR_UNSUPPORTED, "/bin and /lib are not links into /usr"),
            "Install the package usrmerge.");
    if (strncmp(host->state_dir, "/usr/", strlen("/usr/")) == 0)
        return error_hint(err,
                          error_refuse(err, ERROR_UNSUPPORTED,
                                       "the state directory is in /usr, which sessions see"),
                          "Choose another with --state-dir.");
    return 0;
}

static int check_mkfs(const struct host *host, struct error *err)
{
    (void)host;
    return disk_find_mkfs() ? 0
                            : error_hint(err, error_set(err, -ENOENT, "find mkfs.ext4"),
                                         "Install the package e2fsprogs.");
}

static int check_ids(const struct host *host, struct error *err)
{
    (void)host;
    static const char *const files[] = {"/etc/subuid", "/etc/subgid"};
    const uint64_t end = ID_RANGE_FIRST + (uint64_t)ID_RANGE_COUNT * ID_RANGE_SIZE;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        auto_buffer struct buffer text = {0};
        auto_close int fd = fd_open(AT_FDCWD, files[i], O_RDONLY, 0);
        if (fd < 0 || fd_read_all(fd, &text, 64 * MIB) < 0)
            continue;
        char *rest = text.data;
        for (char *line; (line = strsep(&rest, "\n"));) {
            const char *owner = strsep(&line, ":");
            const char *start = strsep(&line, ":");
            uint64_t first = 0;
            uint64_t count = 0;
            if (line && number_parse(start, &first) == 0 && number_parse(line, &count) == 0 &&
                first < end && first + count > ID_RANGE_FIRST)
                return error_hint(err,
                                  error_refuse(err, ERROR_CONFLICT,
                                               "%s gives %s ids that sessions use", files[i],
                                               owner),
                                  "Move that range below %d.", ID_RANGE_FIRST);
        }
    }
    return 0;
}

static int check_seccomp(const struct host *host, struct error *err)
{
    (void)host;
    uint32_t action = SECCOMP_RET_ERRNO;
    if (syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) < 0)
        return error_hint(err, error_set(err, -errno, "use seccomp filters"),
                          "Use a kernel with CONFIG_SECCOMP_FILTER.");
    return 0;
}

static int check_memfd(const struct host *host, struct error *err)
{
    (void)host;
    auto_close int fd = fd_sealed_program("check", "", 0);
    return fd >= 0 ? 0
                   : error_hint(err, error_set(err, fd, "make a program in memory"),
                                "Set the sysctl vm.memfd_noexec to 0 or 1.");
}

static int check_namespaces(const struct host *host, struct error *err)
{
    (void)host;
    if (unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC |
                CLONE_NEWUTS | CLONE_NEWCGROUP) < 0)
        return error_hint(err, error_set(err, -errno, "make namespaces"),
                          "Raise the sysctls user.max_*_namespaces. " PRIVILEGED);
    return 0;
}

static int check_filesystems(const struct host *host, struct error *err)
{
    (void)host;
    static const char *const types[] = {"ext4", "overlay"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        auto_close int fd = fsopen(types[i], FSOPEN_CLOEXEC);
        if (fd < 0)
            return error_hint(err, error_set(err, -errno, "use the filesystem %s", types[i]),
                              "Run `modprobe %s`. " PRIVILEGED, types[i]);
    }
    return 0;
}

static int check_loop(const struct host *host, struct error *err)
{
    (void)host;
    auto_close int fd = fd_open(AT_FDCWD, "/dev/loop-control", O_RDWR, 0);
    return fd >= 0 ? 0
                   : error_hint(err, error_set(err, fd, "open /dev/loop-control"),
                                "Run `modprobe loop`. In a container, mount the host's /dev.");
}

static int check_cgroups(const struct host *host, struct error *err)
{
    struct cgroup_tree tree;
    return cgroup_tree_plan(host->state_dir, host->cgroup, &tree, err);
}

/* Gives a user namespace with its ids mapped, made the way that a session's is. */
static int make_user_namespace(struct wire_fds *namespaces, struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, -errno, "make a socket pair");
    pid_t pid = fork();
    if (pid == 0) {
        char ignored = 0;
        fd_close(&pair[0]);
        int own_fd = fd_open(AT_FDCWD, "/proc/self", O_PATH, 0);
        if (privileges_reduce() < 0 || namespaces_make(own_fd, ID_RANGE_FIRST, pair[1], err) < 0)
            _exit(EXIT_FAILURE);
        _exit(read(pair[1], &ignored, 1) < 0);
    }
    fd_close(&pair[1]);
    auto_free char *path = memory_format("/proc/%d", pid);
    auto_close int proc_fd = fd_open(AT_FDCWD, path, O_PATH, 0);
    int rc = namespaces_receive(proc_fd, ID_RANGE_FIRST, pair[0], namespaces, err);
    fd_close(&pair[0]);
    (void)waitpid(pid, NULL, 0);
    return rc < 0 ? error_hint(err, rc, PRIVILEGED) : 0;
}

static int check_idmap(const struct host *host, struct error *err)
{
    auto_free char *place = memory_strdup(host->state_dir);
    for (char *slash; access(place, F_OK) < 0 && (slash = strrchr(place, '/'));)
        slash[slash == place] = '\0';
    auto_close_fds struct wire_fds namespaces = {0};
    int rc = make_user_namespace(&namespaces, err);
    if (rc < 0)
        return rc;
    auto_close int fd = open_tree(AT_FDCWD, place, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    rc = fd < 0 ? -errno : mounts_idmap(fd, namespaces.fd[0]);
    if (rc < 0)
        return error_hint(err, error_set(err, rc, "make an idmapped mount of %s", place),
                          "Put the state directory on ext4, XFS or btrfs, with --state-dir.");
    return 0;
}

static const struct check {
    const char *feature;
    int (*run)(const struct host *host, struct error *err);
    bool needs_privileges;
} checks[] = {
    {"root, with its capabilities", check_privileges},
    {"Linux 6.1 or later", check_kernel},
    {"a merged /usr", check_usr},
    {"mkfs.ext4", check_mkfs},
    {"a free range of ids", check_ids},
    {"seccomp", check_seccomp},
    {"programs in memory", check_memfd},
    {"namespaces", check_namespaces, true},
    {"ext4 and overlay", check_filesystems, true},
    {"loop devices", check_loop, true},
    {"cgroups for memory, processes and CPU", check_cgroups, true},
    {"idmapped mounts of the state directory", check_idmap, true},
};

static int run_apart(const struct check *check, const struct host *host, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, -errno, "make a pipe");
    auto_close int read_fd = ends[0];
    pid_t pid = fork();
    if (pid == 0) {
        int rc = check->run(host, err);
        _exit(rc < 0 ? 1 + (fd_write_all(ends[1], err, sizeof(*err)) < 0) : 0);
    }
    fd_close(&ends[1]);
    int status = 0;
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return error_set(err, -errno, "start a check");
    if (status != 0 && read(read_fd, err, sizeof(*err)) != sizeof(*err))
        return error_hint(err, error_set(err, -EPERM, "try it"), PRIVILEGED);
    return status == 0 ? 0 : -EINVAL;
}

unsigned host_check(const char *state_dir, const char *cgroup,
                    void (*report)(const char *feature, const struct error *err))
{
    const struct host host = {state_dir, cgroup};
    struct error err;
    bool privileged = check_privileges(&host, &err) == 0;
    unsigned missing = 0;
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        if (checks[i].needs_privileges && !privileged)
            continue;
        /* The cgroup check asks about this very process, and changes nothing. */
        int rc = checks[i].needs_privileges && checks[i].run != check_cgroups
                     ? run_apart(&checks[i], &host, &err)
                     : checks[i].run(&host, &err);
        report(checks[i].feature, rc < 0 ? &err : NULL);
        missing += rc < 0;
    }
    return missing;
}
