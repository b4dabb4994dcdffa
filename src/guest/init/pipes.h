/* Pipes for commands, made ahead so that no spawn waits for them. */
#pragma once

/* A close-on-exec pipe that any user of the session may open anew, as /dev/stderr does. */
int pipes_take(int ends[2]);

/* Makes as many as a command needs. For when nobody is waiting. */
void pipes_restock(void);
