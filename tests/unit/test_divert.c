#include "../../src/launcher/divert.h"
#include "cases.h"
#include "hutch/base/fd.h"
#include "hutch/wire/message.h"

#include <errno.h>
#include <linux/securebits.h>
#include <netinet/in.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OWNER = 54321 };

/* From a network namespace that a child makes as that user. Root's is like the host's. */
static int make_socket(uid_t owner, int type)
{
    static char space[WIRE_MAX_MESSAGE_BYTES];
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
    pid_t pid = fork();
    if (pid == 0) {
        struct buffer message = {0};
        wire_begin(&message, WIRE_OK, 0);
        /* Some hosts let only the privileged make a user namespace. */
        if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0 ||
            setresuid(owner, owner, owner) < 0 ||
            unshare(owner ? CLONE_NEWUSER | CLONE_NEWNET : CLONE_NEWNET) < 0)
            _exit(EXIT_FAILURE);
        int fd = socket(AF_INET, type, 0);
        (void)listen(fd, 1);
        _exit(wire_send(pair[1], &message, &(struct wire_fds){{fd}, 1}) < 0);
    }
    fd_close(&pair[1]);
    struct wire_fds fds = {0};
    assert_int_equal(wire_receive(pair[0], space, &(struct wire_reader){0}, &fds), 0);
    assert_int_equal(waitpid(pid, NULL, 0), pid);
    fd_close(&pair[0]);
    return fds.fd[0];
}

UNIT_TEST(test_only_a_listener_in_the_sessions_own_network_is_taken)
{
    static const struct {
        uid_t owner;
        int type;
        uid_t root_id;
    } cases[] = {
        {OWNER, SOCK_STREAM, OWNER + 1},
        {OWNER, SOCK_DGRAM, OWNER},
        {0, SOCK_STREAM, OWNER},
        {0, SOCK_STREAM, 0},
    };
    if (geteuid() != 0) {
        print_message("making namespaces for other users needs root\n");
        skip();
    }
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        auto_close int fd = make_socket(cases[i].owner, cases[i].type);
        assert_int_equal(divert_connections(fd, cases[i].root_id, &err), -EPERM);
        assert_non_null(strstr(err.message, "is the session's"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_listener_in_the_sessions_own_network_is_taken)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
