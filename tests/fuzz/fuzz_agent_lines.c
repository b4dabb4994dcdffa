/* What a sub-agent prints, read by each shipped adapter. The result does not depend on how it
 * arrives, keeps to its bounds, and can be sent. */
#include "../../src/core/agents/transcript.h"
#include "harness.h"
#include "hutch/base/fd.h"
#include "hutch/core/agent.h"
#include "hutch/data/yaml.h"

#include <fcntl.h>

enum { MAX_TEXT_BYTES = 40 };

static const char *const paths[] = {"config/agents/claude.yaml", "config/agents/codex.yaml",
                                    "config/agents/opencode.yaml"};

static json_t *load_adapter(const char *path)
{
    auto_buffer struct buffer text = {0};
    struct error err;
    json_t *adapter = NULL;
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    CHECK(fd >= 0 && fd_read_all(fd, &text, MIB) >= 0);
    CHECK(yaml_load(path, text.data, text.size, agent_adapter_fields, &adapter, &err) == 0);
    return adapter;
}

static json_t *summarize(const json_t *adapter, const struct buffer *output, enum delivery delivery)
{
    json_auto_t *request = json_pack("{si si ss*}", "max_output_bytes", MAX_TEXT_BYTES, "max_turns",
                                     3, "conversation_id", output->size % 4 ? NULL : "asked");
    struct transcript read = {adapter, request};
    auto_pieces struct pieces in = pieces_of(output->data, output->size, delivery);
    while (pieces_next(&in))
        transcript_add(&read, in.data, in.size);
    transcript_end(&read);
    CHECK(json_string_length(read.text) <= MAX_TEXT_BYTES);
    CHECK(!read.conversation_id || *json_string_value(read.conversation_id) != '-');
    json_t *summary =
        json_pack("[O? O? O? O? O? o iiI]", read.conversation_id, read.text, read.failure,
                  read.last_notice, read.progress, transcript_usage(&read), read.halt,
                  read.out_of_turns, (json_int_t)read.skipped_lines);
    transcript_free(&read);
    return summary;
}

void fuzz(const char *data, size_t size)
{
    static json_t *adapters[COUNT_OF(paths)];
    auto_buffer struct buffer output = {0};
    utf8_repair(&output, data, size);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (!adapters[i])
            adapters[i] = load_adapter(paths[i]);
        json_auto_t *whole = summarize(adapters[i], &output, AT_ONCE);
        check_json(whole);
        if (i != size % COUNT_OF(paths))
            continue;
        json_auto_t *split = summarize(adapters[i], &output, IN_PIECES);
        CHECK(json_equal(whole, split));
    }
}
