/* Sockets that a process which is not trusted has too, and whose options it may change. */
#pragma once

/* One of SOL_SOCKET's that is an int, or -1. */
int socket_option(int fd, int name);

/* fd_close(), which with SO_LINGER set would wait for the peer to read. */
void socket_close_at_once(int *fd);

/* Gives a socket that does not block, or -errno. -EINTR says that the listener has been made to
 * block. It uses SIGALRM, so it is for the main thread. */
int socket_accept_shared(int listener_fd);
