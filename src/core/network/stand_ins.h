/* The addresses that stand for the names that one session has looked up. They are given out in
 * order and never twice, and the newest are remembered. Each is written to a file that init holds
 * before it is given out, so the next daemon knows them. What is read from there is not trusted. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { STAND_INS_KEPT = 4096, STAND_IN_MAX_NAME_BYTES = 253 };

struct stand_ins {
    int fd;
    uint32_t issued;
    char **names; /* By serial number, modulo STAND_INS_KEPT. One that was lost is NULL. */
    size_t count;
};

/* Takes a file in memory. */
void stand_ins_load(struct stand_ins *table, int fd);
void stand_ins_free(struct stand_ins *table);

/* Addresses are in the host's byte order. One that is given stays good while half of STAND_INS_KEPT
 * other names are looked up. */
int stand_ins_assign(struct stand_ins *table, const char *name, uint32_t *address);
const char *stand_ins_find(const struct stand_ins *table, uint32_t address);
