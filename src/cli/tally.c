#include "tally.h"

#include "output.h"

#include <errno.h>

int tally_add(struct tally *tally, int rc, const struct error *err)
{
    if (rc >= 0)
        return 0;
    if (rc == -ECONNREFUSED || rc == -ENOSPC || err->code == ERROR_UNAVAILABLE ||
        err->code == ERROR_UNAUTHENTICATED || err->code == ERROR_DISK_FULL)
        return rc;
    if (tally->failures++)
        output_note("%s", tally->last.message);
    tally->last = *err;
    return 0;
}

int tally_finish(const struct tally *tally, int rc, struct error *err)
{
    if (!tally->failures)
        return rc;
    if (rc < 0)
        output_note("%s", tally->last.message);
    else
        *err = tally->last;
    return rc < 0 ? rc : -EIO;
}
