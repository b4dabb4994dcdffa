/* What listens in a session, read from the kernel's tables on the host's side. So it is true
 * whatever the session says, and works when the session can start nothing. */
#include "hutch/core/ports.h"

#include "../processes/query.h"
#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/core/work.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

/* The kernel announces no listen(), so a wait looks again and again, less often as it goes on. */
enum { FIRST_PAUSE_MS = 5, LONGEST_PAUSE_MS = 100 };
enum { MAX_SOCKETS = 65536, MAX_ADDRESSES = 16, WORD_DIGITS = 8 };

const struct field port_list_fields[] = {
    {"port", FIELD_INTEGER, .min = 1, .max = PORT_MAX},
    {"wait_ms", FIELD_INTEGER, .min = 0, .max = PROCESS_MAX_WAIT_MS},
    {"limit", FIELD_INTEGER, .min = 1, .max = LIST_MAX_ITEMS},
    {"cursor", FIELD_STRING, .max = 16},
    {"resume", FIELD_BOOLEAN},
    {0},
};

struct listener {
    unsigned port;
    char address[INET6_ADDRSTRLEN];
};

struct survey {
    struct process_query *query;
    uint64_t after_port;
    uint64_t only_port; /* 0 for all. */
    size_t limit;
    bool has_gate;
    uint64_t deadline_ms;
    uint64_t pause_ms;
    uv_timer_t timer;
    json_t *reply;
};

/* A line is "N: ADDRESS:PORT ADDRESS:PORT STATE ...", in hexadecimal, and an address is words in
 * the host's byte order. False unless the socket listens. */
static bool parse_line(const char *line, int family, struct listener *listener)
{
    char digits[4 * WORD_DIGITS + 1] = {0};
    char port[5];
    char state[3];
    if (sscanf(line, "%*s %32[0-9A-F]:%4s %*s %2s", digits, port, state) != 3 ||
        strtoul(state, NULL, 16) != TCP_LISTEN)
        return false;
    uint32_t words[4];
    for (size_t i = COUNT_OF(words); i-- > 0;) {
        words[i] = (uint32_t)strtoul(digits + i * WORD_DIGITS, NULL, 16);
        digits[i * WORD_DIGITS] = '\0';
    }
    listener->port = (unsigned)strtoul(port, NULL, 16);
    return inet_ntop(family, words, listener->address, sizeof(listener->address));
}

/* To print even an empty table, the kernel walks the whole host's, which takes milliseconds. */
static bool has_sockets(uint64_t pid, const char *version)
{
    char counts[KIB];
    auto_free char *path = memory_format("/proc/%" PRIu64 "/net/sockstat%s", pid, version);
    auto_free char *none = memory_format("TCP%s: inuse 0", version);
    return fd_read_text(AT_FDCWD, path, counts, sizeof(counts)) >= 0 && !strstr(counts, none);
}

/* After a heading the listeners come first, so the connections, which may be many, stay unread. */
static void read_table(const struct survey *survey, uint64_t pid, int family, struct buffer *found)
{
    const char *version = family == AF_INET6 ? "6" : "";
    auto_free char *path = memory_format("/proc/%" PRIu64 "/net/tcp%s", pid, version);
    FILE *table = has_sockets(pid, version) ? fopen(path, "re") : NULL;
    if (!table)
        return;
    char line[512];
    for (int row = 0; row <= MAX_SOCKETS && fgets(line, sizeof(line), table); row++) {
        struct listener listener = {0};
        if (row > 0 && !parse_line(line, family, &listener))
            break;
        bool is_door = survey->has_gate && gate_is_door_port(listener.port);
        if (!is_door && listener.port > survey->after_port &&
            (!survey->only_port || listener.port == survey->only_port))
            buffer_append(found, &listener, sizeof(listener));
    }
    (void)fclose(table);
}

static int compare_listeners(const void *a, const void *b)
{
    const struct listener *first = a;
    const struct listener *second = b;
    return first->port == second->port ? strcmp(first->address, second->address)
                                       : (int)first->port - (int)second->port;
}

