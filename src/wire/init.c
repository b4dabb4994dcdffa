#include "hutch/wire/init.h"

#include "hutch/base/id.h"

#include <signal.h>
#include <string.h>

static uint32_t get_below(struct wire_reader *reader, uint32_t limit)
{
    uint32_t value = wire_get_u32(reader);
    if (value < limit)
        return value;
    reader->failed = true;
    return 0;
}

/* Sizes and times that are shown as JSON integers, which are signed. */
static uint64_t get_amount(struct wire_reader *reader)
{
    uint64_t value = wire_get_u64(reader);
    if (value <= INT64_MAX)
        return value;
    reader->failed = true;
    return 0;
}

void init_put_size(struct buffer *message, struct terminal_size size)
{
    wire_put_u32(message, size.rows);
    wire_put_u32(message, size.cols);
}

struct terminal_size init_get_size(struct wire_reader *reader)
{
    struct terminal_size size = {.rows = get_below(reader, TERMINAL_MAX_ROWS + 1)};
    size.cols = get_below(reader, TERMINAL_MAX_COLS + 1);
    if (size.rows && !size.cols)
        reader->failed = true;
    return size;
}

void init_put_spawn(struct buffer *message, const struct spawn_request *request)
{
    wire_put_string(message, request->id);
    wire_put_u32(message, request->flags);
    wire_put_u64(message, request->timeout_ms);
    wire_put_u64(message, request->cpu_limit_ms);
    wire_put_u32(message, request->head_bytes);
    wire_put_u32(message, request->tail_bytes);
    wire_put_bytes(message, request->program, request->program_size);
    init_put_size(message, request->terminal);
    wire_put_string(message, request->label);
}

struct spawn_request init_get_spawn(struct wire_reader *reader)
{
    struct spawn_request request = {.id = wire_get_string(reader)};
    request.flags = wire_get_u32(reader);
    request.timeout_ms = wire_get_u64(reader);
    request.cpu_limit_ms = wire_get_u64(reader);
    request.head_bytes = get_below(reader, INIT_MAX_LOG_BYTES);
    request.tail_bytes = get_below(reader, INIT_MAX_LOG_BYTES);
    request.program = wire_get_bytes(reader, &request.program_size);
    request.terminal = init_get_size(reader);
    request.label = wire_get_string(reader);
    if (!id_matches(request.id, PROCESS_ID_PREFIX))
        reader->failed = true;
    return request;
}

void init_put_task(struct buffer *message, const struct task_label *label)
{
    wire_put_string(message, label->tag);
    wire_put_string(message, label->note);
}

struct task_label init_get_task(struct wire_reader *reader)
{
    struct task_label label = {.tag = wire_get_string(reader)};
    label.note = wire_get_string(reader);
    if (strlen(label.tag) > INIT_MAX_TAG_BYTES || strlen(label.note) > INIT_MAX_NOTE_BYTES)
        reader->failed = true;
    return label;
}

void init_put_search(struct buffer *message, const struct task_search *search)
{
    wire_put_u32(message, search->key);
    wire_put_u32(message, search->pid);
    wire_put_string(message, search->tag);
}

struct task_search init_get_search(struct wire_reader *reader)
{
    struct task_search search = {.key = get_below(reader, TASK_KEY_COUNT)};
    search.pid = wire_get_u32(reader);
    search.tag = wire_get_string(reader);
    return search;
}

void init_put_read(struct buffer *message, const struct read_request *request)
{
    wire_put_string(message, request->id);
    wire_put_u32(message, request->channel);
    wire_put_u64(message, request->offset);
    wire_put_u32(message, request->max_bytes);
    wire_put_u64(message, request->wait_ms);
    wire_put_u32(message, request->follower);
}

struct read_request init_get_read(struct wire_reader *reader)
{
    struct read_request request = {.id = wire_get_string(reader)};
    request.channel = get_below(reader, CELL_CHANNEL_COUNT);
    request.offset = wire_get_u64(reader);
    request.max_bytes = get_below(reader, WIRE_MAX_DATA_BYTES + 1);
    request.wait_ms = wire_get_u64(reader);
    request.follower = wire_get_u32(reader);
    return request;
}

static void put_output(struct buffer *message, const struct process_report *report, int channel)
{
    wire_put_u64(message, report->output[channel].total_bytes);
    wire_put_bytes(message, report->output[channel].data, report->output[channel].size);
}

static void get_output(struct wire_reader *reader, struct process_report *report, int channel)
{
    report->output[channel].total_bytes = get_amount(reader);
    report->output[channel].data = wire_get_bytes(reader, &report->output[channel].size);
    if (report->output[channel].size > report->output[channel].total_bytes)
        reader->failed = true;
}

void init_put_report(struct buffer *message, const struct process_report *report)
{
    wire_put_u32(message, report->status);
    wire_put_u32(message, report->pid);
    wire_put_u32(message, report->exit_code);
    wire_put_u32(message, report->signal);
    wire_put_u32(message, report->signs);
    wire_put_u64(message, report->started_at_ms);
    wire_put_u64(message, report->duration_us);
    wire_put_u64(message, report->cpu_us);
    wire_put_u64(message, report->max_rss_bytes);
    wire_put_u64(message, report->disk_used_bytes);
    for (int channel = 0; channel < CHANNEL_COUNT; channel++)
        put_output(message, report, channel);
    init_put_size(message, report->terminal);
    wire_put_string(message, report->label);
}

