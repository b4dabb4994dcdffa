/* A descriptor in init's one epoll set. */
#pragma once

#include <stdint.h>

struct init;

struct watch {
    int fd; /* -1 when closed. */
    uint32_t events;
    void (*on_ready)(struct init *init, struct watch *watch);
};

int watch_setup(void);

/* With no events the descriptor leaves the set, so that not even a hang-up is reported. */
int watch_set(struct watch *watch, uint32_t events);
void watch_close(struct watch *watch);

/* Handles at most one event, so a handler may free any watch. */
void watch_wait(struct init *init, uint64_t deadline_us);
