#include "terminal.h"

#include "hutch/base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static int set_size(int master_fd, struct terminal_size size)
{
    struct winsize window = {(unsigned short)size.rows, (unsigned short)size.cols};
    return ioctl(master_fd, TIOCSWINSZ, &window) < 0 ? -errno : 0;
}

int terminal_open(struct process *process, struct terminal_size size)
{
    struct termios modes;
    auto_close int master_fd = fd_open(AT_FDCWD, "/dev/pts/ptmx", O_RDWR | O_NOCTTY, 0);
    if (master_fd < 0)
        return master_fd;
    if (ioctl(master_fd, TIOCSPTLCK, &(int){0}) < 0 || set_size(master_fd, size) < 0 ||
        tcgetattr(master_fd, &modes) < 0)
        return -errno;
    /* So that backspace erases a whole character. */
    modes.c_iflag |= IUTF8;
    auto_close int child_fd = ioctl(master_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (child_fd < 0 || tcsetattr(master_fd, TCSANOW, &modes) < 0)
        return -errno;
    /* Input has a descriptor of its own, since epoll knows one watch for each. */
    int input_fd = fcntl(master_fd, F_DUPFD_CLOEXEC, 0);
    if (input_fd < 0)
        return -errno;
    struct output *output = &process->output[CHANNEL_STDOUT];
    input_open_terminal(&process->input, input_fd);
    output_open_terminal(output, process, take_fd(&master_fd), take_fd(&child_fd));
    process->report.terminal = size;
    return output->child_fd;
}

int terminal_take(uid_t owner, struct error *err)
{
    if (ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0 || fchown(STDIN_FILENO, owner, (gid_t)-1) < 0)
        return error_set(err, -errno, "take the terminal");
    return 0;
}

int terminal_resize(struct process *process, struct terminal_size size, struct error *err)
{
    if (!process->report.terminal.rows || process->phase >= PHASE_EXITED)
        return error_refuse(err, ERROR_CONFLICT, "process %s has %s", process->id,
                            process->report.terminal.rows ? "ended" : "no terminal");
    int rc = set_size(process->output[CHANNEL_STDOUT].pipe.fd, size);
    if (rc < 0)
        return error_set(err, rc, "resize the terminal");
    process->report.terminal = size;
    return 0;
}

void terminal_hang_up(const struct process *process)
{
    if (process->report.terminal.rows && process->phase < PHASE_EXITED)
        (void)kill((pid_t)process->report.pid, SIGHUP);
}
