/* Copying databases for a backup, and making a restored one agree with its files. */
#pragma once

#include "hutch/store/store.h"

/* For the thread pool. Copies any database that this process has open, as it was at one moment,
 * into a new file that needs no log. Writers do not wait for it. */
int store_copy_database(struct store *store, const char *from, const char *to, struct error *err);

/* Marks the live sessions as stopped just now, or as ended if they have no file among the disks,
 * and forgets the snapshots and volumes that have none. It may be repeated. */
int store_settle_restored(struct store *store, const char *disks_path, const char *snapshots_path,
                          const char *volumes_path, struct error *err);
