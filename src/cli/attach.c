#include "attach.h"

#include "hutch/base/fd.h"
#include "hutch/base/number.h"
#include "output.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>
#include <wslay/wslay.h>

enum { MAX_ROWS = 500, MAX_COLS = 1000, MAX_QUEUED_BYTES = 64 * 1024, READS_IN_A_TURN = 4 };

struct attachment {
    struct client *client;
    wslay_event_context_ptr frames;
    bool interactive;
    bool input_ended;
    bool detached;
    int reads_left; /* Endless output must not keep us from the keyboard. */
    json_t *result;
    int rc;
    struct error *err;
};

static ssize_t settle(wslay_event_context_ptr frames, ssize_t moved)
{
    if (moved > 0)
        return moved;
    wslay_event_set_error(frames,
                          moved == -EAGAIN ? WSLAY_ERR_WOULDBLOCK : WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
}

static ssize_t on_receive(wslay_event_context_ptr frames, uint8_t *space, size_t size, int flags,
                          void *context)
{
    (void)flags;
    struct attachment *attachment = context;
    return settle(frames, attachment->reads_left-- > 0
                              ? client_raw_receive(attachment->client, space, size)
                              : -EAGAIN);
}

static ssize_t on_send(wslay_event_context_ptr frames, const uint8_t *data, size_t size, int flags,
                       void *context)
{
    (void)flags;
    return settle(frames, client_raw_send(((struct attachment *)context)->client, data, size));
}

static int on_mask(wslay_event_context_ptr frames, uint8_t *space, size_t size, void *context)
{
    (void)frames;
    (void)context;
    return getrandom(space, size, 0) == (ssize_t)size ? 0 : -1;
}

static void on_message(wslay_event_context_ptr frames,
                       const struct wslay_event_on_msg_recv_arg *message, void *context)
{
    (void)frames;
    struct attachment *attachment = context;
    if (message->opcode == WSLAY_BINARY_FRAME && attachment->rc == 0)
        attachment->rc = output_write(message->msg, message->msg_length, attachment->err);
    if (message->opcode != WSLAY_TEXT_FRAME)
        return;
    json_auto_t *event =
        json_loadb((const char *)message->msg, message->msg_length, JSON_ALLOW_NUL, NULL);
    const char *type = client_text(event, "type");
    const json_t *data = json_object_get(event, "data");
    if (strcmp(type, "stderr") == 0)
        (void)fd_write_all(STDERR_FILENO, json_string_value(data), json_string_length(data));
    else if (strcmp(type, "dropped") == 0 && !attachment->interactive)
        output_note("%lld bytes of %s are no longer kept",
                    json_integer_value(json_object_get(event, "dropped_bytes")),
                    client_text(event, "channel"));
    else if (strcmp(type, "refused") == 0 && !attachment->interactive && !attachment->input_ended)
        output_note("input was lost: %s", client_text(json_object_get(event, "error"), "message"));
    else if (strcmp(type, "error") == 0)
        attachment->rc = client_failure(json_object_get(event, "error"), attachment->err);
    else if (strcmp(type, "result") == 0 && !attachment->result &&
             json_object_del(event, "type") == 0)
        attachment->result = json_incref(event);
}

static void queue(struct attachment *attachment, uint8_t opcode, const char *data, size_t size)
{
    (void)wslay_event_queue_msg(attachment->frames,
                                &(struct wslay_event_msg){opcode, (const uint8_t *)data, size});
}

/* Takes the fields. */
static void queue_order(struct attachment *attachment, const char *type, json_t *fields)
{
    (void)json_object_set_new(fields, "type", json_string(type));
    auto_free char *text = json_dumps(fields, JSON_COMPACT);
    json_decref(fields);
    queue(attachment, WSLAY_TEXT_FRAME, text, strlen(text));
}

json_t *attach_window_size(void)
{
    struct winsize size;
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) < 0 || !size.ws_row || !size.ws_col)
        return json_object();
    return json_pack("{si si}", "rows", (int)number_min(size.ws_row, MAX_ROWS), "cols",
                     (int)number_min(size.ws_col, MAX_COLS));
}

