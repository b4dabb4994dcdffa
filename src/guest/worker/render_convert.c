#include "render_convert.h"

#include "content.h"
#include "failure.h"
#include "render_sheets.h"

#include "hutch/base/fd.h"
#include "hutch/base/memory.h"
#include "hutch/base/percent.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define OFFICE_SOCKET_PREFIX "OSL_PIPE_"

enum { MAX_SOCKET_LIST_BYTES = 4 * 1024 * 1024 };

static const char *const office_names[] = {"soffice", "libreoffice", NULL};
static const char *const browser_names[] = {"chromium", "chromium-browser", "google-chrome", NULL};

/* As a URL, no name can be taken for an option. */
static char *url_of(const char *path)
{
    struct buffer url = {0};
    auto_free char *copy = memory_strdup(path + 1);
    buffer_append_text(&url, "file://");
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        buffer_append_text(&url, "/");
        percent_encode(&url, part);
    }
    return url.data;
}

/* LibreOffice puts its socket in /tmp whatever TMPDIR says, and one that is killed leaves it. */
static void sweep_office_sockets(void)
{
    auto_closedir DIR *dir = fd_open_dir(AT_FDCWD, "/tmp");
    for (struct dirent *entry; dir && (entry = fd_next_entry(dir));) {
        if (strncmp(entry->d_name, OFFICE_SOCKET_PREFIX, strlen(OFFICE_SOCKET_PREFIX)) != 0)
            continue;
        auto_buffer struct buffer bound = {0};
        auto_close int fd = fd_open(AT_FDCWD, "/proc/net/unix", O_RDONLY, 0);
        if (fd >= 0 && fd_read_all(fd, &bound, MAX_SOCKET_LIST_BYTES) == 0 &&
            !strstr(buffer_text(&bound), entry->d_name))
            (void)unlinkat(dirfd(dir), entry->d_name, 0);
    }
}

/* It is named after the source, in ways that differ between versions. */
static bool take_office_output(void)
{
    auto_closedir DIR *dir = fd_open_dir(AT_FDCWD, "out");
    const struct dirent *entry = dir ? fd_next_entry(dir) : NULL;
    return entry && renameat(dirfd(dir), entry->d_name, AT_FDCWD, RENDER_PDF) == 0;
}

static int refuse_unloaded(const struct source *source, struct error *err)
{
    int rc = error_refuse(
        err, ERROR_INVALID_ARGUMENT,
        "cannot render %s: LibreOffice finds it damaged or protected by a password", source->path);
    return error_hint(
        err, rc,
        "If it is neither, this LibreOffice lacks the part for its type, which the \"office\" "
        "template has.");
}

static int run_converter(struct workshop *workshop, const struct source *source,
                         const char *program, const char *profile, const char *url,
                         struct error *err)
{
    /* Left to itself it takes a fragment for plain text, and puts a blank page before a heading. */
    bool is_html = source->kind == SOURCE_WEB && strcasecmp(source->extension, "svg") != 0;
    const char *reader = is_html ? "--infilter=HTML (StarWriter)" : "--nologo";
    const char *const argv[] = {program, profile,    "--headless", reader, "--convert-to",
                                "pdf",   "--outdir", "out",        url,    NULL};
    return workshop_run(workshop, argv, err);
}

static int run_macro(struct workshop *workshop, const char *program, const char *profile,
                     const char *url, struct error *err)
{
    auto_free char *pdf = memory_format("file://%s/out/" RENDER_PDF, workshop->path);
    auto_free char *call = sheets_macro_call(url, pdf);
    int rc = sheets_install_macro("profile");
    return rc < 0 ? failure_describe(err, rc, "write in", "/tmp")
                  : workshop_run(workshop,
                                 (const char *const[]){program, profile, "--headless", call, NULL},
                                 err);
}

/* With a profile of its own it neither hands the file to a LibreOffice that already runs, nor
 * writes in the home. */
static int run_office(struct workshop *workshop, const struct source *source, const char *path,
                      struct error *err)
{
    const char *program = workshop_find(office_names);
    if (!program)
        return workshop_refuse_missing("soffice (LibreOffice)", source->path, err);
    auto_free char *profile =
        memory_format("-env:UserInstallation=file://%s/profile", workshop->path);
    auto_free char *url = url_of(path);
    int rc = source->kind == SOURCE_SPREADSHEET
                 ? run_macro(workshop, program, profile, url, err)
                 : run_converter(workshop, source, program, profile, url, err);
    if (rc != 0)
        sweep_office_sockets();
    if (rc > 0)
        return error_refuse(err, ERROR_CONFLICT, "cannot render %s: %s exited with code %d (%s)",
                            source->path, program, rc, workshop_last_words(workshop));
    return rc < 0 || take_office_output() ? rc : refuse_unloaded(source, err);
}

/* LibreOffice gets a copy, so that no lock file is made or found beside the original. */
static int convert_office(struct workshop *workshop, const struct source *source, struct error *err)
{
    auto_free char *copy = memory_format("%s/source.%s", workshop->path, source->extension);
    auto_close int fd = fd_open(AT_FDCWD, copy, O_WRONLY | O_CREAT | O_EXCL, 0600);
    int rc = fd < 0 ? fd : content_copy(source->fd, &source->status, fd);
    return rc < 0 ? failure_describe(err, rc, "write in", "/tmp")
                  : run_office(workshop, source, copy, err);
}

/* A page is opened where it is, since its styles and pictures are beside it. */
static int convert_web(struct workshop *workshop, const struct source *source, struct error *err)
{
    const char *program = workshop_find(browser_names);
    if (!program)
        return run_office(workshop, source, source->path, err);
    auto_free char *profile = memory_format("--user-data-dir=%s/profile", workshop->path);
    auto_free char *output = memory_format("--print-to-pdf=%s/" RENDER_PDF, workshop->path);
    auto_free char *url = url_of(source->path);
    const char *const argv[] = {program,
                                "--headless",
                                "--no-sandbox", /* It needs namespaces, which a session lacks. */
                                "--disable-background-networking",
                                "--no-pdf-header-footer",
                                "--virtual-time-budget=5000",
                                profile,
                                output,
                                url,
                                NULL};
    /* It keeps its certificates in the home, whatever its profile is. */
    (void)setenv("HOME", workshop->path, true);
    int rc = workshop_run(workshop, argv, err);
    if (rc < 0 || access(RENDER_PDF, F_OK) == 0)
        return rc < 0 ? rc : 0;
    return error_refuse(err, ERROR_CONFLICT, "cannot render %s: %s printed nothing (%s)",
                        source->path, program, workshop_last_words(workshop));
}

int convert_to_pdf(struct workshop *workshop, const struct source *source, struct error *err)
{
    switch (source->kind) {
    case SOURCE_PDF:
        return symlink(source->path, RENDER_PDF) < 0
                   ? failure_describe(err, -errno, "write in", "/tmp")
                   : 0;
    case SOURCE_JPEG:
        return convert_jpeg(source, err);
    case SOURCE_WEB:
        return convert_web(workshop, source, err);
    default:
        return convert_office(workshop, source, err);
    }
}
