#include "account.h"

#include "hutch/base/fd.h"
#include "hutch/base/number.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { LINE_BYTES = 8192, MAX_FILE_BYTES = 4 * 1024 * 1024, LAST_ID = 65535, USER_ID = 1000 };

static void close_table(FILE **table)
{
    if (*table)
        (void)fclose(*table);
}

#define auto_close_table __attribute__((cleanup(close_table)))

/* A FIFO or a device in the file's place must not make a command hang. */
static FILE *open_table(const char *path)
{
    struct stat status;
    auto_close int fd = fd_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size > MAX_FILE_BYTES)
        return NULL;
    FILE *table = fdopen(fd, "r");
    if (table)
        (void)take_fd(&fd);
    return table;
}

static void fill(struct account *account, const char *name, uid_t uid, gid_t gid, const char *home)
{
    account->uid = uid;
    account->gid = gid;
    (void)snprintf(account->name, sizeof(account->name), "%s", name);
    (void)snprintf(account->home, sizeof(account->home), "%s", home && *home ? home : "/");
}

/* By name, or with no name by uid. */
static bool find_entry(const char *name, uid_t uid, struct account *account)
{
    auto_close_table FILE *table = open_table("/etc/passwd");
    char line[LINE_BYTES];
    struct passwd entry;
    struct passwd *found = NULL;
    while (table && fgetpwent_r(table, &entry, line, sizeof(line), &found) == 0) {
        if (name ? strcmp(entry.pw_name, name) == 0 : entry.pw_uid == uid) {
            fill(account, entry.pw_name, entry.pw_uid, entry.pw_gid, entry.pw_dir);
            return true;
        }
    }
    return false;
}

static void find_groups(struct account *account)
{
    auto_close_table FILE *table = open_table("/etc/group");
    char line[LINE_BYTES];
    struct group entry;
    struct group *found = NULL;
    account->groups[0] = account->gid;
    account->group_count = 1;
    while (table && fgetgrent_r(table, &entry, line, sizeof(line), &found) == 0)
        for (char **member = entry.gr_mem; member && *member; member++)
            if (strcmp(*member, account->name) == 0 && entry.gr_gid <= LAST_ID &&
                account->group_count < ACCOUNT_MAX_GROUPS)
                account->groups[account->group_count++] = entry.gr_gid;
}

int account_find(const char *user, struct account *account, struct error *err)
{
    uint64_t number = 0;
    if (number_parse(user, &number) == 0 && number <= LAST_ID) {
        if (!find_entry(NULL, (uid_t)number, account))
            fill(account, user, (uid_t)number, (gid_t)number, "/");
    } else if (!find_entry(user, 0, account)) {
        if (strcmp(user, "root") == 0)
            fill(account, user, 0, 0, "/root");
        else if (strcmp(user, "user") == 0)
            fill(account, user, USER_ID, USER_ID, "/home/user");
        else
            return error_hint(err,
                              error_refuse(err, ERROR_INVALID_ARGUMENT,
                                           "the session has no user \"%s\"", user),
                              "Use \"user\", \"root\", a uid, or a name from its /etc/passwd.");
    }
    if (account->uid > LAST_ID || account->gid > LAST_ID)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "user \"%s\" has an id past %d, the last that a session has", user,
                            LAST_ID);
    find_groups(account);
    return 0;
}

void account_name(uid_t uid, char name[ACCOUNT_NAME_SIZE])
{
    struct account account;
    if (find_entry(NULL, uid, &account))
        memcpy(name, account.name, ACCOUNT_NAME_SIZE);
    else
        (void)snprintf(name, ACCOUNT_NAME_SIZE, "%u", uid);
}
