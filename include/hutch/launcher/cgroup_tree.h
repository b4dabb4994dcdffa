/* The part of the host's cgroups that belongs to one daemon: finding it, making it, removing it.
 * It is always beneath the daemon's own cgroup or one that was delegated to it. */
#pragma once

#include "hutch/base/error.h"
#include "hutch/wire/layout.h"

#include <stdint.h>
#include <sys/types.h>

struct cgroup_tree {
    struct cgroup_layout layout;
    bool inherited; /* An earlier daemon made it, and has sessions in it. */
    bool delegated; /* The operator named its parent. */
    bool in_scope;  /* Its parent is the scope that we asked systemd for. */
};

/* Works out where the tree belongs, and changes nothing. `delegated` is a cgroup or NULL. */
int cgroup_tree_plan(const char *state_dir, const char *delegated, struct cgroup_tree *tree,
                     struct error *err);

/* In the locked state directory: takes over the tree of an earlier daemon if sessions live there,
 * and otherwise removes it. */
void cgroup_tree_inherit(struct cgroup_tree *tree);

/* On a systemd host the cgroup that we were started in is not ours to divide. */
bool cgroup_tree_needs_scope(const struct cgroup_tree *tree);
/* Runs this program again, with the same pid, in a delegated scope. Returns only on failure. */
int cgroup_tree_enter_scope(char **argv, struct error *err);

/* Makes the tree and records it in the state directory. */
int cgroup_tree_make(const struct cgroup_tree *tree, uint64_t memory_mb, struct error *err);

/* Caps all sessions together. 0 is nine tenths of the host's memory. */
int cgroup_tree_cap(const struct cgroup_tree *tree, uint64_t memory_mb, struct error *err);

/* Removes the tree if no session is left in it, and says whether it did. */
bool cgroup_tree_remove(const struct cgroup_tree *tree, pid_t loop_pid);
