#include "privileges.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/securebits.h>
#include <sys/capability.h>

/* An overlay acts on its layers with its mounter's rights, which is what the file ones are for. */
static const struct {
    cap_value_t value;
    const char *name;
} needed[] = {
    {CAP_SYS_ADMIN, "CAP_SYS_ADMIN"}, /* Mounts, namespaces and loop devices. */
    {CAP_SYS_NICE, "CAP_SYS_NICE"},   /* Init's priority. */
    {CAP_SETUID, "CAP_SETUID"},       /* The id maps. */
    {CAP_SETGID, "CAP_SETGID"},
    {CAP_MKNOD, "CAP_MKNOD"}, /* /dev, and the overlay's whiteouts. */
    {CAP_CHOWN, "CAP_CHOWN"},
    {CAP_DAC_OVERRIDE, "CAP_DAC_OVERRIDE"},
    {CAP_FOWNER, "CAP_FOWNER"},
    {CAP_FSETID, "CAP_FSETID"},
    {CAP_SETFCAP, "CAP_SETFCAP"},
    {CAP_NET_ADMIN, "CAP_NET_ADMIN"}, /* A gate's routes and socket map. */
};

const char *privileges_missing(void)
{
    cap_t held = cap_get_proc();
    const char *missing = NULL;
    for (size_t i = 0; i < COUNT_OF(needed) && !missing; i++) {
        cap_flag_value_t flag = CAP_CLEAR;
        if (cap_get_flag(held, needed[i].value, CAP_EFFECTIVE, &flag) < 0 || flag != CAP_SET)
            missing = needed[i].name;
    }
    (void)cap_free(held);
    return missing;
}

int privileges_reduce(void)
{
    /* Sessions inherit this, and with CAP_SYS_RESOURCE it is also the lowest that they can go. Were
     * it higher, a command could lower its own, and the kernel would kill other sessions' inits
     * before it. */
    int rc = fd_write_text(AT_FDCWD, "/proc/self/oom_score_adj", "0");
    if (rc < 0 && rc != -EACCES)
        return rc;
    if (setgroups(0, NULL) < 0 || cap_set_secbits(SECBIT_NO_SETUID_FIXUP) < 0)
        return -errno;
    uint64_t mask = 0;
    cap_t kept = cap_init();
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        mask |= UINT64_C(1) << needed[i].value;
        (void)cap_set_flag(kept, CAP_PERMITTED, 1, &needed[i].value, CAP_SET);
        (void)cap_set_flag(kept, CAP_EFFECTIVE, 1, &needed[i].value, CAP_SET);
    }
    rc = process_bound_capabilities(mask);
    if (rc == 0 && cap_set_proc(kept) < 0)
        rc = -errno;
    (void)cap_free(kept);
    return rc;
}
