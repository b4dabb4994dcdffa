/* From the entries of a listing to a tree of plain files with SKILL.md at its top. */
#pragma once

#include "hutch/core/skill_package.h"

/* Fills in the package's files, their size and their folder. */
int skill_paths_gather(struct wire_reader *listing, struct skill_package *package,
                       struct error *err);

/* SKILL.md in whatever case it came, or NULL. */
struct skill_file *skill_paths_find_main(const struct skill_package *package);

void skill_paths_sort(struct skill_package *package);
