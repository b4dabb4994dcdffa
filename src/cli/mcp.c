/* `hutch mcp`: the daemon's /mcp on standard input and output, a message on each line. */
#include "ending.h"
#include "mcp_bridge.h"
#include "verbs.h"

#include "hutch/base/fd.h"
#include "hutch/base/number.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* A line well past what the daemon takes is still read, so that its refusal can carry its id. */
#define MAX_LINE_BYTES (64 * MIB)
/* With this much unwritten, nothing more is read from either side. */
#define MAX_OUTPUT_BYTES (16 * MIB)
#define DEFAULT_EXTERNAL_BYTES (64 * MIB)
#define MAX_EXTERNAL_BYTES (1024 * MIB)

enum { READ_BYTES = 64 * 1024, WAIT_MS = 60000 };
enum { INPUT, OUTPUT, SIGNALS, WATCHED_COUNT };

struct pipes {
    struct bridge bridge;
    int signal_fd;
    struct buffer input;
    size_t searched_bytes; /* Of the input, with no newline in them. */
    size_t written_bytes;  /* Of the bridge's output. */
    bool is_skipping;      /* The rest of a line that is too long. */
    bool has_input_ended;
    bool is_over;
};

static const struct option_group mcp_options = {
    "Its session",
    (const struct option_row[]){
        {"session", 's', OPTION_TEXT, "name", "SESSION",
         "Use this one. A name is made if it is missing"},
        {"template", 't', OPTION_TEXT, "template", "TEMPLATE", "Make it from this template"},
        {"volume", 0, OPTION_TEXT, "volume", "VOLUME",
         "Make it with this volume at /mnt/user-data"},
        {"external-files", 0, OPTION_LIST, "external", "PATH",
         "Put a read-only copy of this file or directory in /external"},
        {"external-max", 0, OPTION_SIZE_BYTES, "external_max", "SIZE",
         "The most that those may hold in all; by default 64m"},
        {"allow-protected", 0, OPTION_FLAG, "allow_protected", NULL,
         "Copy protected paths among them too"},
        {0},
    },
};

static void take_lines(struct pipes *pipes)
{
    struct buffer *input = &pipes->input;
    size_t start = 0;
    while (!pipes->bridge.is_initializing && pipes->searched_bytes < input->size) {
        const char *end =
            memchr(input->data + pipes->searched_bytes, '\n', input->size - pipes->searched_bytes);
        pipes->searched_bytes = end ? (size_t)(end + 1 - input->data) : input->size;
        if (!end)
            break;
        if (!pipes->is_skipping)
            bridge_take_line(&pipes->bridge, input->data + start, pipes->searched_bytes - start);
        pipes->is_skipping = false;
        start = pipes->searched_bytes;
    }
    if (pipes->searched_bytes - start > MAX_LINE_BYTES) {
        if (!pipes->is_skipping)
            bridge_refuse_line(&pipes->bridge);
        pipes->is_skipping = true;
        start = pipes->searched_bytes;
    }
    if (start)
        buffer_consume(input, start);
    pipes->searched_bytes -= start;
}

static void read_input(struct pipes *pipes)
{
    ssize_t got = read(STDIN_FILENO, buffer_reserve(&pipes->input, READ_BYTES), READ_BYTES);
    buffer_commit(&pipes->input, got > 0 ? (size_t)got : 0);
    pipes->has_input_ended = got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
    if (pipes->has_input_ended)
        buffer_append_text(&pipes->input, "\n");
}

/* The descriptor is not ours to make non-blocking, and poll() promises room only for PIPE_BUF. */
static void write_output(struct pipes *pipes)
{
    struct buffer *output = &pipes->bridge.output;
    while (pipes->written_bytes < output->size && !pipes->is_over &&
           poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, 0) > 0) {
        ssize_t put = write(STDOUT_FILENO, output->data + pipes->written_bytes,
                            number_min(output->size - pipes->written_bytes, PIPE_BUF));
        pipes->written_bytes += put > 0 ? (size_t)put : 0;
        pipes->is_over = put < 0 && errno != EAGAIN && errno != EINTR;
    }
    if (pipes->written_bytes == output->size) {
        buffer_free(output);
        pipes->written_bytes = 0;
    }
}

