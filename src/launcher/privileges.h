/* The capabilities that the launcher keeps. */
#pragma once

/* The name of one that this process lacks, or NULL. */
const char *privileges_missing(void);

/* Drops all the others for good. Those kept then survive a change of uid. */
int privileges_reduce(void);
