#include "routes.h"

#include "hutch/base/fd.h"
#include "hutch/wire/gate.h"

#include <errno.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <sys/socket.h>

/* `lo` has the same index in every namespace. */
enum { LOOPBACK_INDEX = 1, TCP_TABLE = 100, RULE_PRIORITY = 100 };

struct word_attribute {
    struct rtattr head;
    uint32_t value;
};

static struct word_attribute word(unsigned short type, uint32_t value)
{
    return (struct word_attribute){{sizeof(struct word_attribute), type}, value};
}

static int add(int fd, uint16_t type, void *body, size_t size)
{
    struct nlmsghdr head = {(uint32_t)NLMSG_LENGTH(size), type,
                            NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL};
    struct iovec parts[] = {{&head, sizeof(head)}, {body, size}};
    struct {
        struct nlmsghdr head;
        struct nlmsgerr outcome;
    } answer = {0};
    if (sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) < 0 ||
        recv(fd, &answer, sizeof(answer), 0) < 0)
        return -errno;
    if (answer.head.nlmsg_type != NLMSG_ERROR)
        return -EBADMSG;
    return answer.outcome.error == -EEXIST ? 0 : answer.outcome.error;
}

/* With only 127.0.0.1, a look-up with AI_ADDRCONFIG would find nothing. */
static int add_address(int fd)
{
    struct {
        struct ifaddrmsg head;
        struct word_attribute local;
    } address = {{.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = LOOPBACK_INDEX},
                 word(IFA_LOCAL, htonl(GATE_OWN_ADDRESS))};
    return add(fd, RTM_NEWADDR, &address, sizeof(address));
}

static int add_route(int fd)
{
    struct {
        struct rtmsg head;
        struct word_attribute device;
        struct word_attribute source;
    } route = {{.rtm_family = AF_INET,
                .rtm_table = TCP_TABLE,
                .rtm_protocol = RTPROT_STATIC,
                .rtm_scope = RT_SCOPE_HOST,
                .rtm_type = RTN_LOCAL},
               word(RTA_OIF, LOOPBACK_INDEX),
               word(RTA_PREFSRC, htonl(GATE_OWN_ADDRESS))};
    return add(fd, RTM_NEWROUTE, &route, sizeof(route));
}

static int add_rule(int fd)
{
    struct {
        struct fib_rule_hdr head;
        struct word_attribute priority;
        struct rtattr protocol_head;
        uint8_t protocol[RTA_ALIGNTO];
    } rule = {{.family = AF_INET, .table = TCP_TABLE, .action = FR_ACT_TO_TBL},
              word(FRA_PRIORITY, RULE_PRIORITY),
              {RTA_LENGTH(1), FRA_IP_PROTO},
              {IPPROTO_TCP}};
    return add(fd, RTM_NEWRULE, &rule, sizeof(rule));
}

int routes_make_tcp_local(void)
{
    auto_close int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    int rc = fd < 0 ? -errno : add_address(fd);
    if (rc == 0)
        rc = add_route(fd);
    return rc < 0 ? rc : add_rule(fd);
}
