#include "pipes.h"

#include "hutch/base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STOCK = 3 };

static int stock[STOCK][2];
static size_t stocked;

static int make(int ends[2])
{
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    if (fchmod(ends[0], 0666) == 0)
        return 0;
    fd_close(&ends[0]);
    fd_close(&ends[1]);
    return -errno;
}

int pipes_take(int ends[2])
{
    if (!stocked)
        return make(ends);
    memcpy(ends, stock[--stocked], sizeof(stock[0]));
    return 0;
}

void pipes_restock(void)
{
    while (stocked < STOCK && make(stock[stocked]) == 0)
        stocked++;
}
