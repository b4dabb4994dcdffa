#include "signs.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"

#include <sys/vfs.h>

static uint64_t count(int fd, const char *key)
{
    uint64_t value = 0;
    (void)fd_reread_number(fd, key, &value);
    return value;
}

void signs_begin(struct process *process)
{
    process->oom_kills_before = count(INIT_FD_MEMORY_EVENTS, "oom_kill");
    process->pids_refusals_before = count(INIT_FD_PIDS_EVENTS, "max");
}

void signs_end(struct process *process)
{
    struct process_report *report = &process->report;
    if (count(INIT_FD_MEMORY_EVENTS, "oom_kill") > process->oom_kills_before)
        report->signs |= SIGN_OOM_KILL;
    if (count(INIT_FD_PIDS_EVENTS, "max") > process->pids_refusals_before)
        report->signs |= SIGN_PIDS_LIMIT;
    struct statfs disk;
    if (statfs("/", &disk) < 0)
        return;
    report->disk_used_bytes = (disk.f_blocks - disk.f_bfree) * (uint64_t)disk.f_bsize;
    if (disk.f_bavail * (uint64_t)disk.f_bsize < MIB || !disk.f_ffree)
        report->signs |= SIGN_DISK_FULL;
}
