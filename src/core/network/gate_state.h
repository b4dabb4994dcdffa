/* What gate.c, which opens and closes a gate, shares with the calls on an open one. */
#pragma once

#include "../sessions/record.h"
#include "gate.h"
#include "stand_ins.h"

enum { GATE_DENIALS_KEPT = 3 };

/* One that is closed while it opens is freed when the step that is under way ends. */
enum gate_phase { GATE_OPENING, GATE_OPEN, GATE_CLOSED };

struct gate {
    struct session *session;
    enum gate_phase phase;
    int channel_fd; /* Where init sends the doors. Its own connection carries no descriptors. */
    struct wire_fds doors;
    struct stand_ins stand_ins;
    void *states[GATE_MAX_SERVERS];
    void (*on_done)(void *context, const struct error *err);
    void *context;
    struct gate_denial denials[GATE_DENIALS_KEPT];
    size_t denial_count;
    int64_t look_up_refused_at_ms; /* The last time that the servers were told. */
};
