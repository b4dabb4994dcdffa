/* Work on several things that goes on when one of them fails, as cp and rm do. */
#pragma once

#include "hutch/base/error.h"

struct tally {
    unsigned failures;
    struct error last;
};

/* Notes how one thing went. Returns 0, unless the failure means that the rest would fail too. */
int tally_add(struct tally *tally, int rc, const struct error *err);

/* Fails if anything did. Every failure but the one left in `err` has been printed by then. `rc` is
 * the outcome of the work as a whole. */
int tally_finish(const struct tally *tally, int rc, struct error *err);