/* libcurl does not say that a descriptor of ours has hung up, so poll() is asked afterwards. */
static void await_any(struct pipes *pipes, struct pollfd watched[WATCHED_COUNT], bool is_full)
{
    struct curl_waitfd extra[WATCHED_COUNT];
    unsigned count = 0;
    for (size_t i = 0; i < WATCHED_COUNT; i++)
        if (watched[i].fd >= 0)
            extra[count++] = (struct curl_waitfd){
                watched[i].fd, (short)((watched[i].events & POLLIN ? CURL_WAIT_POLLIN : 0) |
                                       (watched[i].events & POLLOUT ? CURL_WAIT_POLLOUT : 0))};
    if (!is_full)
        (void)curl_multi_poll(pipes->bridge.multi, extra, count, WAIT_MS, NULL);
    (void)poll(watched, WATCHED_COUNT, is_full ? -1 : 0);
}

/* When the input ends, what is under way is still answered, unless nobody is left to read it. */
static void serve(struct pipes *pipes)
{
    struct bridge *bridge = &pipes->bridge;
    while (!pipes->is_over &&
           (!pipes->has_input_ended || bridge->call_count || bridge->output.size)) {
        bool is_full = bridge->output.size > MAX_OUTPUT_BYTES;
        bool wants_input = !pipes->has_input_ended && !bridge->is_initializing && !is_full;
        struct pollfd watched[] = {
            [INPUT] = {wants_input ? STDIN_FILENO : -1, POLLIN},
            [OUTPUT] = {STDOUT_FILENO, bridge->output.size ? POLLOUT : 0},
            [SIGNALS] = {pipes->signal_fd, POLLIN},
        };
        await_any(pipes, watched, is_full);
        if (watched[SIGNALS].revents || (watched[OUTPUT].revents & ~POLLOUT))
            return;
        if (watched[INPUT].revents)
            read_input(pipes);
        if (!is_full)
            bridge_advance(bridge);
        take_lines(pipes);
        write_output(pipes);
    }
}

static int read_external_files(struct external *external, const struct arguments *arguments,
                               struct error *err)
{
    const json_t *paths = json_object_get(arguments->values, "external");
    const json_t *given = json_object_get(arguments->values, "external_max");
    uint64_t max_bytes = given ? (uint64_t)json_integer_value(given) : DEFAULT_EXTERNAL_BYTES;
    external->allow_protected = options_flag(arguments, "allow_protected");
    if (!paths && (given || external->allow_protected))
        return usage_refuse(err, "--external-max and --allow-protected need --external-files");
    if (max_bytes > MAX_EXTERNAL_BYTES)
        return usage_refuse(err, "--external-max is at most 1g");
    return paths ? external_read(external, paths, max_bytes, err) : 0;
}

static int catch_signals(struct error *err)
{
    sigset_t signals;
    ending_signals(&signals);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return fd < 0 ? error_set(err, -errno, "catch signals") : fd;
}

static int mcp_main(struct client *client, const struct arguments *arguments, struct error *err)
{
    auto_buffer struct buffer query = {0};
    client_query(&query, "template", options_text(arguments, "template"));
    client_query(&query, "volume", options_text(arguments, "volume"));
    struct pipes pipes = {.bridge.route = {client, query.data, options_text(arguments, "name")}};
    int rc = read_external_files(&pipes.bridge.external, arguments, err);
    if (rc >= 0)
        rc = pipes.signal_fd = catch_signals(err);
    if (rc >= 0) {
        bridge_open(&pipes.bridge);
        serve(&pipes);
        bridge_close(&pipes.bridge);
        fd_close(&pipes.signal_fd);
        rc = pipes.bridge.has_failed && !pipes.bridge.has_worked ? EXIT_HUTCH : 0;
    }
    external_free(&pipes.bridge.external);
    buffer_free(&pipes.input);
    return rc;
}

const struct verb verb_mcp = {
    "mcp",
    "[OPTIONS]",
    "Serve MCP on standard input and output, for a desktop client",
    "It has the tools and resources of the daemon's /mcp. Without --session or --volume it gets a\n"
    "session of its own at the first call, which is stopped when it exits.\n",
    (const struct option_group *const[]){&mcp_options, NULL},
    .run = mcp_main,
};
