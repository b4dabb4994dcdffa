#include "hutch/net/media_type.h"

#include "hutch/base/memory.h"

#include <string.h>

#define UTF8 "; charset=utf-8"
#define OFFICE "application/vnd.openxmlformats-officedocument."

/* Each extension stands between dots. */
static const struct {
    const char *extensions;
    const char *type;
} types[] = {
    {".html.htm.", "text/html" UTF8},
    {".css.", "text/css" UTF8},
    {".js.mjs.cjs.", "text/javascript" UTF8},
    {".txt.log.md.rst.yaml.yml.toml.ini.diff.patch.py.sh.c.h.cpp.rs.go.java.rb.sql.ts.tsx.jsx.",
     "text/plain" UTF8},
    {".csv.", "text/csv" UTF8},
    {".vtt.", "text/vtt" UTF8},
    {".json.map.ipynb.", "application/json"},
    {".webmanifest.", "application/manifest+json"},
    {".xml.", "application/xml"},
    {".wasm.", "application/wasm"},
    {".pdf.", "application/pdf"},
    {".zip.", "application/zip"},
    {".gz.tgz.", "application/gzip"},
    {".tar.", "application/x-tar"},
    {".docx.", OFFICE "wordprocessingml.document"},
    {".xlsx.", OFFICE "spreadsheetml.sheet"},
    {".pptx.", OFFICE "presentationml.presentation"},
    {".svg.", "image/svg+xml"},
    {".png.", "image/png"},
    {".jpg.jpeg.", "image/jpeg"},
    {".gif.", "image/gif"},
    {".webp.", "image/webp"},
    {".avif.", "image/avif"},
    {".ico.", "image/vnd.microsoft.icon"},
    {".woff.", "font/woff"},
    {".woff2.", "font/woff2"},
    {".ttf.", "font/ttf"},
    {".otf.", "font/otf"},
    {".mp3.", "audio/mpeg"},
    {".wav.", "audio/wav"},
    {".ogg.", "audio/ogg"},
    {".mp4.", "video/mp4"},
    {".webm.", "video/webm"},
};

const char *media_type_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    auto_free char *wanted = memory_format("%s.", dot ? dot : ".");
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcasestr(types[i].extensions, wanted))
            return types[i].type;
    return "application/octet-stream";
}
