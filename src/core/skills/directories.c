/* Opening the skills, and taking over those that the root child read from directories. */
#include "content.h"
#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "keeper.h"
#include "package.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct loading {
    struct core *core;
    int fd;
    json_t *found; /* From each of the two owners to each name to its facts, or to null. */
    void (*on_done)(void *context);
    void *context;
};

/* One that cannot be stored now stays as it was. */
static void keep_next(struct loading *loading, struct wire_reader *series)
{
    const char *owner = wire_get_u32(series) ? OWNER_SHIPPED : OWNER_FILE;
    const char *name = wire_get_string(series);
    const char *directory = wire_get_string(series);
    size_t size = 0;
    const char *listing = wire_get_bytes(series, &size);
    auto_skill_package struct skill_package package = {0};
    struct error err;
    int rc = skill_package_read(listing, size, directory, &package, &err);
    if (rc == 0)
        rc = skill_content_keep(loading->core->store, &package, &err);
    if (rc < 0)
        log_error("store the skill %s: %s", name, err.message);
    (void)json_object_set_new(json_object_get(loading->found, owner), name,
                              rc < 0 ? json_null() : skill_package_describe(&package, name));
}

static void keep_all(void *context)
{
    struct loading *loading = context;
    struct stat status;
    off_t start = lseek(loading->fd, 0, SEEK_CUR);
    char *data = start < 0 || fstat(loading->fd, &status) < 0
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, loading->fd, 0);
    if (data == MAP_FAILED) {
        struct error err;
        (void)error_set(&err, -errno, "take over the skills from directories");
        log_failure(&err);
        return;
    }
    loading->found = json_pack("{s{} s{}}", OWNER_SHIPPED, OWNER_FILE);
    struct wire_reader series = {.at = data + start, .left = (size_t)(status.st_size - start)};
    while (wire_get_u32(&series))
        keep_next(loading, &series);
    (void)munmap(data, (size_t)status.st_size);
}

static void adopt(struct core *core, const char *owner, json_t *found)
{
    json_auto_t *before = json_copy(catalog_names(core->skills, owner));
    const char *name = NULL;
    json_t *value = NULL;
    struct error err;
    json_object_foreach (before, name, value) {
        struct skill_reference all = {0};
        (void)snprintf(all.name, sizeof(all.name), "%s", name);
        if (!json_object_get(found, name) && catalog_withdraw(core, owner, &all, &err) < 0)
            log_failure(&err);
    }
    json_object_foreach (found, name, value)
        if (!json_is_null(value) && catalog_publish(core, owner, value, &err) < 0)
            log_failure(&err);
}

static void adopt_all(struct loading *loading)
{
    json_auto_t *found = take_ptr(&loading->found);
    const char *owner = NULL;
    json_t *names = NULL;
    json_object_foreach (found, owner, names)
        adopt(loading->core, owner, names);
}

int skill_open(struct core *core, int directories_fd, struct error *err)
{
    struct skills *skills = memory_alloc(sizeof(*skills));
    core->skills = skills;
    list_init(&skills->tasks);
    list_init(&skills->uploads);
    (void)uv_timer_init(core->loop, &skills->sweeper);
    uv_unref((uv_handle_t *)&skills->sweeper);
    int rc = catalog_open(core, err);
    if (rc < 0)
        return rc;
    /* A daemon whose disk is full must still start, so that room can be made. */
    if (skill_content_mend(core->store, skills->counts, core->boot_id, err) < 0)
        log_failure(err);
    struct loading loading = {core, directories_fd};
    keep_all(&loading);
    adopt_all(&loading);
    keeper_tidy(core);
    return 0;
}

static void on_kept(void *context)
{
    auto_free struct loading *loading = context;
    adopt_all(loading);
    loading->on_done(loading->context);
}

void skill_reload(struct core *core, int directories_fd, void (*on_done)(void *context),
                  void *context)
{
    struct loading *loading = memory_alloc(sizeof(*loading));
    *loading = (struct loading){core, directories_fd, .on_done = on_done, .context = context};
    keeper_run(core, keep_all, on_kept, loading);
}