static json_t *describe(const struct listener *sorted, size_t count, size_t limit)
{
    json_t *ports = json_array();
    json_t *cursor = json_null();
    json_t *addresses = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!i || sorted[i].port != sorted[i - 1].port) {
            if (i && json_array_size(ports) == limit) {
                cursor = json_sprintf("%u", sorted[i - 1].port);
                break;
            }
            addresses = json_array();
            (void)json_array_append_new(
                ports, json_pack("{si so}", "port", (int)sorted[i].port, "addresses", addresses));
        }
        if ((!i || compare_listeners(&sorted[i], &sorted[i - 1]) != 0) &&
            json_array_size(addresses) < MAX_ADDRESSES)
            (void)json_array_append_new(addresses, json_string(sorted[i].address));
    }
    return json_pack("{so so}", "ports", ports, "next_cursor", cursor);
}

static void look(void *context)
{
    struct survey *survey = context;
    const struct session *session = survey->query->session;
    auto_buffer struct buffer found = {0};
    auto_close int fd = layout_open_cgroup(&session->core->cgroups, HIERARCHY_UNIFIED, session->id);
    uint64_t init_pid = 0;
    if (fd >= 0 && fd_read_number(fd, "init/cgroup.procs", NULL, &init_pid) == 0) {
        read_table(survey, init_pid, AF_INET, &found);
        read_table(survey, init_pid, AF_INET6, &found);
    }
    size_t count = found.size / sizeof(struct listener);
    if (count)
        qsort(found.data, count, sizeof(struct listener), compare_listeners);
    json_decref(survey->reply);
    survey->reply = describe((const struct listener *)found.data, count, survey->limit);
}

static void on_closed(uv_handle_t *timer)
{
    struct survey *survey = timer->data;
    json_decref(survey->reply);
    free(survey);
}

static void on_time_to_look(uv_timer_t *timer);

static void on_looked(void *context)
{
    struct survey *survey = context;
    struct process_query *query = survey->query;
    uint64_t now_ms = uv_now(survey->timer.loop);
    struct error err;
    bool lost = !query->session->guest.link && lifecycle_explain_loss(query->session, &err) < 0;
    if (lost || query->cancelled || now_ms >= survey->deadline_ms ||
        json_array_size(json_object_get(survey->reply, "ports"))) {
        query_finish(query, lost ? NULL : take_ptr(&survey->reply), lost ? &err : NULL);
        uv_close((uv_handle_t *)&survey->timer, on_closed);
        return;
    }
    (void)uv_timer_start(&survey->timer, on_time_to_look,
                         number_min(survey->pause_ms, survey->deadline_ms - now_ms), 0);
    survey->pause_ms = number_min(survey->pause_ms + FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
}

static void on_time_to_look(uv_timer_t *timer)
{
    struct survey *survey = timer->data;
    survey->has_gate = survey->query->session->gate != NULL;
    work_start(timer->loop, look, on_looked, survey);
}

static void begin(struct process_query *query)
{
    uv_loop_t *loop = session_loop(query->session);
    uint64_t after_port = 0;
    const char *cursor = fields_string(query->fields, "cursor", "");
    if (*cursor && number_parse(cursor, &after_port) < 0) {
        struct error err;
        (void)error_refuse(&err, ERROR_INVALID_ARGUMENT,
                           "\"cursor\" must be the next_cursor of an earlier page");
        query_finish(query, NULL, &err);
        return;
    }
    struct survey *survey = memory_alloc(sizeof(*survey));
    *survey = (struct survey){
        .query = query,
        .after_port = after_port,
        .only_port = (uint64_t)fields_integer(query->fields, "port", 0),
        .limit = (size_t)fields_integer(query->fields, "limit", LIST_MAX_ITEMS),
        .deadline_ms = uv_now(loop) + query_wait_ms(query),
        .pause_ms = FIRST_PAUSE_MS,
    };
    (void)uv_timer_init(loop, &survey->timer);
    survey->timer.data = survey;
    on_time_to_look(&survey->timer);
}

struct process_query *port_list(struct session *session, json_t *query,
                                struct json_callback callback)
{
    return query_start(session, NULL, query, begin, callback);
}
