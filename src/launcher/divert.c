#include "divert.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/wire/gate.h"
#include "routes.h"

#include <errno.h>
#include <linux/bpf.h>
#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(to, field)                                                                            \
    {                                                                                              \
        BPF_LDX | BPF_MEM | BPF_W, to, BPF_REG_6, offsetof(struct bpf_sk_lookup, field), 0         \
    }

static int call_bpf(enum bpf_cmd command, union bpf_attr *attributes)
{
    long rc = syscall(SYS_bpf, command, attributes, sizeof(*attributes));
    return rc < 0 ? -errno : (int)rc;
}

/* The kernel wants every unused byte to be zero, which an initialiser does not give a union. */
static void clear(union bpf_attr *attributes)
{
    memset(attributes, 0, sizeof(*attributes));
}

static int make_map(int listener_fd)
{
    const uint32_t key = 0;
    const uint64_t value = (uint64_t)listener_fd;
    union bpf_attr attributes;
    clear(&attributes);
    attributes.map_type = BPF_MAP_TYPE_SOCKMAP;
    attributes.key_size = sizeof(key);
    attributes.value_size = sizeof(value);
    attributes.max_entries = 1;
    auto_close int fd = call_bpf(BPF_MAP_CREATE, &attributes);
    if (fd < 0)
        return fd;
    clear(&attributes);
    attributes.map_fd = (uint32_t)fd;
    attributes.key = (uintptr_t)&key;
    attributes.value = (uintptr_t)&value;
    int rc = call_bpf(BPF_MAP_UPDATE_ELEM, &attributes);
    return rc < 0 ? rc : take_fd(&fd);
}

/* A jump counts the instructions that it skips. */
static int load_program(int map_fd)
{
    enum { UNLESS = BPF_JMP32 | BPF_JNE | BPF_K, IF = BPF_JMP32 | BPF_JEQ | BPF_K };
    enum { COPY = BPF_ALU64 | BPF_MOV | BPF_X, SET = BPF_ALU64 | BPF_MOV | BPF_K };
    const struct bpf_insn program[] = {
        {COPY, BPF_REG_6, BPF_REG_1},
        /* All but TCP over IPv4 goes its usual way. */
        LOAD(BPF_REG_2, family),
        {UNLESS, BPF_REG_2, 0, 20, AF_INET},
        LOAD(BPF_REG_2, protocol),
        {UNLESS, BPF_REG_2, 0, 18, IPPROTO_TCP},
        /* So does what is for the session's own addresses. */
        LOAD(BPF_REG_2, local_ip4),
        {IF, BPF_REG_2, 0, 16, (int32_t)htonl(GATE_OWN_ADDRESS)},
        {BPF_ALU | BPF_AND | BPF_K, BPF_REG_2, 0, 0, (int32_t)htonl(IN_CLASSA_NET)},
        {IF, BPF_REG_2, 0, 14, (int32_t)htonl(INADDR_LOOPBACK & IN_CLASSA_NET)},
        /* The listener is the map's entry 0. */
        {BPF_ST | BPF_MEM | BPF_W, BPF_REG_10, 0, -4, 0},
        {COPY, BPF_REG_2, BPF_REG_10},
        {BPF_ALU64 | BPF_ADD, BPF_REG_2, 0, 0, -4},
        {BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, map_fd},
        {0},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_map_lookup_elem},
        {BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, 0, 9, 0},
        {COPY, BPF_REG_7, BPF_REG_0},
        {COPY, BPF_REG_1, BPF_REG_6},
        {COPY, BPF_REG_2, BPF_REG_7},
        {SET, BPF_REG_3, 0, 0, 0},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_sk_assign},
        {COPY, BPF_REG_1, BPF_REG_7},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_sk_release},
        {SET, BPF_REG_0, 0, 0, SK_PASS},
        {BPF_JMP | BPF_EXIT},
        /* With no listener, the connection is refused. */
        {SET, BPF_REG_0, 0, 0, SK_DROP},
        {BPF_JMP | BPF_EXIT},
    };
    union bpf_attr attributes;
    clear(&attributes);
    attributes.prog_type = BPF_PROG_TYPE_SK_LOOKUP;
    attributes.expected_attach_type = BPF_SK_LOOKUP;
    attributes.insns = (uintptr_t)program;
    attributes.insn_cnt = COUNT_OF(program);
    attributes.license = (uintptr_t) "";
    return call_bpf(BPF_PROG_LOAD, &attributes);
}

static int attach_program(int listener_fd, int namespace_fd)
{
    auto_close int map_fd = make_map(listener_fd);
    auto_close int program_fd = map_fd < 0 ? map_fd : load_program(map_fd);
    if (program_fd < 0)
        return program_fd;
    union bpf_attr attributes;
    clear(&attributes);
    attributes.link_create.prog_fd = (uint32_t)program_fd;
    attributes.link_create.target_fd = (uint32_t)namespace_fd;
    attributes.link_create.attach_type = BPF_SK_LOOKUP;
    return call_bpf(BPF_LINK_CREATE, &attributes);
}

/* A session's user namespace was made by its root, an id that nothing else has while it runs. */
static int open_namespace(int listener_fd, uid_t root_id)
{
    int protocol = 0;
    /* First, since another kind of file could take the ioctl to mean anything. */
    if (getsockopt(listener_fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof(int)}) < 0)
        return -errno;
    auto_close int net_fd = ioctl(listener_fd, SIOCGSKNS);
    auto_close int user_fd = net_fd < 0 ? -1 : ioctl(net_fd, NS_GET_USERNS);
    uid_t owner = 0;
    if (user_fd < 0 || ioctl(user_fd, NS_GET_OWNER_UID, &owner) < 0)
        return -errno;
    return protocol == IPPROTO_TCP && owner && owner == root_id ? take_fd(&net_fd) : -EPERM;
}

int divert_connections(int listener_fd, uid_t root_id, struct error *err)
{
    auto_close int namespace_fd = open_namespace(listener_fd, root_id);
    if (namespace_fd < 0)
        return error_set(err, namespace_fd, "check that a listener is the session's");
    if (setns(namespace_fd, CLONE_NEWNET) < 0)
        return error_set(err, -errno, "enter the session's network");
    /* Its connections answer from addresses that the session does not have. */
    if (setsockopt(listener_fd, IPPROTO_IP, IP_TRANSPARENT, &(int){1}, sizeof(int)) < 0)
        return error_set(err, -errno, "make the session's listener transparent");
    auto_close int link_fd = attach_program(listener_fd, namespace_fd);
    if (link_fd < 0)
        return error_hint(err, error_set(err, link_fd, "attach a BPF sk_lookup program"),
                          "A session's network needs a kernel with CONFIG_BPF_SYSCALL, and a "
                          "daemon that may call bpf().");
    int rc = routes_make_tcp_local();
    if (rc < 0)
        return error_hint(err, error_set(err, rc, "add the session's routes"),
                          "A session's network needs a kernel with CONFIG_IP_MULTIPLE_TABLES.");
    return take_fd(&link_fd);
}
