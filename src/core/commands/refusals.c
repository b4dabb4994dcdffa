#include "refusals.h"

#include "../network/gate.h"
#include "hutch/base/buffer.h"
#include "hutch/data/text.h"

#include <string.h>

/* The session chose the destination, and a long one could spell out a sentence. */
enum { SHOWN_BYTES = 80 };

static void append_denial(struct buffer *text, const struct gate_denial *denial)
{
    size_t length = strlen(denial->destination);
    size_t skipped = length > SHOWN_BYTES ? length - SHOWN_BYTES : 0;
    buffer_printf(text, "%s%s (%s)", skipped ? "..." : "", denial->destination + skipped,
                  denial->reason);
}

json_t *refusals_explain(const struct session *session, uint64_t since_ms)
{
    auto_buffer struct buffer text = {0};
    const struct gate_denial *denial = NULL;
    for (size_t i = 0;
         (denial = gate_recall_denial(session, i)) && (uint64_t)denial->at_ms >= since_ms; i++) {
        buffer_append_text(&text, i ? " and " : "The session could not reach ");
        append_denial(&text, denial);
    }
    if (!text.size)
        return NULL;
    buffer_append_text(
        &text,
        ", so use another destination or, if a rule is missing, ask for one in network.allow.");
    return text_string(text.data);
}