struct process_report init_get_report(struct wire_reader *reader)
{
    struct process_report report = {.status = get_below(reader, PROCESS_STATUS_COUNT)};
    report.pid = wire_get_u32(reader);
    report.exit_code = get_below(reader, 256);
    report.signal = get_below(reader, NSIG);
    report.signs = wire_get_u32(reader);
    report.started_at_ms = get_amount(reader);
    report.duration_us = get_amount(reader);
    report.cpu_us = get_amount(reader);
    report.max_rss_bytes = get_amount(reader);
    report.disk_used_bytes = get_amount(reader);
    for (int channel = 0; channel < CHANNEL_COUNT; channel++)
        get_output(reader, &report, channel);
    report.terminal = init_get_size(reader);
    report.label = wire_get_string(reader);
    return report;
}

void init_put_cell(struct buffer *message, const struct cell_request *request)
{
    wire_put_string(message, request->context);
    wire_put_string(message, request->language);
    wire_put_string(message, request->user);
}

static const char *get_name(struct wire_reader *reader)
{
    const char *name = wire_get_string(reader);
    if (strlen(name) >= CONTEXT_NAME_SIZE)
        reader->failed = true;
    return name;
}

struct cell_request init_get_cell(struct wire_reader *reader)
{
    struct cell_request request = {.context = get_name(reader)};
    request.language = get_name(reader);
    request.user = get_name(reader);
    return request;
}

void init_put_cell_report(struct buffer *message, const struct process_report *report)
{
    put_output(message, report, CHANNEL_RESULTS);
    wire_put_u32(message, report->cell.execution_count);
    wire_put_u32(message, report->cell.state_lost);
    wire_put_u32(message, report->cell.driver_ended);
}

void init_get_cell_report(struct wire_reader *reader, struct process_report *report)
{
    get_output(reader, report, CHANNEL_RESULTS);
    report->cell.execution_count = wire_get_u32(reader);
    report->cell.state_lost = wire_get_u32(reader);
    report->cell.driver_ended = wire_get_u32(reader);
}

void init_put_context(struct buffer *message, const struct context_report *report)
{
    init_put_cell(message, &report->identity);
    wire_put_u32(message, report->state);
    wire_put_u32(message, report->pid);
    wire_put_u32(message, report->execution_count);
    wire_put_u32(message, report->queued);
}

struct context_report init_get_context(struct wire_reader *reader)
{
    struct context_report report = {.identity = init_get_cell(reader)};
    report.state = get_below(reader, CONTEXT_STATE_COUNT);
    report.pid = wire_get_u32(reader);
    report.execution_count = wire_get_u32(reader);
    report.queued = wire_get_u32(reader);
    return report;
}

void init_put_service(struct buffer *message, const struct service_definition *definition)
{
    wire_put_string(message, definition->name);
    wire_put_string(message, definition->process_id);
    wire_put_bytes(message, definition->program.data, definition->program.size);
    wire_put_u32(message, definition->check);
    wire_put_u32(message, definition->port);
    wire_put_string(message, definition->path);
    wire_put_bytes(message, definition->check_program.data, definition->check_program.size);
    wire_put_u32(message, definition->timeout_ms);
    wire_put_u32(message, definition->restart);
    wire_put_u32(message, definition->delay_ms);
    wire_put_u32(message, definition->max_restarts);
}

struct service_definition init_get_service(struct wire_reader *reader)
{
    struct service_definition definition = {.name = get_name(reader)};
    definition.process_id = wire_get_string(reader);
    definition.program.data = wire_get_bytes(reader, &definition.program.size);
    definition.check = get_below(reader, CHECK_KIND_COUNT);
    definition.port = get_below(reader, UINT16_MAX + 1);
    definition.path = wire_get_string(reader);
    definition.check_program.data = wire_get_bytes(reader, &definition.check_program.size);
    definition.timeout_ms = wire_get_u32(reader);
    definition.restart = get_below(reader, RESTART_POLICY_COUNT);
    definition.delay_ms = get_below(reader, SERVICE_MAX_DELAY_MS + 1);
    definition.max_restarts = wire_get_u32(reader);
    return definition;
}

void init_put_service_report(struct buffer *message, const struct service_report *report)
{
    wire_put_string(message, report->name);
    wire_put_string(message, report->process_id);
    wire_put_u32(message, report->state);
    wire_put_u32(message, report->pid);
    wire_put_u32(message, report->restarts);
    wire_put_string(message, report->failure);
}

struct service_report init_get_service_report(struct wire_reader *reader)
{
    struct service_report report = {.name = get_name(reader)};
    report.process_id = wire_get_string(reader);
    report.state = get_below(reader, SERVICE_STATE_COUNT);
    report.pid = wire_get_u32(reader);
    report.restarts = wire_get_u32(reader);
    report.failure = wire_get_string(reader);
    return report;
}

bool init_report_is_whole(const struct process_report *report)
{
    for (int channel = 0; channel < CELL_CHANNEL_COUNT; channel++)
        if (report->output[channel].size != report->output[channel].total_bytes)
            return false;
    return report->status != PROCESS_RUNNING;
}
