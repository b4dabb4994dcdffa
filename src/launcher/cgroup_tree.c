#include "hutch/launcher/cgroup_tree.h"

#include "cgroup.h"
#include "fingerprint.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* A v2 cgroup cannot both hold processes and hand out controllers, so where the tree hangs beneath
 * our own cgroup, the daemon moves to this sibling of it. */
#define LEAF_SUFFIX "-daemon"

static const char *const controllers[HIERARCHY_COUNT] = {"", "memory", "pids", "cpu"};

static bool list_has(const char *list, const char *word, const char *separators)
{
    size_t length = strlen(word);
    for (const char *at = list; *at; at += *at != '\0') {
        size_t span = strcspn(at, separators);
        if (span == length && strncmp(at, word, length) == 0)
            return true;
        at += span;
    }
    return false;
}

static int read_file(const char *path, struct buffer *text)
{
    auto_close int fd = fd_open(AT_FDCWD, path, O_RDONLY, 0);
    int rc = fd < 0 ? fd : fd_read_all(fd, text, 64 * MIB);
    (void)buffer_reserve(text, 0);
    return rc;
}

/* Our cgroup on the v1 hierarchy with that controller, or for "" on the unified one. */
static char *own_cgroup(const char *controller)
{
    auto_buffer struct buffer text = {0};
    (void)read_file("/proc/self/cgroup", &text);
    char *rest = text.data;
    for (char *line; (line = strsep(&rest, "\n"));) {
        (void)strsep(&line, ":");
        const char *names = strsep(&line, ":");
        if (line && (*controller ? list_has(names, controller, ",") : !*names))
            return memory_strdup(line);
    }
    return NULL;
}

/* The directory of a cgroup, likewise. It may be given as a directory already. */
static char *locate(const char *controller, const char *cgroup)
{
    auto_buffer struct buffer text = {0};
    (void)read_file("/proc/self/mountinfo", &text);
    char *rest = text.data;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *type = strstr(line, *controller ? " - cgroup " : " - cgroup2 ");
        if (!type || (*controller && !list_has(strrchr(type, ' ') + 1, controller, ",")))
            continue;
        for (int skipped = 0; skipped < 3; skipped++)
            (void)strsep(&line, " ");
        const char *root = strsep(&line, " ");
        const char *point = strsep(&line, " ");
        size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
        if (strncmp(cgroup, point, strlen(point)) == 0)
            return memory_strdup(cgroup);
        if (strncmp(cgroup, root, hidden) == 0)
            return memory_format("%s%s", point, strcmp(cgroup, "/") == 0 ? "" : cgroup + hidden);
    }
    return NULL;
}

static char *find_parent(enum hierarchy hierarchy, const char *delegated)
{
    const char *controller = controllers[hierarchy];
    auto_free char *own = own_cgroup(controller);
    if (!own)
        return NULL;
    auto_free char *named = delegated ? locate(controller, delegated) : NULL;
    if (named && access(named, F_OK) == 0)
        return take_ptr(&named);
    /* A hybrid host need not have the delegated cgroup on every v1 hierarchy. */
    return delegated && hierarchy == HIERARCHY_UNIFIED ? NULL : locate(controller, own);
}

static void scope_name(char name[64])
{
    (void)snprintf(name, 64, "hutch-%d.scope", getpid());
}

static int no_unified(const char *delegated, struct error *err)
{
    if (delegated)
        return error_hint(err, error_set(err, -ENOENT, "find the cgroup %s", delegated),
                          "Name a cgroup v2 directory that exists and is delegated to hutch.");
    return error_hint(err, error_refuse(err, ERROR_UNSUPPORTED, "cgroup v2 is not mounted"),
                      "Boot with systemd.unified_cgroup_hierarchy=1, or mount cgroup2 at "
                      "/sys/fs/cgroup/unified.");
}

int cgroup_tree_plan(const char *state_dir, const char *delegated, struct cgroup_tree *tree,
                     struct error *err)
{
    auto_free char *unified = find_parent(HIERARCHY_UNIFIED, delegated);
    if (!unified)
        return no_unified(delegated, err);
    char scope[64];
    scope_name(scope);
    *tree = (struct cgroup_tree){
        .delegated = delegated != NULL,
        .in_scope = strcmp(strrchr(unified, '/') + 1, scope) == 0,
    };
    uint64_t name = fingerprint_add(FINGERPRINT_EMPTY, state_dir, strlen(state_dir));
    char offered[256] = "";
    auto_free char *offer_path = memory_format("%s/cgroup.controllers", unified);
    (void)fd_read_text(AT_FDCWD, offer_path, offered, sizeof(offered));

