/* The settings, and each session's outlet. An outlet has an epoll set of its own, which the loop
 * sees as one descriptor. So a session gets one short turn at a time however many connections it
 * has, and the kernel takes those in rotation. */
#include "flow.h"
#include "hutch/base/clock.h"
#include "hutch/base/fd.h"
#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "report.h"
#include "upstream.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

enum { TURN_US = 250, TICK_MS = 500, MAX_FLOWS = 1000000 };

static const struct field settings_fields[] = {
    {"max_connections", FIELD_INTEGER, .min = 1, .max = MAX_FLOWS},
    {"max_session_connections", FIELD_INTEGER, .min = 1, .max = MAX_FLOWS},
    {"upstream_proxy", FIELD_OBJECT, .members = upstream_fields},
    {0},
};

const struct field egress_config_fields[] = {
    {"egress", FIELD_OBJECT, .members = settings_fields},
    {0},
};

void egress_configure(struct egress *egress, const json_t *config)
{
    const json_t *settings = fields_get(config, "egress");
    /* A flow has two descriptors, and half of them all are left for the rest of the daemon. */
    struct rlimit files = {0};
    (void)getrlimit(RLIMIT_NOFILE, &files);
    egress->max_flows =
        number_min((uint64_t)fields_integer(settings, "max_connections", 4096), files.rlim_cur / 4);
    egress->max_session_flows = (size_t)fields_integer(settings, "max_session_connections", 256);
    json_decref(egress->upstream);
    egress->upstream = json_incref(fields_get(settings, "upstream_proxy"));
}

int outlet_watch(struct outlet *outlet, struct end *end, uint32_t events)
{
    if (events == end->watched)
        return 0;
    int change = !events ? EPOLL_CTL_DEL : end->watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (epoll_ctl(outlet->epoll_fd, change, end->fd, &(struct epoll_event){events, {end}}) < 0)
        return -errno;
    end->watched = events;
    return 0;
}

static bool watch_doors(struct outlet *outlet)
{
    bool has_all = true;
    for (size_t i = 0; i < COUNT_OF(outlet->doors); i++)
        has_all &= outlet_watch(outlet, &outlet->doors[i], EPOLLIN) == 0;
    return has_all;
}

static void on_tick(uv_timer_t *timer)
{
    struct outlet *outlet = timer->data;
    list_each (link, &outlet->flows)
        flow_on_tick(container_of(link, struct flow, link));
    bool has_doors = watch_doors(outlet);
    if (!report_tick(outlet) && has_doors && list_empty(&outlet->flows))
        (void)uv_timer_stop(timer);
}

static void keep_ticking(struct outlet *outlet)
{
    if (!uv_is_active((uv_handle_t *)&outlet->timer))
        (void)uv_timer_start(&outlet->timer, on_tick, TICK_MS, TICK_MS);
}

/* A door that fails, as for want of descriptors, rests until the next tick. */
static void admit(struct outlet *outlet, struct end *door)
{
    int fd = gate_accept(outlet->session, door->fd);
    if (fd >= 0)
        flow_accept(outlet, (enum gate_door)(door - outlet->doors), fd);
    else if (fd != -EAGAIN && fd != -ECONNABORTED)
        (void)outlet_watch(outlet, door, 0);
    keep_ticking(outlet);
}

/* One event at a time, so that none is for a flow that the last has freed. */
static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct outlet *outlet = poll->data;
    uint64_t until_us = clock_monotonic_us() + TURN_US;
    struct epoll_event event;
    while (epoll_wait(outlet->epoll_fd, &event, 1, 0) == 1) {
        struct end *end = event.data.ptr;
        if (end->flow)
            flow_on_ready(end, event.events);
        else
            admit(outlet, end);
        if (clock_monotonic_us() >= until_us)
            break;
    }
}

static void *open_outlet(void *context, struct session *session, const int doors[GATE_DOOR_COUNT])
{
    auto_free struct outlet *outlet = memory_alloc(sizeof(*outlet));
    uv_loop_t *loop = session_loop(session);
    auto_close int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    int rc = epoll_fd < 0 ? -errno : uv_poll_init(loop, &outlet->poll, epoll_fd);
    if (rc < 0) {
        log_error("session %s has no egress: %s", session_id(session), strerror(-rc));
        return NULL;
    }
    outlet->egress = context;
    outlet->session = session;
    outlet->epoll_fd = take_fd(&epoll_fd);
    outlet->refilled_ms = uv_now(loop);
    list_init(&outlet->flows);
    for (size_t i = 0; i < COUNT_OF(outlet->doors); i++)
        outlet->doors[i].fd = doors[i];
    (void)uv_timer_init(loop, &outlet->timer);
    outlet->poll.data = outlet->timer.data = outlet;
    uv_unref((uv_handle_t *)&outlet->poll);
    uv_unref((uv_handle_t *)&outlet->timer);
    (void)uv_poll_start(&outlet->poll, UV_READABLE, on_ready);
    if (!watch_doors(outlet))
        keep_ticking(outlet);
    return take_ptr(&outlet);
}

static void on_change(void *state)
{
    struct outlet *outlet = state;
    if (outlet)
        list_each (link, &outlet->flows)
            flow_on_change(container_of(link, struct flow, link));
}

static void on_name_refused(void *state, const char *name)
{
    if (!state)
        return;
    report_refused_name(state, name);
    keep_ticking(state);
}

static void on_timer_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void on_poll_closed(uv_handle_t *handle)
{
    struct outlet *outlet = handle->data;
    uv_close((uv_handle_t *)&outlet->timer, on_timer_closed);
}

static void close_outlet(void *state)
{
    struct outlet *outlet = state;
    if (!outlet)
        return;
    list_each (link, &outlet->flows)
        flow_stop(container_of(link, struct flow, link));
    report_sum_up(outlet);
    (void)uv_timer_stop(&outlet->timer);
    uv_close((uv_handle_t *)&outlet->poll, on_poll_closed);
    fd_close(&outlet->epoll_fd);
}

struct egress *egress_open(struct core *core, int listener_fd, const json_t *config)
{
    struct egress *egress = memory_alloc(sizeof(*egress));
    *egress = (struct egress){core, .pipe_fds = {-1, -1}};
    union socket_address local = {0};
    (void)getsockname(listener_fd, &local.any, &(socklen_t){sizeof(local)});
    (void)address_from_socket(&local.any, &egress->listener_port);
    lookups_init(&egress->lookups);
    egress_configure(egress, config);
    gate_add_server(core, &(struct gate_server){open_outlet, on_change, close_outlet, egress,
                                                .on_name_refused = on_name_refused});
    return egress;
}