static void take_input(struct attachment *attachment)
{
    char bytes[16 * KIB];
    ssize_t size = read(STDIN_FILENO, bytes, sizeof(bytes));
    const char *key =
        size > 0 && attachment->interactive ? memchr(bytes, DETACH_KEY, (size_t)size) : NULL;
    /* A terminal of ours that has gone is no reason to end the shell. */
    attachment->detached = key || (size <= 0 && attachment->interactive);
    attachment->input_ended = size <= 0;
    if (size > 0)
        queue(attachment, WSLAY_BINARY_FRAME, bytes, (size_t)(key ? key - bytes : size));
    else if (!attachment->interactive)
        queue_order(attachment, "eof", json_object());
}

static void take_signal(struct attachment *attachment, int signal_fd)
{
    struct signalfd_siginfo signal = {0};
    if (read(signal_fd, &signal, sizeof(signal)) > 0 && signal.ssi_signo == SIGWINCH)
        queue_order(attachment, "resize", attach_window_size());
    else
        attachment->detached = true;
}

static int relay(struct attachment *attachment, int socket_fd, int signal_fd)
{
    wslay_event_context_ptr frames = attachment->frames;
    /* The detach key must be seen even behind a large paste that nothing reads. */
    size_t most_queued = attachment->interactive ? MAX_BODY_BYTES : MAX_QUEUED_BYTES;
    for (;;) {
        bool broken = wslay_event_send(frames) != 0;
        if (attachment->detached)
            return 0;
        attachment->reads_left = READS_IN_A_TURN;
        broken = wslay_event_recv(frames) != 0 || broken || !wslay_event_want_read(frames);
        if (attachment->rc < 0 || attachment->result)
            return attachment->rc;
        if (broken)
            return error_refuse(attachment->err, ERROR_UNAVAILABLE, "lost the daemon");
        bool wants_input =
            !attachment->input_ended && wslay_event_get_queued_msg_length(frames) < most_queued;
        struct pollfd sources[] = {
            {socket_fd, (short)(POLLIN | (wslay_event_want_write(frames) ? POLLOUT : 0))},
            {wants_input ? STDIN_FILENO : -1, POLLIN},
            {signal_fd, POLLIN},
        };
        /* With TLS, bytes may wait inside libcurl where poll() cannot see them. */
        (void)poll(sources, COUNT_OF(sources), attachment->reads_left < 0 ? 0 : -1);
        if (sources[1].revents)
            take_input(attachment);
        if (sources[2].revents)
            take_signal(attachment, signal_fd);
    }
}

/* The signals that would end us come as events, so that the terminal is always put back. */
static int relay_raw(struct attachment *attachment, int socket_fd, const struct termios *modes)
{
    static const int numbers[] = {SIGWINCH, SIGHUP, SIGINT, SIGTERM};
    sigset_t signals;
    (void)sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        (void)sigaddset(&signals, numbers[i]);
    auto_close int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    if (signal_fd < 0 || sigprocmask(SIG_BLOCK, &signals, NULL) < 0)
        return error_set(attachment->err, -errno, "watch for signals");
    struct termios raw = *modes;
    cfmakeraw(&raw);
    (void)tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    queue_order(attachment, "resize", attach_window_size());
    int rc = relay(attachment, socket_fd, signal_fd);
    (void)tcsetattr(STDIN_FILENO, TCSANOW, modes);
    return rc;
}

int attach_run(struct client *client, const char *session, const char *id, json_t **result,
               struct error *err)
{
    static const struct wslay_event_callbacks callbacks = {on_receive, on_send, on_mask,
                                                           .on_msg_recv_callback = on_message};
    auto_free char *path = memory_format("/processes/%s/attach", id);
    int socket_fd = client_open_websocket(client, &(struct request){"GET", session, path}, err);
    if (socket_fd < 0)
        return socket_fd;
    struct termios modes;
    struct attachment attachment = {client, .interactive = tcgetattr(STDIN_FILENO, &modes) == 0,
                                    .err = err};
    if (wslay_event_context_client_init(&attachment.frames, &callbacks, &attachment) != 0)
        return error_set(err, -ENOMEM, "attach");
    wslay_event_config_set_max_recv_msg_length(attachment.frames, MAX_BODY_BYTES);
    int rc = attachment.interactive ? relay_raw(&attachment, socket_fd, &modes)
                                    : relay(&attachment, socket_fd, -1);
    wslay_event_context_free(attachment.frames);
    *result = attachment.result;
    return rc;
}