    for (enum hierarchy at = 0; at < (int)HIERARCHY_COUNT; at++) {
        auto_free char *v1 = at == HIERARCHY_UNIFIED ? NULL : find_parent(at, delegated);
        const char *parent = v1 ? v1 : unified;
        tree->layout.v1[at] = v1 != NULL;
        (void)snprintf(tree->layout.top[at], PATH_MAX, "%s/hutch-%016" PRIx64, parent, name);
        if (cgroup_tree_needs_scope(tree))
            continue;
        if (access(parent, W_OK) < 0)
            return error_hint(err, error_set(err, -errno, "write to the cgroup %s", parent),
                              "In a container, run it privileged, with its cgroups writable.");
        if (at != HIERARCHY_UNIFIED && !v1 && !list_has(offered, controllers[at], " \n"))
            return error_hint(
                err,
                error_refuse(err, ERROR_UNSUPPORTED, "the cgroup %s has no %s controller", parent,
                             controllers[at]),
                "Delegate it (Delegate=yes), or boot with cgroup_enable=%s.", controllers[at]);
    }
    return 0;
}

static bool has_sessions(const char *top)
{
    auto_closedir DIR *dir = fd_open_dir(AT_FDCWD, top);
    for (struct dirent *entry; dir && (entry = fd_next_entry(dir));)
        if (entry->d_type == DT_DIR)
            return true;
    return false;
}

static bool remove_tops(const struct cgroup_layout *layout)
{
    for (int at = 0; at < HIERARCHY_COUNT; at++)
        if (has_sessions(layout->top[at]))
            return false;
    for (int at = 0; at < HIERARCHY_COUNT; at++)
        (void)rmdir(layout->top[at]);
    return true;
}

void cgroup_tree_inherit(struct cgroup_tree *tree)
{
    auto_buffer struct buffer text = {0};
    if (read_file(STATE_CGROUPS, &text) < 0)
        return;
    struct cgroup_layout earlier = tree->layout;
    char *rest = text.data;
    for (int at = 0; at < HIERARCHY_COUNT; at++) {
        const char *line = strsep(&rest, "\n");
        /* A copy of another state directory names that one's tree, which is not ours. */
        if (!rest || *line != '/' ||
            strcmp(strrchr(line, '/'), strrchr(tree->layout.top[at], '/')) != 0)
            return;
        (void)snprintf(earlier.top[at], PATH_MAX, "%s", line);
    }
    if (remove_tops(&earlier))
        return;
    tree->layout = earlier;
    tree->inherited = true;
}

bool cgroup_tree_needs_scope(const struct cgroup_tree *tree)
{
    return !tree->inherited && !tree->delegated && !tree->in_scope &&
           access("/run/systemd/system", F_OK) == 0;
}

int cgroup_tree_enter_scope(char **argv, struct error *err)
{
    char scope[64];
    scope_name(scope);
    auto_free char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return error_set(err, -errno, "find this program");
    const char *prefix[] = {"systemd-run",
                            "--quiet",
                            "--scope",
                            "--collect",
                            "--unit",
                            scope,
                            "-p",
                            "Delegate=yes",
                            "-p",
                            "TasksMax=infinity",
                            "--description=hutch and its sessions",
                            "--",
                            self};
    size_t count = 1;
    while (argv[count])
        count++;
    auto_free char **command = memory_resize(NULL, COUNT_OF(prefix) + count, sizeof(char *));
    memcpy(command, prefix, sizeof(prefix));
    memcpy(command + COUNT_OF(prefix), argv + 1, count * sizeof(char *));
    execvp(command[0], command);
    return error_hint(err, error_set(err, -errno, "run systemd-run to get a delegated cgroup"),
                      "Name one with --cgroup instead.");
}

static int switch_controllers(const struct cgroup_layout *layout, const char *cgroup, char sign)
{
    auto_buffer struct buffer words = {0};
    for (int at = HIERARCHY_MEMORY; at < HIERARCHY_COUNT; at++)
        if (!layout->v1[at])
            buffer_printf(&words, "%c%s ", sign, controllers[at]);
    auto_free char *path = memory_format("%s/cgroup.subtree_control", cgroup);
    return words.size ? fd_write_text(AT_FDCWD, path, "%s", words.data) : 0;
}

static int move_process(const char *cgroup, pid_t pid)
{
    auto_free char *path = memory_format("%s/cgroup.procs", cgroup);
    return fd_write_text(AT_FDCWD, path, "%d", pid);
}

