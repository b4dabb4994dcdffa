#include "render_source.h"

#include "failure.h"

#include "hutch/base/memory.h"
#include "hutch/wire/worker.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define ZIP_SIGNATURE "PK\3\4"
#define OLE_SIGNATURE "\xd0\xcf\x11\xe0"

enum { HEAD_BYTES = 1024 };

/* LibreOffice shows what it cannot parse as plain text, so the container is checked first. */
enum container {
    CONTAINER_ANY,
    CONTAINER_ZIP,
    CONTAINER_BMP,
    CONTAINER_OLD, /* OLE, or the RTF, HTML and XML that many programs save under these names. */
    CONTAINER_OWN, /* Known by its signature, so the name alone means that it is damaged. */
};

static const struct format {
    const char *extensions; /* Each between spaces. */
    enum source_kind kind;
    enum container container;
} formats[] = {
    {" docx docm dotx odt ott pptx pptm ppsx potx odp otp odg ", SOURCE_OFFICE, CONTAINER_ZIP},
    {" xlsx xlsm xltx xlsb ods ots ", SOURCE_SPREADSHEET, CONTAINER_ZIP},
    {" doc dot rtf ppt pps fodt fodp ", SOURCE_OFFICE, CONTAINER_OLD},
    {" xls fods ", SOURCE_SPREADSHEET, CONTAINER_OLD},
    {" html htm xhtml svg ", SOURCE_WEB, CONTAINER_ANY},
    {" pdf ", SOURCE_PDF, CONTAINER_ANY},
    {" bmp ", SOURCE_OFFICE, CONTAINER_BMP},
    {" png jpg jpeg gif tif tiff webp ", SOURCE_OFFICE, CONTAINER_OWN},
};

#define BYTES(text) text, sizeof(text) - 1

static const struct signature {
    const char *bytes;
    size_t size;
    size_t offset;
    enum source_kind kind;
    const char *extension;
} signatures[] = {
    {BYTES(WORKER_PNG_SIGNATURE), 0, SOURCE_PNG, "png"},
    {BYTES("\xff\xd8\xff"), 0, SOURCE_JPEG, "jpg"},
    {BYTES("%PDF-"), 0, SOURCE_PDF, "pdf"},
    {BYTES("GIF8"), 0, SOURCE_OFFICE, "gif"},
    {BYTES("WEBPVP8"), 8, SOURCE_OFFICE, "webp"},
    {BYTES("II*\0"), 0, SOURCE_OFFICE, "tif"},
    {BYTES("MM\0*"), 0, SOURCE_OFFICE, "tif"},
};

int source_refuse_damaged(const struct source *source, const char *detail, struct error *err)
{
    return error_refuse(err, ERROR_INVALID_ARGUMENT, "cannot render %s: it is damaged (%s)",
                        source->path, detail);
}

int source_refuse_locked(const struct source *source, struct error *err)
{
    return error_hint(err,
                      error_refuse(err, ERROR_INVALID_ARGUMENT,
                                   "cannot render %s: it is protected by a password", source->path),
                      "Render a copy that has none.");
}

static bool begins(const char *head, const char *signature)
{
    return strncmp(head, signature, strlen(signature)) == 0;
}

static const struct format *format_of(const char *extension)
{
    auto_free char *word = memory_format(" %s ", extension);
    for (size_t i = 0; i < COUNT_OF(formats) && !strchr(extension, ' '); i++)
        if (strcasestr(formats[i].extensions, word))
            return &formats[i];
    return NULL;
}

static bool fits(enum container container, const char *head)
{
    if (container == CONTAINER_OLD)
        return begins(head, OLE_SIGNATURE) || begins(head, ZIP_SIGNATURE) ||
               begins(head, "{\\rtf") || head[strspn(head, "\xef\xbb\xbf \t\r\n")] == '<';
    if (container == CONTAINER_BMP)
        return begins(head, "BM");
    return container == CONTAINER_ZIP ? begins(head, ZIP_SIGNATURE) : container == CONTAINER_ANY;
}

static int identify_by_name(struct source *source, const char *head, struct error *err)
{
    const char *dot = strrchr(strrchr(source->path, '/'), '.');
    const struct format *format = dot ? format_of(dot + 1) : NULL;
    if (!format)
        return error_hint(err,
                          error_refuse(err, ERROR_INVALID_ARGUMENT,
                                       "cannot render %s: its type is not known", source->path),
                          "It must be a PDF or an image, or be named like a docx, xlsx, pptx, odt, "
                          "ods, odp, doc, xls, ppt, rtf, html or svg file.");
    /* An encrypted docx, xlsx or pptx is the zip inside an OLE file. */
    if (format->container == CONTAINER_ZIP && begins(head, OLE_SIGNATURE))
        return source_refuse_locked(source, err);
    if (!fits(format->container, head))
        return source_refuse_damaged(source, "its content is not what its name says", err);
    source->kind = format->kind;
    source->extension = dot + 1;
    return 0;
}

int source_identify(struct source *source, struct error *err)
{
    char head[HEAD_BYTES + 1] = {0};
    ssize_t size = pread(source->fd, head, HEAD_BYTES, 0);
    if (size < 0)
        return failure_describe(err, -errno, "read", source->path);
    if (size == 0)
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "cannot render %s: it is empty",
                            source->path);
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        const struct signature *signature = &signatures[i];
        if (memcmp(head + signature->offset, signature->bytes, signature->size) == 0) {
            source->kind = signature->kind;
            source->extension = signature->extension;
            return 0;
        }
    }
    return identify_by_name(source, head, err);
}
