/* What an import may take of the host's disk, on which the draft has no quota. */
#pragma once

#include "hutch/wire/message.h"

struct image_budget {
    uint64_t max_bytes;
    uint64_t max_entries;
    uint64_t reserve_bytes;
    uint64_t bytes;
    uint64_t entries;
    uint64_t assured_bytes; /* What may be written before the disk is looked at again. */
};

struct image_budget image_budget_get(struct wire_reader *fields);

/* For bytes of a tar, once they are decompressed. */
int image_budget_count_bytes(struct image_budget *budget, uint64_t size_bytes, struct error *err);

/* For a file or directory that is about to be made. */
int image_budget_count_entry(struct image_budget *budget, struct error *err);

/* For bytes that are about to be written. */
int image_budget_claim(struct image_budget *budget, uint64_t size_bytes, struct error *err);
