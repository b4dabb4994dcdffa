#include "rfb_filter.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"

#include <stdint.h>
#include <string.h>

enum { SECURITY_NONE = 1, CLIENT_CUT_TEXT = 6, QEMU = 255 };

/* After its head, a message has `item_bytes` for each of a count that is in the head. */
static const struct message {
    unsigned char type;
    bool passes;
    size_t head_bytes, count_offset, count_bytes, item_bytes, more_bytes;
} messages[] = {
    {0, true, 1, .more_bytes = 19},       /* SetPixelFormat */
    {2, true, 4, 2, 2, 4},                /* SetEncodings */
    {3, true, 10},                        /* FramebufferUpdateRequest */
    {4, false, 8},                        /* KeyEvent */
    {5, false, 6},                        /* PointerEvent */
    {CLIENT_CUT_TEXT, false, 8, 4, 4, 1}, /* ClientCutText */
    {150, true, 10},                      /* EnableContinuousUpdates */
    {248, true, 9, 8, 1, 1},              /* ClientFence */
    {251, false, 8, 6, 1, 16},            /* SetDesktopSize */
    {QEMU, false, 12},                    /* QEMU's key event */
};

static const struct message *find_message(const struct rfb_filter *filter)
{
    static const struct message greetings[] = {
        [RFB_VERSION] = {0, true, 12}, [RFB_SECURITY] = {0, true, 1}, [RFB_INIT] = {0, true, 1}};
    if (filter->phase != RFB_MESSAGES)
        return &greetings[filter->phase];
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (messages[i].type == filter->head[0])
            return &messages[i];
    return NULL;
}

static size_t measure_rest(const struct message *message, const unsigned char *head)
{
    uint32_t count = 0;
    for (size_t i = 0; i < message->count_bytes; i++)
        count = count << 8 | head[message->count_offset + i];
    /* An extended clipboard's message has its length negated. */
    if (message->type == CLIENT_CUT_TEXT && count > INT32_MAX)
        count = -count;
    return count * message->item_bytes + message->more_bytes;
}

/* Any other version or kind of security has other steps, and the server would then read as
 * messages what we take for something else. */
static bool accept_head(struct rfb_filter *filter)
{
    unsigned char *head = filter->head;
    switch (filter->phase) {
    case RFB_VERSION:
        filter->phase = RFB_SECURITY;
        return memcmp(head, "RFB 003.008\n", 12) == 0 || memcmp(head, "RFB 003.007\n", 12) == 0;
    case RFB_SECURITY:
        filter->phase = RFB_INIT;
        return head[0] == SECURITY_NONE;
    case RFB_INIT:
        filter->phase = RFB_MESSAGES;
        head[0] = 1; /* Shared: otherwise the server may drop the other clients. */
        return true;
    default:
        return head[0] != QEMU || head[1] == 0;
    }
}

bool rfb_filter_feed(struct rfb_filter *filter, const char *data, size_t size, struct buffer *out)
{
    for (const char *end = data + size; data < end;) {
        if (filter->rest_bytes) {
            size_t taken = number_min(filter->rest_bytes, (size_t)(end - data));
            buffer_append(out, data, filter->passes ? taken : 0);
            filter->rest_bytes -= taken;
            data += taken;
            continue;
        }
        filter->head[filter->head_size++] = (unsigned char)*data++;
        const struct message *message = find_message(filter);
        if (!message)
            return false;
        if (filter->head_size < message->head_bytes)
            continue;
        if (!accept_head(filter))
            return false;
        filter->head_size = 0;
        filter->passes = message->passes;
        filter->rest_bytes = measure_rest(message, filter->head);
        buffer_append(out, filter->head, message->passes ? message->head_bytes : 0);
    }
    return true;
}
