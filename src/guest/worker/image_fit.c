#include "image_fit.h"

#include "../account.h"
#include "image_path.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/tree.h"
#include "hutch/wire/etc.h"
#include "hutch/wire/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FALLBACK_USER "user"
#define FALLBACK_WORKDIR "/workspace"

enum { MAX_WORKDIR_BYTES = 1024 };

/* The launcher mounts on most of these, and follows no symlink to do so. */
static const struct {
    const char *path;
    mode_t mode;
    bool is_covered;
} directories[] = {
    {"./dev", 0755, true},  {"./mnt", 0755}, {"." VIEW_SKILLS_PATH, 0755, true},
    {"./proc", 0555, true}, {"./sys", 0555}, {"./tmp", 01777},
};

/* What an image has in these tells of the machine that built it. */
static const char *const etc_files[][2] = {
    {"hostname", ETC_HOSTNAME "\n"}, {"hosts", ETC_HOSTS}, {"resolv.conf", ETC_RESOLV_CONF}};

void image_fit_warn(struct buffer *warnings, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    wire_put_u32(warnings, 1);
    wire_put_string(warnings, text);
}

static int force_directory(const char *path, mode_t mode, struct error *err)
{
    struct stat status;
    /* Every user must get through /mnt to the skills. */
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return chmod(path, status.st_mode | S_IXUSR | S_IXGRP | S_IXOTH) < 0
                   ? image_path_fail(err, -errno, path)
                   : 0;
    if ((unlink(path) < 0 && errno != ENOENT) || mkdir(path, mode) < 0)
        return image_path_fail(err, -errno, path);
    return 0;
}

static int write_etc(const struct image_fit *fit, struct error *err)
{
    auto_free char *etc = NULL;
    int rc = image_path_resolve("/etc", &etc);
    rc = rc < 0 ? image_path_fail(err, rc, "/etc") : image_path_make(etc, fit->budget, err);
    for (size_t i = 0; i < COUNT_OF(etc_files) && rc >= 0; i++) {
        auto_free char *path = memory_format("%s/%s", etc, etc_files[i][0]);
        rc = tree_remove(AT_FDCWD, path);
        auto_close int fd =
            rc < 0 ? rc : fd_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0644);
        rc = fd < 0 ? fd : fd_write_all(fd, etc_files[i][1], strlen(etc_files[i][1]));
        if (rc < 0)
            return image_path_fail(err, rc, path);
    }
    return rc < 0 ? rc : 0;
}

static int find_account(const char *user, struct account *account, struct error *err)
{
    auto_free char *passwd = NULL;
    auto_free char *group = NULL;
    (void)image_path_resolve("/etc/passwd", &passwd);
    (void)image_path_resolve("/etc/group", &group);
    if (strlen(user) >= ACCOUNT_NAME_SIZE)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "its name is too long");
    return account_find_in(&(struct account_files){passwd ? passwd : "", group ? group : ""}, user,
                           account, err);
}

/* Never root, if the image asked for someone else. */
static int settle_user(struct image_fit *fit, struct account *account, struct error *err)
{
    if (!*fit->user)
        fit->user = "root";
    if (find_account(fit->user, account, err) == 0)
        return 0;
    image_fit_warn(fit->warnings, "sessions run as \"" FALLBACK_USER "\", not \"%.100s\": %.300s",
                   fit->user, err->message);
    fit->user = FALLBACK_USER;
    return find_account(fit->user, account, err);
}

static bool may_search(const struct account *account, const struct stat *status)
{
    bool is_member = false;
    for (size_t i = 0; i < account->group_count; i++)
        is_member = is_member || account->groups[i] == status->st_gid;
    mode_t bit = status->st_uid == account->uid ? S_IXUSR : is_member ? S_IXGRP : S_IXOTH;
    return account->uid == 0 || (status->st_mode & bit);
}

/* Whether a session can enter a resolved path, once what it lacks has been made. */
static bool is_reachable(const char *real, const struct account *account)
{
    auto_free char *path = memory_format("%s/", real);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        struct stat status;
        *slash = '\0';
        for (size_t i = 0; i < COUNT_OF(directories); i++)
            if (directories[i].is_covered && strcmp(path, directories[i].path) == 0)
                return false;
        if (lstat(path, &status) == 0 &&
            (!S_ISDIR(status.st_mode) || !may_search(account, &status)))
            return false;
    }
    return true;
}

/* Returns whether the account can enter it. One that has to be made is the account's. */
static int provide(const struct image_fit *fit, const char *path, const struct account *account,
                   mode_t mode, struct error *err)
{
    auto_free char *real = NULL;
    if (image_path_resolve(path, &real) < 0 || !is_reachable(real, account))
        return 0;
    int made = image_path_make(real, fit->budget, err);
    if (made > 0 && (lchown(real, account->uid, account->gid) < 0 || chmod(real, mode) < 0))
        return image_path_fail(err, -errno, real);
    return made < 0 ? made : 1;
}

static int settle_workdir(struct image_fit *fit, const struct account *account, struct error *err)
{
    const char *own = fit->workdir;
    int rc =
        *own == '/' && strlen(own) <= MAX_WORKDIR_BYTES ? provide(fit, own, account, 0755, err) : 0;
    if (rc)
        return rc;
    /* An image that names neither a user nor a directory should suit every user. */
    rc = provide(fit, FALLBACK_WORKDIR, account, account->uid ? 0755 : 0777, err);
    fit->workdir = rc ? FALLBACK_WORKDIR : "/";
    if (*own)
        image_fit_warn(fit->warnings, "sessions start in %s, since \"%s\" cannot enter %.300s",
                       fit->workdir, fit->user, own);
    return rc;
}

/* The accounts that work without an entry in /etc/passwd get their homes. */
static int provide_homes(const struct image_fit *fit, struct error *err)
{
    static const char *const homes[][2] = {{"root", "/root"}, {FALLBACK_USER, "/home/user"}};
    for (size_t i = 0; i < COUNT_OF(homes); i++) {
        struct account account = {0};
        if (find_account(homes[i][0], &account, err) == 0 &&
            strcmp(account.home, homes[i][1]) == 0 &&
            provide(fit, account.home, &account, account.uid ? 0755 : 0700, err) < 0)
            return -EINVAL;
    }
    return 0;
}

int image_fit_out(struct image_fit *fit, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        if (force_directory(directories[i].path, directories[i].mode, err) < 0)
            return -EINVAL;
    struct account account = {0};
    if (write_etc(fit, err) < 0 || provide_homes(fit, err) < 0 ||
        settle_user(fit, &account, err) < 0 || settle_workdir(fit, &account, err) < 0)
        return -EINVAL;
    return 0;
}
