/* Every command's child runs this just after its fork, where each page of code that it touches
 * costs a fault. That is why it splits the files itself, and keeps away from stdio. */
#include "account.h"

#include "hutch/base/fd.h"
#include "hutch/base/number.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 4 * 1024 * 1024, LAST_ID = 65535, USER_ID = 1000 };

enum { COLUMN_NAME, COLUMN_ID = 2, PASSWD_GID, GROUP_MEMBERS = 3, PASSWD_HOME = 5, COLUMN_COUNT };

static const struct account_files own_files = {"/etc/passwd", "/etc/group"};

/* Returns the text, for next_line(). A FIFO in the file's place must not make a command hang. */
static char *read_table(const char *path, struct buffer *text)
{
    struct stat status;
    auto_close int fd = fd_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size > MAX_FILE_BYTES)
        return NULL;
    ssize_t size = read(fd, buffer_reserve(text, (size_t)status.st_size), (size_t)status.st_size);
    buffer_commit(text, size < 0 ? 0 : (size_t)size);
    return text->data;
}

/* Splits off the next line that has an id. The columns that it lacks are NULL. */
static bool next_line(char **rest, char *columns[COLUMN_COUNT], uint64_t *id)
{
    for (char *line; (line = strsep(rest, "\r\n"));) {
        for (int i = 0; i < COLUMN_COUNT; i++)
            columns[i] = strsep(&line, ":");
        if (columns[COLUMN_ID + 1] && number_parse(columns[COLUMN_ID], id) == 0 && *id < UINT32_MAX)
            return true;
    }
    return false;
}

static void copy_text(char *to, size_t size, const char *text)
{
    size_t length = number_min(strlen(text), size - 1);
    memcpy(to, text, length);
    to[length] = '\0';
}

static void fill(struct account *account, const char *name, uid_t uid, gid_t gid, const char *home)
{
    account->uid = uid;
    account->gid = gid;
    copy_text(account->name, sizeof(account->name), name);
    copy_text(account->home, sizeof(account->home), home && *home ? home : "/");
}

/* By name, or with no name by uid. */
static bool find_entry(const char *path, const char *name, uid_t uid, struct account *account)
{
    auto_buffer struct buffer text = {0};
    char *columns[COLUMN_COUNT];
    uint64_t id = 0;
    uint64_t gid = 0;
    for (char *rest = read_table(path, &text); next_line(&rest, columns, &id);) {
        if ((name ? strcmp(columns[COLUMN_NAME], name) == 0 : id == uid) &&
            number_parse(columns[PASSWD_GID], &gid) == 0 && gid < UINT32_MAX) {
            fill(account, columns[COLUMN_NAME], (uid_t)id, (gid_t)gid, columns[PASSWD_HOME]);
            return true;
        }
    }
    return false;
}

static void find_groups(const char *path, struct account *account)
{
    auto_buffer struct buffer text = {0};
    char *columns[COLUMN_COUNT];
    uint64_t id = 0;
    account->groups[0] = account->gid;
    account->group_count = 1;
    for (char *rest = read_table(path, &text); next_line(&rest, columns, &id);)
        for (const char *member; (member = strsep(&columns[GROUP_MEMBERS], ","));)
            if (strcmp(member, account->name) == 0 && id <= LAST_ID &&
                account->group_count < ACCOUNT_MAX_GROUPS)
                account->groups[account->group_count++] = (gid_t)id;
}

/* As in Docker, a group that is named is the only one. */
static int take_group(const char *path, const char *group, struct account *account,
                      struct error *err)
{
    auto_buffer struct buffer text = {0};
    char *columns[COLUMN_COUNT];
    uint64_t id = 0;
    bool found = number_parse(group, &id) == 0;
    for (char *rest = found ? NULL : read_table(path, &text);
         !found && next_line(&rest, columns, &id);)
        found = strcmp(columns[COLUMN_NAME], group) == 0;
    if (!found && (strcmp(group, "root") == 0 || strcmp(group, "user") == 0))
        id = *group == 'r' ? 0 : USER_ID;
    else if (!found || id > LAST_ID)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "the session has no group \"%s\"", group);
    account->gid = account->groups[0] = (gid_t)id;
    account->group_count = 1;
    return 0;
}

static int find_user(const char *path, const char *user, struct account *account, struct error *err)
{
    uint64_t number = 0;
    if (number_parse(user, &number) == 0 && number <= LAST_ID) {
        if (!find_entry(path, NULL, (uid_t)number, account))
            fill(account, user, (uid_t)number, (gid_t)number, "/");
    } else if (!find_entry(path, user, 0, account)) {
        if (strcmp(user, "root") == 0)
            fill(account, user, 0, 0, "/root");
        else if (strcmp(user, "user") == 0)
            fill(account, user, USER_ID, USER_ID, "/home/user");
        else
            return error_hint(
                err, error_refuse(err, ERROR_INVALID_ARGUMENT, ERROR_NO_SUCH_USER " \"%s\"", user),
                "Use \"user\", \"root\", a uid, or a name from its /etc/passwd.");
    }
    if (account->uid > LAST_ID || account->gid > LAST_ID)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "user \"%s\" has an id past %d, the last that a session has", user,
                            LAST_ID);
    return 0;
}

int account_find_in(const struct account_files *files, const char *user, struct account *account,
                    struct error *err)
{
    const char *colon = strchr(user, ':');
    char name[ACCOUNT_NAME_SIZE];
    if (colon)
        copy_text(name, number_min(sizeof(name), (size_t)(colon - user) + 1), user);
    int rc = find_user(files->passwd, !colon ? user : *name ? name : "root", account, err);
    if (rc == 0 && colon && colon[1])
        rc = take_group(files->group, colon + 1, account, err);
    else if (rc == 0)
        find_groups(files->group, account);
    return rc < 0 && colon ? error_wrap(err, rc, "\"%s\", read as USER:GROUP", user) : rc;
}

int account_find(const char *user, struct account *account, struct error *err)
{
    return account_find_in(&own_files, user, account, err);
}

void account_name(uid_t uid, char name[ACCOUNT_NAME_SIZE])
{
    struct account account;
    if (find_entry(own_files.passwd, NULL, uid, &account))
        memcpy(name, account.name, ACCOUNT_NAME_SIZE);
    else
        (void)snprintf(name, ACCOUNT_NAME_SIZE, "%u", uid);
}

void account_group_name(gid_t gid, char name[ACCOUNT_NAME_SIZE])
{
    auto_buffer struct buffer text = {0};
    char *columns[COLUMN_COUNT];
    uint64_t id = 0;
    for (char *rest = read_table(own_files.group, &text); next_line(&rest, columns, &id);) {
        if (id == gid) {
            copy_text(name, ACCOUNT_NAME_SIZE, columns[COLUMN_NAME]);
            return;
        }
    }
    (void)snprintf(name, ACCOUNT_NAME_SIZE, "%u", gid);
}
