#include "rewrite.h"

struct rewrite rewrite_begin(const struct document *from)
{
    return (struct rewrite){.from = from, .to = {from->charset, from->marked}};
}

void rewrite_free(struct rewrite *rewrite)
{
    document_free(&rewrite->to);
}

void rewrite_keep(struct rewrite *rewrite, size_t until)
{
    const struct document *from = rewrite->from;
    size_t line = rewrite->line;
    buffer_append(&rewrite->to.text, buffer_text(&from->text) + rewrite->at, until - rewrite->at);
    rewrite_drop(rewrite, until);
    buffer_append(&rewrite->to.ends, buffer_text(&from->ends) + line, rewrite->line - line);
}

void rewrite_drop(struct rewrite *rewrite, size_t until)
{
    const char *text = buffer_text(&rewrite->from->text);
    rewrite->line += document_count_ends(text + rewrite->at, until - rewrite->at);
    rewrite->at = until;
}

void rewrite_add(struct rewrite *rewrite, const char *text, size_t size)
{
    buffer_append(&rewrite->to.text, text, size);
}

void rewrite_end_line(struct rewrite *rewrite, bool crlf)
{
    buffer_append_text(&rewrite->to.text, "\n");
    buffer_append(&rewrite->to.ends, &(char){(char)crlf}, 1);
}
