/* A list of the interfaces' addresses would miss whole ranges that a `local` route gives the host.
 */
#include "locality.h"

#include "hutch/base/fd.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <sys/socket.h>

struct route_question {
    struct nlmsghdr head;
    struct rtmsg route;
    struct rtattr attribute;
    struct address destination;
};

struct route_answer {
    struct nlmsghdr head;
    union {
        struct rtmsg route;
        struct nlmsgerr error;
    };
};

bool locality_is_own(struct address address)
{
    bool is_v4 = address_is_v4(address);
    size_t skipped = is_v4 ? ADDRESS_V4_BITS / 8 : 0;
    size_t size = sizeof(address) - skipped;
    struct route_question question = {
        {(uint32_t)(sizeof(question) - skipped), RTM_GETROUTE, NLM_F_REQUEST},
        {is_v4 ? AF_INET : AF_INET6, (unsigned char)(size * 8)},
        {(unsigned short)RTA_LENGTH(size), RTA_DST},
    };
    memcpy(&question.destination, address.bytes + skipped, size);
    /* The kernel has answered by the time that send() returns. */
    struct route_answer answer;
    auto_close int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0 || send(fd, &question, question.head.nlmsg_len, 0) < 0 ||
        recv(fd, &answer, sizeof(answer), MSG_DONTWAIT) != sizeof(answer))
        return true;
    if (answer.head.nlmsg_type == NLMSG_ERROR)
        return answer.error.error != -ENETUNREACH && answer.error.error != -EHOSTUNREACH;
    return answer.route.rtm_type != RTN_UNICAST;
}
