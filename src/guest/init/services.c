#include "services.h"

#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "service.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { QUOTED_OUTPUT_BYTES = 1200 };

struct services {
    struct service all[INIT_MAX_SERVICES];
    uint32_t count;
    uint64_t skipped_us;
    uint32_t tag; /* Of the request that waits, or 0. */
};

/* The file stays mapped, since the definitions point into it. */
static int load(struct init *init, int file_fd)
{
    struct stat status;
    void *data = MAP_FAILED;
    if (fstat(file_fd, &status) == 0)
        data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file_fd, 0);
    if (data == MAP_FAILED)
        return -errno;
    struct wire_reader reader = {.at = data, .left = (size_t)status.st_size};
    auto_free struct services *services = memory_alloc(sizeof(*services));
    services->count = (uint32_t)number_min(wire_get_u32(&reader), INIT_MAX_SERVICES);
    for (uint32_t i = 0; i < services->count; i++)
        services->all[i].definition = init_get_service(&reader);
    if (reader.failed) {
        (void)munmap(data, (size_t)status.st_size);
        return -EBADMSG;
    }
    init->services = take_ptr(&services);
    return 0;
}

int services_start(struct init *init, int file_fd, uint32_t tag, struct error *err)
{
    int rc = init->services ? 0 : load(init, file_fd);
    if (!init->services)
        return error_set(err, rc, "read the session's services");
    if (tag)
        init->services->tag = tag;
    return 0;
}

/* `first` is the first that has never been ready, or NULL. */
static void answer(struct init *init, const struct service *first)
{
    struct buffer message = {0};
    wire_begin(&message, WIRE_OK, init->services->tag);
    wire_put_string(&message, first ? first->definition.name : "");
    if (first) {
        auto_buffer struct buffer output = {0};
        if (first->run)
            log_ring_copy_end(&first->run->output[CHANNEL_STDOUT].log, QUOTED_OUTPUT_BYTES,
                              &output);
        wire_put_string(&message, first->failure);
        wire_put_bytes(&message, output.data, output.size);
    }
    init->services->tag = 0;
    connection_send(init, &message);
}

uint64_t services_advance(struct init *init)
{
    struct services *services = init->services;
    if (init->paused_at_us || init->terminating)
        return NEVER;
    uint64_t now_us = clock_monotonic_us() - services->skipped_us;
    uint64_t next_us = NEVER;
    const struct service *unready = NULL;
    for (uint32_t i = 0; i < services->count && !unready; i++) {
        struct service *service = &services->all[i];
        if (service->state == SERVICE_WAITING)
            service_begin(init, service, now_us);
        next_us = number_min(next_us, service_advance(init, service, now_us));
        unready = service->has_been_ready ? NULL : service;
    }
    if (services->tag && (!unready || unready->failure[0]))
        answer(init, unready);
    return next_us == NEVER ? NEVER : next_us + services->skipped_us;
}

void services_skip_time(struct init *init, uint64_t length_us)
{
    if (init->services)
        init->services->skipped_us += length_us;
}

void services_abandon(struct init *init)
{
    if (init->services)
        init->services->tag = 0;
}

void services_put(const struct init *init, struct buffer *message)
{
    uint32_t count = init->services ? init->services->count : 0;
    wire_put_u32(message, count);
    for (uint32_t i = 0; i < count; i++) {
        struct service_report report = service_report(&init->services->all[i]);
        init_put_service_report(message, &report);
    }
}
