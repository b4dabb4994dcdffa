/* One service: its runs, the checks of their readiness, and the waits between them. Its times are
 * on the services' clock, which stands still during a pause. */
#pragma once

#include "process.h"
#include "readiness.h"

struct service {
    struct service_definition definition;
    enum service_state state;
    bool has_been_ready;
    struct process *run;   /* The latest. Its log goes back over the earlier ones. */
    struct process *check; /* Under way. */
    bool check_is_last;    /* It began after the run had ended. */
    struct readiness readiness;
    uint64_t state_since_us;
    uint64_t due_us; /* Of the next check or restart. */
    uint32_t restarts;
    uint32_t restarts_in_a_row;
    char check_said[200];
    char failure[512];
};

/* For one that is waiting. */
void service_begin(struct init *init, struct service *service, uint64_t now_us);

/* Moves it on as far as it can go, and returns its next deadline. */
uint64_t service_advance(struct init *init, struct service *service, uint64_t now_us);

struct service_report service_report(const struct service *service);
