#include "stand_ins.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/wire/gate.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FIRST_ADDRESS (GATE_OWN_ADDRESS + 1)
#define ADDRESS_COUNT (GATE_RANGE_START + GATE_RANGE_SIZE - 1 - FIRST_ADDRESS)

/* A later release reads what an earlier one wrote. */
struct record {
    uint32_t serial;
    char name[256];
};

static void remember(struct stand_ins *table, size_t slot, const char *name)
{
    if (slot == table->count) {
        table->names = memory_resize(table->names, ++table->count, sizeof(char *));
        table->names[slot] = NULL;
    }
    free(table->names[slot]);
    table->names[slot] = memory_strdup(name);
}

static bool is_sound(const struct record *record, size_t slot)
{
    size_t length = strnlen(record->name, sizeof(record->name));
    return record->serial < ADDRESS_COUNT && record->serial % STAND_INS_KEPT == slot && length &&
           length <= STAND_IN_MAX_NAME_BYTES;
}

void stand_ins_load(struct stand_ins *table, int fd)
{
    *table = (struct stand_ins){.fd = fd};
    off_t size = lseek(fd, 0, SEEK_END);
    if (size <= 0)
        return;
    size_t count = number_min((uint64_t)size / sizeof(struct record), STAND_INS_KEPT);
    auto_free struct record *records = memory_resize(NULL, count + 1, sizeof(*records));
    ssize_t got = pread(fd, records, count * sizeof(*records), 0);
    count = got < 0 ? 0 : (size_t)got / sizeof(*records);
    for (size_t slot = 0; slot < count; slot++) {
        bool sound = is_sound(&records[slot], slot);
        remember(table, slot, sound ? records[slot].name : NULL);
        if (sound && records[slot].serial >= table->issued)
            table->issued = records[slot].serial + 1;
    }
    while (table->count < number_min(table->issued, STAND_INS_KEPT))
        remember(table, table->count, NULL);
}

void stand_ins_free(struct stand_ins *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->names[i]);
    free(table->names);
    fd_close(&table->fd);
    *table = (struct stand_ins){.fd = -1};
}

int stand_ins_assign(struct stand_ins *table, const char *name, uint32_t *address)
{
    for (uint32_t age = 1; age <= number_min(table->issued, STAND_INS_KEPT / 2); age++) {
        const char *known = table->names[(table->issued - age) % STAND_INS_KEPT];
        if (known && strcmp(known, name) == 0) {
            *address = FIRST_ADDRESS + table->issued - age;
            return 0;
        }
    }
    if (table->issued == ADDRESS_COUNT)
        return -ENOSPC;
    struct record record = {.serial = table->issued};
    (void)snprintf(record.name, sizeof(record.name), "%s", name);
    size_t slot = table->issued % STAND_INS_KEPT;
    if (pwrite(table->fd, &record, sizeof(record), (off_t)(slot * sizeof(record))) !=
        sizeof(record))
        return -EIO;
    remember(table, slot, name);
    *address = FIRST_ADDRESS + table->issued++;
    return 0;
}

const char *stand_ins_find(const struct stand_ins *table, uint32_t address)
{
    uint32_t serial = address - FIRST_ADDRESS;
    bool is_kept = serial < table->issued && table->issued - serial <= STAND_INS_KEPT;
    return is_kept ? table->names[serial % STAND_INS_KEPT] : NULL;
}
