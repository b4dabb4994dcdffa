/* Holding a tenant to its quotas. Each session carries what it is charged, and each tenant the
 * sums, so a check does not depend on how many sessions there are. */
#pragma once

#include "hutch/base/error.h"
#include "hutch/wire/launch.h"

struct core;
struct session;

enum quota {
    QUOTA_SESSIONS,
    QUOTA_MEMORY_MB,
    QUOTA_DISK_MB,
    QUOTA_CHARGED_COUNT, /* Those above are sums over the sessions. */
    QUOTA_SNAPSHOT_MB = QUOTA_CHARGED_COUNT,
    QUOTA_REQUESTS_PER_S,
    QUOTA_COUNT,
};

struct quota_charge {
    uint64_t amounts[QUOTA_CHARGED_COUNT];
};

/* Charges what the session needs to run with these limits, or refuses with ERROR_QUOTA_EXCEEDED.
 * It comes before the work begins, so calls that overlap cannot share the last of a quota. */
int quota_admit(struct session *session, const struct limits *limits, struct error *err);

/* Makes the charge what the session's phase and limits now call for. `resident` is whether it holds
 * memory. It must follow every change of either. */
void quota_settle(struct session *session, bool resident);

/* A volume's size counts towards QUOTA_DISK_MB. A negative one is given back. */
int quota_check_volume(const struct core *core, const char *tenant, uint32_t size_mb,
                       struct error *err);
void quota_charge_volume(struct core *core, const char *tenant, int64_t size_mb);

/* 0 for no limit. */
uint64_t quota_snapshot_mb(const struct core *core, const char *tenant);
