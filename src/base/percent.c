#include "hutch/base/percent.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void percent_encode(struct buffer *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (isalnum(*at) || strchr("-._~", *at))
            buffer_append(out, at, 1);
        else
            buffer_printf(out, "%%%02X", *at);
    }
}

bool percent_decode(char *text)
{
    char *out = text;
    for (const char *at = text; *at; at++) {
        char byte = *at;
        if (byte == '+') {
            byte = ' ';
        } else if (byte == '%') {
            if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
                return false;
            byte = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        if (!byte)
            return false;
        *out++ = byte;
    }
    *out = '\0';
    return true;
}
