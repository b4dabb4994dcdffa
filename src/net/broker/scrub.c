#include "scrub.h"

#include "hutch/base/number.h"
#include "hutch/base/percent.h"

#include <ctype.h>
#include <string.h>

static bool is_usual(char byte)
{
    return isalnum((unsigned char)byte) || (byte && strchr("+-./=_~%\\", byte));
}

static void keep_if_new(struct scrub *scrub)
{
    struct buffer *form = &scrub->forms[scrub->count];
    for (size_t i = 0; i < scrub->count; i++) {
        if (strcmp(scrub->forms[i].data, form->data) == 0) {
            buffer_free(form);
            return;
        }
    }
    scrub->count++;
}

/* Writers of JSON differ on whether a slash is escaped. */
static void add_escaped(struct scrub *scrub, const char *secret, const char *special)
{
    for (const char *at = secret; *at; at++)
        buffer_printf(&scrub->forms[scrub->count], "%s%c", strchr(special, *at) ? "\\" : "", *at);
    keep_if_new(scrub);
}

void scrub_add(struct scrub *scrub, const char *secret)
{
    for (const char *at = secret; *at; at++)
        scrub->has_odd_bytes |= !is_usual(*at);
    add_escaped(scrub, secret, "");
    add_escaped(scrub, secret, "\"\\");
    add_escaped(scrub, secret, "\"\\/");
    percent_encode(&scrub->forms[scrub->count], secret);
    keep_if_new(scrub);
}

void scrub_free(struct scrub *scrub)
{
    for (size_t i = 0; i < scrub->count; i++) {
        explicit_bzero(scrub->forms[i].data, scrub->forms[i].size);
        buffer_free(&scrub->forms[i]);
    }
    scrub->count = 0;
}

void scrub_blank(const struct scrub *scrub, char *data, size_t size)
{
    for (const struct buffer *form = scrub->forms; size && form < scrub->forms + scrub->count;
         form++)
        for (char *at = data; (at = memmem(at, size - (size_t)(at - data), form->data, form->size));
             at += form->size)
            memset(at, '*', form->size);
}

static bool may_be_secret(const struct scrub *scrub, char byte)
{
    return scrub->has_odd_bytes ? !iscntrl((unsigned char)byte) : is_usual(byte);
}

size_t scrub_doubtful_tail(const struct scrub *scrub, const char *data, size_t size)
{
    size_t most = 0;
    for (size_t i = 0; i < scrub->count; i++)
        most = number_max(most, number_min(scrub->forms[i].size - 1, size));
    size_t held = 0;
    while (held < most && may_be_secret(scrub, data[size - held - 1]))
        held++;
    return held;
}
