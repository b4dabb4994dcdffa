#include "../sessions/record.h"
#include "auth.h"
#include "hutch/base/clock.h"
#include "hutch/base/number.h"

#include <inttypes.h>
#include <string.h>

static const uint64_t second_ns = 1000000000;

static const char *const remedies[QUOTA_CHARGED_COUNT] = {
    [QUOTA_SESSIONS] = "Delete a session. Stopped ones count too.",
    [QUOTA_MEMORY_MB] = "Ask for a lower limits.memory_mb, or stop a session.",
    [QUOTA_DISK_MB] = "Ask for a lower limits.disk_mb, or delete a session.",
};

static struct quota_charge charge_for(const struct limits *limits, bool resident)
{
    return (struct quota_charge){{[QUOTA_SESSIONS] = 1,
                                  [QUOTA_MEMORY_MB] = resident ? limits->memory_mb : 0,
                                  [QUOTA_DISK_MB] = limits->disk_mb}};
}

static void charge(struct session *session, struct quota_charge wanted)
{
    if (memcmp(&wanted, &session->charge, sizeof(wanted)) == 0)
        return;
    struct tenant *tenant = tenant_open(session->core->auth, session->tenant);
    for (enum quota quota = 0; quota < QUOTA_CHARGED_COUNT; quota++)
        tenant->used[quota] += wanted.amounts[quota] - session->charge.amounts[quota];
    session->charge = wanted;
    tenant_tidy(session->core->auth, tenant);
}

static int refuse(const struct tenant *tenant, enum quota quota, uint64_t more, struct error *err)
{
    const char *name = tenant_quota_name(quota);
    int rc = error_refuse(err, ERROR_QUOTA_EXCEEDED,
                          "the tenant %s has a quota of %" PRIu64 " for %s; it uses %" PRIu64
                          " and this needs %" PRIu64 " more",
                          tenant->name, tenant->quotas[quota], name, tenant->used[quota], more);
    return error_hint(err, rc, "%s", remedies[quota]);
}

/* Only what grows is checked, so a tenant whose quota was lowered can still shrink. And nothing is
 * given back here: a lower limit counts once it is in force. */
int quota_admit(struct session *session, const struct limits *limits, struct error *err)
{
    const struct tenant *tenant = tenant_find(session->core->auth, session->tenant);
    struct quota_charge wanted = charge_for(limits, true);
    for (enum quota quota = 0; quota < QUOTA_CHARGED_COUNT; quota++) {
        wanted.amounts[quota] = number_max(wanted.amounts[quota], session->charge.amounts[quota]);
        uint64_t more = wanted.amounts[quota] - session->charge.amounts[quota];
        if (more && tenant && tenant->quotas[quota] &&
            tenant->used[quota] + more > tenant->quotas[quota])
            return refuse(tenant, quota, more, err);
    }
    charge(session, wanted);
    return 0;
}

/* One that is being adjusted keeps what quota_admit() gave it. A session that is ending keeps its
 * charge, since it may go on running for the grace. A run's has no grace, and its caller has the
 * reply by then and may start the next. */
void quota_settle(struct session *session, bool resident)
{
    enum phase phase = session->phase;
    if (phase == PHASE_NEW || phase == PHASE_ENDED || (phase == PHASE_ENDING && !session->stored))
        charge(session, (struct quota_charge){0});
    else if (phase != PHASE_ADJUSTING && phase != PHASE_ENDING)
        charge(session, charge_for(&session->spec.limits, resident));
}

int quota_check_volume(const struct core *core, const char *tenant, uint32_t size_mb,
                       struct error *err)
{
    const struct tenant *found = tenant_find(core->auth, tenant);
    if (!found || !found->quotas[QUOTA_DISK_MB] ||
        found->used[QUOTA_DISK_MB] + size_mb <= found->quotas[QUOTA_DISK_MB])
        return 0;
    return error_hint(err, refuse(found, QUOTA_DISK_MB, size_mb, err),
                      "PUT the volume with a lower size_mb, or delete a volume or a session.");
}

void quota_charge_volume(struct core *core, const char *tenant, int64_t size_mb)
{
    struct tenant *charged = tenant_open(core->auth, tenant);
    charged->used[QUOTA_DISK_MB] += (uint64_t)size_mb;
    tenant_tidy(core->auth, charged);
}

uint64_t quota_snapshot_mb(const struct core *core, const char *tenant)
{
    const struct tenant *found = tenant_find(core->auth, tenant);
    return found ? found->quotas[QUOTA_SNAPSHOT_MB] : 0;
}

/* A tenant may be a second ahead of its rate. The host's admins have none, so that they can always
 * change it. */
int quota_count_request(const struct auth *auth, const struct actor *actor, struct error *err)
{
    struct tenant *tenant = auth_operates_host(actor) ? NULL : tenant_find(auth, actor->tenant);
    uint64_t rate = tenant ? tenant->quotas[QUOTA_REQUESTS_PER_S] : 0;
    if (!rate)
        return 0;
    uint64_t now_ns = clock_monotonic_us() * 1000;
    uint64_t paid_until_ns = number_max(tenant->paid_until_ns, now_ns) + second_ns / rate;
    if (paid_until_ns > now_ns + second_ns)
        return error_refuse(err, ERROR_RATE_LIMITED,
                            "the tenant %s is past its requests_per_s of %" PRIu64, tenant->name,
                            rate);
    tenant->paid_until_ns = paid_until_ns;
    return 0;
}
