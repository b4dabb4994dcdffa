/* Keeping the loop's libraries out of the launcher's jobs. */
#pragma once

/* Later children do not get the libraries for HTTP, TLS, SQL and the event loop. That takes a third
 * off each fork and each exec. They must be forked with _Fork(), since those libraries' atfork
 * handlers are not there either, and must end with _exit(). */
void shed_libraries(void);
