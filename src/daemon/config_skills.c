#include "config_skills.h"

#include "config_files.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/share.h"
#include "hutch/core/skill_package.h"
#include "hutch/data/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Of all the operator's directories together. */
enum { MAX_SKILLS = 1000, MAX_MIB = 256 };

static const struct field directory = {NULL, FIELD_STRING, .max = PATH_MAX / 2.0,
                                       .rule = fields_absolute_rule};

const struct field config_skill_fields[] = {
    {"skill_dirs", FIELD_ARRAY, .max = 64, .item = &directory},
    {0},
};

struct gathering {
    struct buffer listing;
    struct skill_tally tally;
    struct error *err;
};

struct shelf {
    json_t *config;
    struct buffer *series;
    json_t *paths; /* From each name to where it was found. */
    struct skill_tally tally;
    bool is_shipped;
};

static int gather_directory(struct gathering *gathering, DIR *dir, const char *prefix);

/* Root reads these for every tenant to see, so it follows no link: one could lead to any secret. */
static int read_entry(int dir_fd, const char *name, mode_t mode, struct buffer *bytes)
{
    if (S_ISLNK(mode)) {
        ssize_t size = readlinkat(dir_fd, name, buffer_reserve(bytes, PATH_MAX), PATH_MAX);
        buffer_commit(bytes, size < 0 ? 0 : (size_t)size);
        return size < 0 ? -errno : 0;
    }
    auto_close int fd = fd_open(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0);
    int rc = fd < 0 ? fd : fd_read_all(fd, bytes, SKILL_MAX_BYTES);
    return rc == -EFBIG ? 0 : rc; /* Counting it gives the refusal. */
}

static int gather_entry(struct gathering *gathering, int dir_fd, const char *name, const char *path)
{
    struct error *err = gathering->err;
    struct stat status;
    if (strlen(path) > SKILL_MAX_PATH_BYTES)
        return error_set(err, -ENAMETOOLONG, "%s", path);
    if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_set(err, -errno, "%s", path);
    mode_t mode = status.st_mode;
    if (S_ISDIR(mode)) {
        auto_free char *prefix = memory_format("%s/", path);
        auto_closedir DIR *dir = fd_open_dir(dir_fd, name);
        return dir ? gather_directory(gathering, dir, prefix) : error_set(err, -errno, "%s", path);
    }
    if (!S_ISREG(mode) && !S_ISLNK(mode))
        return skill_files_refuse_special(path, err);
    auto_buffer struct buffer bytes = {0};
    int rc = read_entry(dir_fd, name, mode, &bytes);
    if (rc < 0)
        return error_set(err, rc, "%s", path);
    enum skill_entry kind = mode & S_IXUSR ? SKILL_EXECUTABLE : SKILL_PLAIN;
    skill_listing_add(&gathering->listing, path, S_ISLNK(mode) ? SKILL_SYMLINK : kind,
                      buffer_text(&bytes), bytes.size);
    return skill_files_count(&gathering->tally, bytes.size, err);
}

static int gather_directory(struct gathering *gathering, DIR *dir, const char *prefix)
{
    int rc = 0;
    for (struct dirent *entry; rc == 0 && (entry = fd_next_entry(dir));) {
        auto_free char *path = memory_format("%s%s", prefix, entry->d_name);
        if (!skill_files_is_litter(entry->d_name))
            rc = gather_entry(gathering, dirfd(dir), entry->d_name, path);
    }
    return rc;
}

static int gather(const char *path, struct buffer *listing, struct error *err)
{
    auto_closedir DIR *dir = opendir(path);
    if (!dir)
        return error_set(err, -errno, "open it");
    struct gathering gathering = {.err = err};
    int rc = gather_directory(&gathering, dir, "");
    *listing = gathering.listing;
    wire_put_u32(listing, 0);
    return rc;
}

static int load(struct shelf *shelf, const char *path, struct error *err)
{
    const char *folder = strrchr(path, '/') + 1;
    auto_buffer struct buffer listing = {0};
    auto_skill_package struct skill_package package = {0};
    int rc = gather(path, &listing, err);
    if (rc < 0 || (rc = skill_package_read(listing.data, listing.size, folder, &package, err)) < 0)
        return rc;
    const char *name = package.document.name;
    if (!name)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "neither its name nor its directory's has an ASCII letter or digit");
    /* Links make the files larger than their listing. */
    size_t size_bytes = listing.size > package.size_bytes ? listing.size : package.size_bytes;
    if (shelf->tally.count >= MAX_SKILLS || shelf->tally.size_bytes + size_bytes > MAX_MIB * MIB)
        return error_refuse(err, ERROR_TOO_LARGE, "directories give at most %d skills and %d MiB",
                            MAX_SKILLS, MAX_MIB);
    if (fields_get(shelf->paths, name))
        config_files_warn(shelf->config, "the skill \"%s\" in %s hides the one in %s", name, path,
                          fields_string(shelf->paths, name, ""));
    if (!shelf->is_shipped)
        (void)json_object_set_new(shelf->paths, name, text_string(path));
    shelf->tally.count++;
    shelf->tally.size_bytes += size_bytes;
    wire_put_u32(shelf->series, 1);
    wire_put_u32(shelf->series, shelf->is_shipped);
    wire_put_string(shelf->series, name);
    wire_put_string(shelf->series, folder);
    wire_put_bytes(shelf->series, listing.data, listing.size);
    return 0;
}

static void add(struct shelf *shelf, const char *path)
{
    struct error err;
    if (load(shelf, path, &err) < 0)
        config_files_warn(shelf->config, "the skill in %s is not loaded: %s", path, err.message);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && !skill_files_is_litter(entry->d_name);
}

static void add_each(struct shelf *shelf, const char *path)
{
    auto_free struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, alphasort);
    if (count < 0)
        config_files_warn(shelf->config, "the skills in %s are not loaded: %s", path,
                          strerror(errno));
    for (int i = 0; i < count; i++) {
        auto_free struct dirent *entry = entries[i];
        auto_free char *child = memory_format("%s/%s", path, entry->d_name);
        struct stat status;
        if (stat(child, &status) < 0 || S_ISDIR(status.st_mode))
            add(shelf, child);
    }
}

static bool is_skill(const char *path)
{
    auto_closedir DIR *dir = opendir(path);
    for (const struct dirent *entry; dir && (entry = fd_next_entry(dir));)
        if (strcasecmp(entry->d_name, SKILL_MAIN_FILE) == 0)
            return true;
    return false;
}

/* A directory of skills, or one skill's own. */
static void add_all(struct shelf *shelf, const char *given)
{
    auto_free char *path = memory_strdup(given);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    (is_skill(path) ? add : add_each)(shelf, path);
}

void config_skills_read(json_t *config, const char *path, struct buffer *series)
{
    json_auto_t *paths = json_object();
    struct shelf shelf = {config, series, paths, .is_shipped = true};
    auto_free char *shipped = share_directory("skills");
    if (shipped)
        add_all(&shelf, shipped);
    shelf = (struct shelf){config, series, paths};
    auto_free char *beside = config_files_beside(path, "skills");
    const json_t *named = fields_get(config, "skill_dirs");
    if (!named && access(beside, F_OK) == 0)
        add_all(&shelf, beside);
    for (size_t i = 0; i < json_array_size(named); i++)
        add_all(&shelf, json_string_value(json_array_get(named, i)));
    wire_put_u32(series, 0);
}
