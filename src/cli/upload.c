/* `hutch cp` into a session. */
#include "copy.h"
#include "options.h"
#include "path.h"
#include "walk.h"

#include "hutch/base/utf8.h"

#include <string.h>
#include <unistd.h>

static int put_file(struct copy *copy, const struct walk_item *item, struct error *err)
{
    auto_buffer struct buffer query = {0};
    copy_query(copy, &query, item->remote);
    client_query(&query, "mode", item->mode[0] ? item->mode : NULL);
    client_query(&query, "allow_protected", copy->allow_protected ? "true" : NULL);
    struct upload upload = {item->fd, item->size_bytes, item->local};
    struct request request = {"PUT", copy->session, "/files", query.data, .upload = &upload};
    json_auto_t *entry = NULL;
    int rc = client_call(copy->client, &request, &entry, err);
    copy->files += rc >= 0;
    copy->bytes += json_integer_value(json_object_get(entry, "size_bytes"));
    return rc;
}

static int make_directory(struct copy *copy, const char *path, struct error *err)
{
    json_auto_t *body = json_pack("{ssss*sb}", "path", path, "user", copy->user, "allow_protected",
                                  copy->allow_protected);
    struct request request = {"POST", copy->session, "/files/mkdir", .body = body};
    int rc = client_call(copy->client, &request, NULL, err);
    copy->directories += rc >= 0;
    return rc;
}

/* No file call makes a symlink, so a command does. */
static int make_symlink(struct copy *copy, const struct walk_item *item, struct error *err)
{
    json_auto_t *body = json_pack("{s[sssss]ss*}", "argv", "ln", "-sfT", "--", item->link_target,
                                  item->remote, "user", copy->user);
    if (!body)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "the symlink's target is not UTF-8");
    json_auto_t *result = NULL;
    struct request request = {"POST", copy->session, "/exec", .body = body};
    int rc = client_call(copy->client, &request, &result, err);
    const char *complaint = client_text(result, "stderr");
    if (rc >= 0 && !json_is_true(json_object_get(result, "ok")))
        rc = error_refuse(err, ERROR_CONFLICT, "the session could not make the symlink: %.*s",
                          (int)strcspn(complaint, "\n"), complaint);
    copy->symlinks += rc >= 0;
    return rc;
}

static int send_item(struct copy *copy, const struct walk_item *item, struct error *err)
{
    if (!utf8_valid(item->remote, strlen(item->remote)))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "the name is not UTF-8");
    switch (item->kind) {
    case WALK_FILE:
        return put_file(copy, item, err);
    case WALK_DIRECTORY:
        return make_directory(copy, item->remote, err);
    case WALK_SYMLINK:
        return make_symlink(copy, item, err);
    case WALK_FAILED:
        return error_refuse(err, item->rc == -ENOENT ? ERROR_NOT_FOUND : ERROR_INVALID_ARGUMENT,
                            "%s", strerror(-item->rc));
    default:
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "it is no file, directory or symlink");
    }
}

static int on_item(void *context, const struct walk_item *item, struct error *err)
{
    int sent = send_item(context, item, err);
    int rc = copy_note(context, sent, item->local, err);
    return rc == 0 && sent < 0 && item->kind == WALK_DIRECTORY ? WALK_SKIP : rc;
}

/* Returns whether sources go inside `remote`, and do not take its place. */
static int goes_inside(struct copy *copy, const char *remote, struct error *err)
{
    json_auto_t *entry = NULL;
    int rc = copy_stat(copy, remote, &entry, err);
    if (rc < 0 && err->code != ERROR_NOT_FOUND)
        return rc;
    if (rc < 0) {
        /* It may be the session that was not found. */
        rc = client_call(copy->client, &(struct request){"GET", copy->session, ""}, NULL, err);
        if (rc < 0 || path_names_directory(remote))
            return rc < 0 ? rc : true;
    }
    if (copy_has_type(entry, "directory"))
        return true;
    if (copy->several || path_names_directory(remote))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "%s:%s is not a directory", copy->session,
                            remote);
    return false;
}

int copy_upload(struct copy *copy, const char *local, const char *remote, struct error *err)
{
    int inside = goes_inside(copy, remote, err);
    if (inside < 0)
        return inside;
    if (strcmp(local, "-") == 0) {
        if (inside)
            return usage_refuse(err, "standard input needs a file's name, not a directory");
        struct walk_item item = {WALK_FILE, "standard input", remote, .fd = STDIN_FILENO,
                                 .size_bytes = -1};
        return on_item(copy, &item, err);
    }
    auto_free char *name = path_name(local);
    auto_free char *place = path_join(remote, inside ? name : "");
    return walk_tree(local, place, on_item, copy, err);
}
