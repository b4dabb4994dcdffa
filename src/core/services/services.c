#include "services.h"

#include "../commands/request.h"
#include "../sessions/lifecycle.h"
#include "definition.h"
#include "hutch/base/log.h"
#include "hutch/base/memory.h"
#include "hutch/base/utf8.h"
#include "hutch/core/work.h"

#include <ctype.h>

struct services_start {
    struct session *session;
    bool is_awaited;
    void (*on_done)(void *context, const struct error *err); /* NULL once it is abandoned. */
    void *context;
    json_t *services;
    json_t *template_env;
    struct program program;
    struct wire_fds fds;
    int rc;
    struct error err;
};

static void finish(struct services_start *start, const struct error *err)
{
    if (start->on_done)
        start->on_done(start->context, err);
    if (start->is_awaited)
        lifecycle_unuse(start->session);
    else
        session_release(start->session);
    json_decref(start->services);
    json_decref(start->template_env);
    program_release(&start->program);
    wire_fds_close(&start->fds);
    free(start);
}

static void append_output(struct buffer *text, const char *data, size_t size)
{
    while (size && isspace((unsigned char)data[size - 1]))
        size--;
    buffer_append_text(text, size ? ". Its output ends:\n" : ". It wrote nothing.");
    for (size_t i = utf8_orphaned_head(data, size); i < size; i++)
        buffer_append(text, data[i] ? &data[i] : " ", 1);
}

static void explain(struct session *session, const char *name, struct wire_reader *answer,
                    struct error *err)
{
    const char *failure = wire_get_string(answer);
    size_t size = 0;
    const char *output = wire_get_bytes(answer, &size);
    auto_buffer struct buffer text = {0};
    buffer_printf(&text, "the service \"%s\" %s", name, failure);
    log_warning("session %s: %s", session->id, text.data);
    append_output(&text, output, size);
    (void)error_hint(err, error_refuse(err, ERROR_CONFLICT, "%s", text.data),
                     "Mend it in the template \"%s\". A service must stay in the foreground.",
                     session->spec.template);
}

static void on_answer(void *context, struct wire_reader *answer, const struct error *err)
{
    struct services_start *start = context;
    const char *name = err ? "" : wire_get_string(answer);
    if (*name)
        explain(start->session, name, answer, &start->err);
    finish(start, *name ? &start->err : err);
}

static void pack(void *context)
{
    struct services_start *start = context;
    auto_buffer struct buffer all = {0};
    wire_put_u32(&all, (uint32_t)json_array_size(start->services));
    for (size_t i = 0; i < json_array_size(start->services); i++)
        definition_put(&all, json_array_get(start->services, i), start->program,
                       start->template_env);
    start->rc = request_add_file(&start->fds, "services", &all, &start->err);
}

static void on_packed(void *context)
{
    struct services_start *start = context;
    struct guest *guest = &start->session->guest;
    if (start->rc < 0)
        log_error("session %s: %s", start->session->id, start->err.message);
    else if (!guest->link || (start->is_awaited && !start->on_done))
        start->rc = lifecycle_explain_loss(start->session, &start->err);
    if (start->rc < 0) {
        finish(start, &start->err);
        return;
    }
    struct buffer message = {0};
    wire_begin(&message, INIT_START_SERVICES, 0);
    if (start->is_awaited) {
        (void)guest_ask(guest, &message, &start->fds, on_answer, start);
        return;
    }
    link_send(guest->link, &message, &start->fds);
    finish(start, NULL);
}

struct services_start *services_start(struct session *session,
                                      void (*on_done)(void *context, const struct error *err),
                                      void *context)
{
    struct services_start *start = memory_alloc(sizeof(*start));
    start->session = session_hold(session);
    start->is_awaited = on_done != NULL;
    start->on_done = on_done;
    start->context = context;
    start->services = json_incref(session->spec.services);
    start->template_env = json_incref(session->spec.service_env);
    start->program = program_hold(session);
    /* Not by lifecycle_use(), which would queue behind the wish that waits for this. */
    session->users += start->is_awaited;
    work_start(session->core->loop, pack, on_packed, start);
    return start;
}

void services_abandon(struct services_start *start)
{
    start->on_done = NULL;
}

void services_ensure(struct session *session)
{
    if (json_array_size(session->spec.services))
        (void)services_start(session, NULL, NULL);
}
