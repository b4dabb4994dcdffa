#include "cases.h"
#include "hutch/base/fd.h"
#include "hutch/base/socket.h"

#include <errno.h>
#include <sys/socket.h>

UNIT_TEST(test_a_listener_that_blocks_does_not_hold_the_caller)
{
    auto_close int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, &(struct sockaddr){AF_UNIX}, sizeof(sa_family_t)), 0);
    assert_int_equal(listen(fd, 1), 0);
    assert_int_equal(socket_accept_shared(fd), -EINTR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_listener_that_blocks_does_not_hold_the_caller)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
