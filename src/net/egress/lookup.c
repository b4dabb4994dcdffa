#include "lookup.h"

#include "hutch/base/id.h"
#include "hutch/base/memory.h"

#include <netdb.h>
#include <pthread.h>
#include <resolv.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

/* Past CROWDED, a session gets only one, so that a few cannot take all. */
enum { MAX_FOR_ONE = 8, CROWDED = 128, MAX_RUNNING = 512, STACK_BYTES = 512 * 1024 };

enum lookup_phase { LOOKUP_WAITING, LOOKUP_RUNNING, LOOKUP_WITHOUT_THREAD };

struct lookup {
    struct list link;
    struct lookups *lookups;
    struct lookup_request request; /* Its strings are the two below. */
    char owner[ID_SIZE];
    char name[HOST_TEXT_SIZE];
    enum lookup_phase phase;
    pthread_t thread;
    uv_async_t finished;
    struct addresses found;
};

void lookups_init(struct lookups *lookups)
{
    list_init(&lookups->running);
    list_init(&lookups->waiting);
}

static void take_turns(const struct addrinfo *list, struct addresses *found)
{
    const struct addrinfo *next[2] = {list, list};
    for (size_t turn = 0; (next[0] || next[1]) && found->count < LOOKUP_MAX_ADDRESSES; turn ^= 1) {
        const struct addrinfo *at = next[turn];
        while (at && (at->ai_family != list->ai_family) != turn)
            at = at->ai_next;
        uint16_t port = 0;
        if (at)
            found->items[found->count++] = address_from_socket(at->ai_addr, &port);
        next[turn] = at ? at->ai_next : NULL;
    }
}

static void *resolve(void *context)
{
    struct lookup *lookup = context;
    /* A search domain would make another name of it, which no rule allowed. _res is the thread's.
     */
    if (res_init() == 0) {
        _res.options &= ~(unsigned long)(RES_DNSRCH | RES_DEFNAMES);
        struct addrinfo *list = NULL;
        const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
        if (getaddrinfo(lookup->name, NULL, &hints, &list) == 0) {
            take_turns(list, &lookup->found);
            freeaddrinfo(list);
        }
    }
    (void)uv_async_send(&lookup->finished);
    return NULL;
}

static int start_thread(struct lookup *lookup)
{
    pthread_attr_t attributes;
    sigset_t all;
    (void)sigfillset(&all);
    (void)pthread_attr_init(&attributes);
    (void)pthread_attr_setstacksize(&attributes, STACK_BYTES);
    (void)pthread_attr_setsigmask_np(&attributes, &all);
    int rc = -pthread_create(&lookup->thread, &attributes, resolve, lookup);
    (void)pthread_attr_destroy(&attributes);
    return rc;
}

static bool has_room(const struct lookups *lookups, const char *owner)
{
    size_t own = 0;
    list_each (link, &lookups->running)
        own += strcmp(container_of(link, struct lookup, link)->owner, owner) == 0;
    return lookups->running_count < MAX_RUNNING &&
           own < (lookups->running_count < CROWDED ? MAX_FOR_ONE : 1);
}

static void on_finished(uv_async_t *handle);

static void run(struct lookup *lookup)
{
    list_remove(&lookup->link);
    list_append(&lookup->lookups->running, &lookup->link);
    lookup->lookups->running_count++;
    (void)uv_async_init(lookup->request.loop, &lookup->finished, on_finished);
    uv_unref((uv_handle_t *)&lookup->finished);
    lookup->phase = start_thread(lookup) < 0 ? LOOKUP_WITHOUT_THREAD : LOOKUP_RUNNING;
    if (lookup->phase == LOOKUP_WITHOUT_THREAD)
        (void)uv_async_send(&lookup->finished);
}

/* One has ended, which makes room for its owner's next, or if all were taken for anyone's. */
static void run_next(struct lookups *lookups, const char *owner)
{
    bool was_full = lookups->running_count == MAX_RUNNING - 1;
    list_each (link, &lookups->waiting) {
        struct lookup *lookup = container_of(link, struct lookup, link);
        if (!was_full && strcmp(lookup->owner, owner) != 0)
            continue;
        if (has_room(lookups, lookup->owner))
            run(lookup);
        else if (!was_full || lookups->running_count == MAX_RUNNING)
            return;
    }
}

static void on_closed(uv_handle_t *handle)
{
    free(container_of(handle, struct lookup, finished));
}

static void on_finished(uv_async_t *handle)
{
    struct lookup *lookup = container_of(handle, struct lookup, finished);
    if (lookup->phase == LOOKUP_RUNNING)
        (void)pthread_join(lookup->thread, NULL);
    list_remove(&lookup->link);
    lookup->lookups->running_count--;
    run_next(lookup->lookups, lookup->owner);
    if (lookup->request.on_done)
        lookup->request.on_done(lookup->request.context, &lookup->found);
    uv_close((uv_handle_t *)handle, on_closed);
}

struct lookup *lookup_start(struct lookups *lookups, const struct lookup_request *request)
{
    struct lookup *lookup = memory_alloc(sizeof(*lookup));
    lookup->lookups = lookups;
    lookup->request = *request;
    (void)snprintf(lookup->owner, sizeof(lookup->owner), "%s", request->owner);
    (void)snprintf(lookup->name, sizeof(lookup->name), "%s", request->name);
    list_append(&lookups->waiting, &lookup->link);
    if (has_room(lookups, lookup->owner))
        run(lookup);
    return lookup;
}

void lookup_abandon(struct lookup *lookup)
{
    if (!lookup)
        return;
    lookup->request.on_done = NULL;
    if (lookup->phase == LOOKUP_WAITING) {
        list_remove(&lookup->link);
        free(lookup);
    }
}
