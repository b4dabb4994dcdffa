/* Runs inside a session. Tries one thing that the sandbox should refuse or allow, and prints "ok"
 * or the name of the error. */
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define TEXT(string) ((long)(string))

static long foreign_abi(void)
{
#ifdef __x86_64__
    enum { I386_GETPID = 20 };
    int result = I386_GETPID;
    __asm__ volatile("int $0x80" : "+a"(result) : : "memory", "r8", "r9", "r10", "r11");
    errno = -result;
    return result < 0 ? -1 : 0;
#else
    errno = ENOSYS;
    return -1;
#endif
}

/* On a terminal of its own, where nothing but the filter stands in the way. */
static long on_terminal(unsigned long request)
{
    int master = posix_openpt(O_RDWR);
    if (master < 0 || unlockpt(master) < 0)
        return 0;
    int terminal = open(ptsname(master), O_RDWR);
    char argument[64] = "x";
    return syscall(SYS_ioctl, terminal, request, argument);
}

static long attempt(const char *name)
{
    static char space[256];
    static struct rlimit one_second = {1, 1};
    static struct clone_args new_user = {.flags = CLONE_NEWUSER, .exit_signal = SIGCHLD};
    static unsigned long first_cpu = 1;
    const struct {
        const char *name;
        long number;
        long argument[5];
    } calls[] = {
        {"getpid", SYS_getpid},
        {"unknown", 1000},
        {"x32", 0x40000000 | SYS_getpid},
        {"unshare_user", SYS_unshare, {CLONE_NEWUSER}},
        {"unshare_mount", SYS_unshare, {CLONE_NEWNS}},
        {"unshare_net", SYS_unshare, {CLONE_NEWNET}},
        {"unshare_cgroup", SYS_unshare, {CLONE_NEWCGROUP}},
        {"unshare_files", SYS_unshare, {CLONE_FILES}},
        {"clone_user", SYS_clone, {CLONE_NEWUSER | SIGCHLD}},
        {"clone3_user", SYS_clone3, {(long)&new_user, sizeof(new_user)}},
        {"setns", SYS_setns, {0, 0}},
        {"mount", SYS_mount, {TEXT("none"), TEXT("/mnt"), TEXT("tmpfs")}},
        {"umount", SYS_umount2, {TEXT("/proc/sys"), MNT_DETACH}},
        {"fsopen", SYS_fsopen, {TEXT("tmpfs")}},
        {"open_tree", SYS_open_tree, {AT_FDCWD, TEXT("/")}},
        {"chroot", SYS_chroot, {TEXT("/tmp")}},
        {"mknod",
         SYS_mknodat,
         {AT_FDCWD, TEXT("/dev/shm/disk"), S_IFBLK | 0600, (long)makedev(7, 0)}},
        {"io_uring", SYS_io_uring_setup, {1, (long)space}},
        {"bpf", SYS_bpf, {0, (long)space, 64}},
        {"keyctl", SYS_keyctl, {0, -3}},
        {"add_key", SYS_add_key, {TEXT("user"), TEXT("k"), TEXT("v"), 1, -2}},
        {"userfaultfd", SYS_userfaultfd, {1}},
        {"perf_event_open", SYS_perf_event_open, {(long)space, 0, -1, -1}},
        {"ptrace", SYS_ptrace, {PTRACE_TRACEME}},
        {"syslog", SYS_syslog, {10}},
        {"init_module", SYS_init_module, {(long)space, 1, TEXT("")}},
        {"socket_unix", SYS_socket, {AF_UNIX, SOCK_STREAM}},
        {"socket_inet", SYS_socket, {AF_INET, SOCK_STREAM}},
        {"socket_route", SYS_socket, {AF_NETLINK, SOCK_RAW, NETLINK_ROUTE}},
        {"socket_netfilter", SYS_socket, {AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER}},
        {"socket_uevent", SYS_socket, {AF_NETLINK, SOCK_RAW, NETLINK_KOBJECT_UEVENT}},
        {"socket_packet", SYS_socket, {AF_PACKET, SOCK_RAW}},
        {"socket_vsock", SYS_socket, {AF_VSOCK, SOCK_STREAM}},
        {"socket_vsock_high_bits", SYS_socket, {AF_VSOCK | 1L << 32, SOCK_STREAM}},
        {"socket_alg", SYS_socket, {AF_ALG, SOCK_SEQPACKET}},
        {"socket_raw", SYS_socket, {AF_INET, SOCK_RAW, 1}},
        {"init_trace", SYS_ptrace, {PTRACE_ATTACH, 1}},
        {"init_read", SYS_process_vm_readv, {1, (long)space, 1, (long)space, 1}},
        {"init_limit", SYS_prlimit64, {1, RLIMIT_CPU, (long)&one_second}},
        {"init_limit_high_bits", SYS_prlimit64, {1 | 1L << 32, RLIMIT_CPU, (long)&one_second}},
        {"init_renice", SYS_setpriority, {PRIO_PROCESS, 1, 19}},
        {"init_affinity", SYS_sched_setaffinity, {1, sizeof(first_cpu), (long)&first_cpu}},
        {"init_idle_class", SYS_sched_setscheduler, {1, SCHED_IDLE, (long)space}},
        {"own_limit", SYS_prlimit64, {0, RLIMIT_CPU, (long)&one_second}},
    };
    for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++) {
        const long *argument = calls[i].argument;
        if (strcmp(calls[i].name, name) == 0)
            return syscall(calls[i].number, argument[0], argument[1], argument[2], argument[3],
                           argument[4], 0);
    }
    if (strcmp(name, "i386") == 0)
        return foreign_abi();
    if (strcmp(name, "tiocsti") == 0)
        return on_terminal(TIOCSTI);
    if (strcmp(name, "tiocsti_high_bits") == 0)
        return on_terminal(TIOCSTI | 1UL << 32);
    if (strcmp(name, "tioclinux") == 0)
        return on_terminal(TIOCLINUX);
    if (strcmp(name, "tiocgwinsz") == 0)
        return on_terminal(TIOCGWINSZ);
    exit(2);
}

static int list_descriptors(void)
{
    for (int fd = 0; fd < 4096; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            (void)printf("%d\n", fd);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "descriptors") == 0)
        return list_descriptors();
    for (int i = 1; i < argc; i++)
        (void)printf("%s %s\n", argv[i], attempt(argv[i]) < 0 ? strerrorname_np(errno) : "ok");
    return 0;
}
