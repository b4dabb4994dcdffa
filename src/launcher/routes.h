/* The address and the routes of a session that has a gate. */
#pragma once

/* In the caller's network namespace, makes every IPv4 address local to TCP. Anything else still has
 * no route, and so fails at once. What is there already is left. */
int routes_make_tcp_local(void);
