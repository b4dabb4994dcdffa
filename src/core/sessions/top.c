/* Every process in a session, read from the host's side. So it works even when the session is at
 * its limits and can start nothing. The command lines are the session's own words. */
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/work.h"
#include "hutch/data/text.h"
#include "record.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_COMMAND_BYTES = 1024, STAT_FIELDS_BEFORE_UTIME = 11, ID_MASK = 0xffff };

const struct field session_top_fields[] = {
    {"limit", FIELD_INTEGER, .min = 1, .max = LIST_MAX_ITEMS},
    {"cursor", FIELD_STRING, .max = 16},
    {0},
};

struct entry {
    uint64_t host_pid;
    uint64_t pid;
};

struct top {
    struct session *session;
    struct json_callback callback;
    uint64_t after_pid;
    size_t limit;
    struct entry *entries;
    size_t count;
    json_t *reply;
};

static int read_proc(uint64_t host_pid, const char *file, char *text, size_t size)
{
    char path[64];
    (void)snprintf(path, sizeof(path), "/proc/%u/%s", (unsigned)host_pid, file);
    return fd_read_text(AT_FDCWD, path, text, size);
}

static uint64_t number_in(const char *status, const char *key)
{
    uint64_t value = 0;
    (void)number_find(status, key, &value);
    return value;
}

/* The last pid on the line is the innermost, and the host's own processes have only one. */
static uint64_t inner_pid(uint64_t host_pid)
{
    char status[4 * KIB];
    const char *line = read_proc(host_pid, "status", status, sizeof(status)) < 0
                           ? NULL
                           : strstr(status, "\nNSpid:");
    if (!line)
        return 0;
    const char *last = memrchr(line, '\t', strcspn(line + 1, "\n") + 1);
    return last && last != strchr(line, '\t') ? strtoull(last, NULL, 10) : 0;
}

static void collect(struct top *top, int parent_fd, const char *cgroup)
{
    auto_closedir DIR *dir = fd_open_dir(parent_fd, cgroup);
    auto_close int fd = dir ? fd_open(dirfd(dir), "cgroup.procs", O_RDONLY, 0) : -1;
    auto_buffer struct buffer text = {0};
    if (fd < 0 || fd_read_all(fd, &text, 64 * MIB) < 0)
        return;
    char *rest = text.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct entry entry = {0};
        if (number_parse(line, &entry.host_pid) < 0 || !(entry.pid = inner_pid(entry.host_pid)))
            continue;
        top->entries = memory_resize(top->entries, top->count + 1, sizeof(entry));
        top->entries[top->count++] = entry;
    }
    for (struct dirent *child; (child = fd_next_entry(dir));)
        if (child->d_type == DT_DIR)
            collect(top, dirfd(dir), child->d_name);
}

static json_t *read_command(uint64_t host_pid)
{
    char text[MAX_COMMAND_BYTES + 1];
    int size = read_proc(host_pid, "cmdline", text, sizeof(text));
    if (size <= 0)
        size = read_proc(host_pid, "comm", text, sizeof(text));
    while (size > 0 && (text[size - 1] == '\0' || text[size - 1] == '\n'))
        size--;
    for (int i = 0; i < size; i++)
        if (!text[i])
            text[i] = ' ';
    return text_encode(text, size > 0 ? (size_t)size : 0, TEXT_UTF8);
}

/* NULL if it has gone meanwhile. A session's range of host ids is aligned to its size. */
static json_t *describe(const struct entry *entry)
{
    char status[4 * KIB];
    char stat[KIB];
    if (read_proc(entry->host_pid, "status", status, sizeof(status)) < 0 ||
        read_proc(entry->host_pid, "stat", stat, sizeof(stat)) < 0 || !strrchr(stat, ')'))
        return NULL;
    char *rest = strrchr(stat, ')') + 2;
    const char *state = rest;
    for (int skipped = 0; skipped < STAT_FIELDS_BEFORE_UTIME; skipped++)
        (void)strsep(&rest, " ");
    if (!rest)
        return NULL;
    uint64_t ticks = strtoull(rest, &rest, 10);
    ticks += strtoull(rest, NULL, 10);
    return json_pack("{sI sI sI ss so sI sI sI}", "pid", (json_int_t)entry->pid, "ppid",
                     (json_int_t)(entry->pid == 1 ? 0 : inner_pid(number_in(status, "PPid:"))),
                     "uid", (json_int_t)(number_in(status, "Uid:") & ID_MASK), "state", state,
                     "command", read_command(entry->host_pid), "memory_bytes",
                     (json_int_t)number_in(status, "VmRSS:") * 1024, "cpu_ms",
                     (json_int_t)(ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK)), "threads",
                     (json_int_t)number_in(status, "Threads:"));
}

static int compare_entries(const void *a, const void *b)
{
    return (int)((const struct entry *)a)->pid - (int)((const struct entry *)b)->pid;
}

static void gather(void *context)
{
    struct top *top = context;
    auto_close int fd =
        layout_open_cgroup(&top->session->core->cgroups, HIERARCHY_UNIFIED, top->session->id);
    if (fd >= 0)
        collect(top, fd, ".");
    if (top->count)
        qsort(top->entries, top->count, sizeof(struct entry), compare_entries);
    json_t *processes = json_array();
    json_t *cursor = json_null();
    for (size_t i = 0; i < top->count && json_is_null(cursor); i++) {
        if (json_array_size(processes) == top->limit)
            cursor = json_sprintf("%u", (unsigned)top->entries[i - 1].pid);
        else if (top->entries[i].pid > top->after_pid)
            (void)json_array_append_new(processes, describe(&top->entries[i]));
    }
    top->reply = json_pack("{so so}", "processes", processes, "next_cursor", cursor);
}

static void on_gathered(void *context)
{
    auto_free struct top *top = context;
    top->callback.on_done(top->callback.context, top->reply, NULL);
    session_release(top->session);
    free(top->entries);
}

int session_top(struct session *session, const json_t *query, struct json_callback callback,
                struct error *err)
{
    uint64_t after_pid = 0;
    const char *cursor = fields_string(query, "cursor", "");
    if (*cursor && number_parse(cursor, &after_pid) < 0)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "\"cursor\" must be the next_cursor of an earlier page");
    struct top *top = memory_alloc(sizeof(*top));
    *top = (struct top){session_hold(session), callback, after_pid,
                        (size_t)fields_integer(query, "limit", LIST_MAX_ITEMS)};
    work_start(session->core->loop, gather, on_gathered, top);
    return 0;
}
