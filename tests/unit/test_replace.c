/* Both ways to replace a file. An older kernel's overlay has no O_TMPFILE, and a seccomp filter
 * stands in for that here. */
#include "../../src/guest/worker/delete.h"
#include "../../src/guest/worker/replace.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/wire/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static bool names_needed;

static int make_directory(void **state)
{
    *state = mkdtemp(memory_strdup("/var/tmp/hutch-test-XXXXXX"));
    return *state ? 0 : -1;
}

static int remove_directory(void **state)
{
    struct error err;
    auto_free char *directory = *state;
    return delete_tree(directory, 0, &err);
}

static int refuse_nameless_files(void **state)
{
    (void)state;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int rc = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), SCMP_SYS(openat), 1,
                              SCMP_A2(SCMP_CMP_MASKED_EQ, O_TMPFILE, O_TMPFILE));
    if (rc == 0)
        rc = seccomp_load(filter);
    seccomp_release(filter);
    names_needed = true;
    return rc;
}

static size_t count_names(const char *directory)
{
    size_t count = 0;
    auto_closedir DIR *dir = fd_open_dir(AT_FDCWD, directory);
    while (fd_next_entry(dir))
        count++;
    return count;
}

static void write_file(const char *path, uint32_t mode, const char *text, bool commit)
{
    struct error err;
    auto_replacement struct replacement file = {.fd = -1};
    assert_int_equal(replace_begin(&file, path, mode, &err), 0);
    assert_true(!names_needed || file.temporary);
    assert_int_equal(fd_write_all(file.fd, text, strlen(text)), 0);
    if (commit)
        assert_int_equal(replace_commit(&file, &err), 0);
}

static void assert_file(const char *path, mode_t mode, const char *expected)
{
    char text[16];
    struct stat status;
    assert_true(fd_read_text(AT_FDCWD, path, text, sizeof(text)) >= 0);
    assert_string_equal(text, expected);
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & ALLPERMS, mode);
}

static void test_only_a_commit_changes_a_file(void **state)
{
    auto_free char *path = memory_format("%s/file", (const char *)*state);
    write_file(path, 0751, "first", true);
    write_file(path, WORKER_NO_MODE, "dropped", false);
    assert_file(path, 0751, "first");
    write_file(path, WORKER_NO_MODE, "second", true);
    assert_file(path, 0751, "second");
    assert_int_equal(count_names(*state), 1);
}

static void test_only_a_commit_keeps_the_parents(void **state)
{
    auto_free char *path = memory_format("%s/a/b/file", (const char *)*state);
    write_file(path, 0600, "dropped", false);
    assert_int_equal(count_names(*state), 0);
    write_file(path, 0600, "kept", true);
    assert_file(path, 0600, "kept");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_only_a_commit_changes_a_file, make_directory,
                                        remove_directory),
        cmocka_unit_test_setup_teardown(test_only_a_commit_keeps_the_parents, make_directory,
                                        remove_directory),
    };
    int failures = cmocka_run_group_tests_name("nameless", tests, NULL, NULL);
    return failures + cmocka_run_group_tests_name("named", tests, refuse_nameless_files, NULL);
}