static char *parent_of(const char *top)
{
    return memory_format("%.*s", (int)(strrchr(top, '/') - top), top);
}

static int prepare_parent(const struct cgroup_tree *tree, struct error *err)
{
    const char *top = tree->layout.top[HIERARCHY_UNIFIED];
    auto_free char *parent = parent_of(top);
    auto_free char *leaf = memory_format("%s" LEAF_SUFFIX, top);
    /* systemd removes a scope once it is empty, so a later daemon joins the one it inherits. */
    if (tree->inherited) {
        (void)move_process(leaf, getpid());
        return 0;
    }
    int rc = tree->in_scope ? -EBUSY : switch_controllers(&tree->layout, parent, '+');
    if (rc == -EBUSY && !tree->delegated) {
        rc = mkdir(leaf, 0755) < 0 && errno != EEXIST ? -errno : move_process(leaf, getpid());
        if (rc == 0)
            rc = switch_controllers(&tree->layout, parent, '+');
        if (rc < 0 && move_process(parent, getpid()) == 0)
            (void)rmdir(leaf);
    }
    if (rc < 0)
        return error_hint(err, error_set(err, rc, "enable controllers in the cgroup %s", parent),
                          "It must hold no other process. Name a delegated, empty cgroup with "
                          "--cgroup.");
    return 0;
}

static int record(const struct cgroup_layout *layout)
{
    auto_buffer struct buffer text = {0};
    for (int at = 0; at < HIERARCHY_COUNT; at++)
        buffer_printf(&text, "%s\n", layout->top[at]);
    return fd_replace_file(STATE_CGROUPS, 0644, text.data, text.size);
}

int cgroup_tree_make(const struct cgroup_tree *tree, uint64_t memory_mb, struct error *err)
{
    const struct cgroup_layout *layout = &tree->layout;
    int rc = record(layout);
    if (rc < 0)
        return error_set(err, rc, "write " STATE_CGROUPS " in the state directory");
    rc = prepare_parent(tree, err);
    if (rc < 0)
        return rc;
    for (int at = 0; at < HIERARCHY_COUNT; at++)
        if (mkdir(layout->top[at], 0755) < 0 && errno != EEXIST)
            return error_set(err, -errno, "make the cgroup %s", layout->top[at]);
    rc = switch_controllers(layout, layout->top[HIERARCHY_UNIFIED], '+');
    if (rc < 0)
        return error_set(err, rc, "enable controllers in %s", layout->top[HIERARCHY_UNIFIED]);
    return cgroup_tree_cap(tree, memory_mb, err);
}

int cgroup_tree_cap(const struct cgroup_tree *tree, uint64_t memory_mb, struct error *err)
{
    struct sysinfo host;
    (void)sysinfo(&host);
    uint64_t bytes = memory_mb ? memory_mb * MIB : host.totalram / 10 * 9 * host.mem_unit;
    auto_close int memory_fd = fd_open(AT_FDCWD, tree->layout.top[HIERARCHY_MEMORY], O_PATH, 0);
    int rc = cgroup_limit_memory(memory_fd, tree->layout.v1[HIERARCHY_MEMORY], bytes);
    if (rc < 0)
        return error_set(err, rc, "cap the memory of all sessions");

    uint64_t pid_max = 0;
    auto_close int pids_fd = fd_open(AT_FDCWD, tree->layout.top[HIERARCHY_PIDS], O_PATH, 0);
    rc = fd_read_number(AT_FDCWD, "/proc/sys/kernel/pid_max", NULL, &pid_max);
    if (rc == 0)
        rc = fd_write_text(pids_fd, "pids.max", "%" PRIu64, pid_max / 2);
    return rc < 0 ? error_set(err, rc, "cap the processes of all sessions") : 0;
}

bool cgroup_tree_remove(const struct cgroup_tree *tree, pid_t loop_pid)
{
    if (!remove_tops(&tree->layout))
        return false;
    const char *top = tree->layout.top[HIERARCHY_UNIFIED];
    auto_free char *parent = parent_of(top);
    auto_free char *leaf = memory_format("%s" LEAF_SUFFIX, top);
    if (access(leaf, F_OK) == 0 && switch_controllers(&tree->layout, parent, '-') == 0) {
        /* Once the loop has died its pid may be anyone's. */
        if (getppid() == loop_pid)
            (void)move_process(parent, loop_pid);
        (void)move_process(parent, getpid());
        (void)rmdir(leaf);
    }
    return true;
}
