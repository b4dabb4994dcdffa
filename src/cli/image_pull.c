/* `hutch image pull`. skopeo copies the image and cosign's signatures into one OCI layout. */
#include "images.h"
#include "layout.h"
#include "output.h"
#include "scratch.h"
#include "verbs.h"

#include "hutch/base/fd.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TRANSPORT "docker://"

struct pull {
    struct client *client;
    const struct arguments *arguments;
    const char *reference;
    const char *repository;
    const char *digest; /* NULL unless the reference has one. */
    const char *name;
    bool is_insecure;
    const char *layout;
};

static const struct option_group pull_options = {
    "Options",
    (const struct option_row[]){
        {"insecure", 0, OPTION_FLAG, "insecure", NULL, "Accept plain HTTP or any certificate"},
        {0},
    },
};

/* skopeo's last line is like: time="..." level=fatal msg="THE CAUSE". */
static int refuse_with_last_line(int said_fd, struct error *err)
{
    auto_buffer struct buffer said = {0};
    (void)lseek(said_fd, 0, SEEK_SET);
    (void)fd_read_all(said_fd, &said, MIB);
    while (said.size && strchr("\n\"", said.data[said.size - 1]))
        buffer_truncate(&said, said.size - 1);
    const char *line = strrchr(buffer_text(&said), '\n');
    line = line ? line + 1 : buffer_text(&said);
    const char *message = strstr(line, "msg=\"");
    int rc = error_refuse(err, ERROR_BAD_GATEWAY, "skopeo failed: %s",
                          message ? message + strlen("msg=\"") : line);
    if (strstr(line, "HTTP response to HTTPS client"))
        return error_hint(err, rc, "For a registry without TLS, give --insecure.");
    if (strstr(line, "unauthorized") || strstr(line, "denied"))
        return error_hint(err, rc, "If the name is right, run `skopeo login` as this user first.");
    return rc;
}

static int call_skopeo(const char *const *argv, int out_fd, struct error *err)
{
    auto_close int said_fd = memfd_create("skopeo", MFD_CLOEXEC);
    if (said_fd < 0)
        return error_set(err, -errno, "run skopeo");
    int rc = scratch_call(&(struct scratch_program){argv, out_fd, said_fd}, err);
    return rc <= 0 ? rc : refuse_with_last_line(said_fd, err);
}

/* What the reference names: a manifest, or an index of one for each platform. */
static int fetch_top(const struct pull *pull, json_t **descriptor, struct error *err)
{
    auto_free char *path = memory_format("%s/top", pull->layout);
    auto_free char *source = pull->digest
                                 ? memory_format(TRANSPORT "%s@%s", pull->repository, pull->digest)
                                 : memory_format(TRANSPORT "%s", pull->reference);
    auto_close int fd = fd_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return error_set(err, fd, "make %s", path);
    const char *const argv[] = {
        "skopeo", "inspect", "--raw", source, pull->is_insecure ? "--tls-verify=false" : NULL,
        NULL};
    int rc = call_skopeo(argv, fd, err);
    json_auto_t *top = rc < 0 ? NULL : layout_read(pull->layout, "top", err);
    if (!top)
        return -EIO;
    const char *type = client_text(top, "mediaType");
    if (!*type)
        type = json_object_get(top, "manifests") ? OCI_TYPE("index.v1+json")
                                                 : OCI_TYPE("manifest.v1+json");
    return layout_adopt(pull->layout, path, type, descriptor, err);
}

/* `which` is a tag after a colon, or a digest after an at sign. */
static int copy(const struct pull *pull, const char *which, const char *name, bool is_signature,
                struct error *err)
{
    auto_free char *source = memory_format(TRANSPORT "%s%s", pull->repository, which);
    auto_free char *target = memory_format("oci:%s:%s", pull->layout, name);
    /* The signatures that it removes are another kind, which a layout cannot hold. */
    const char *const argv[] = {"skopeo",
                                "copy",
                                "--preserve-digests",
                                "--remove-signatures",
                                "--retry-times=2",
                                is_signature ? "--quiet" : "--quiet=false",
                                is_signature ? "--all" : "--all=false",
                                source,
                                target,
                                pull->is_insecure ? "--src-tls-verify=false" : NULL,
                                NULL};
    return call_skopeo(argv, STDERR_FILENO, err);
}

/* Whether an image needs a signature is for the daemon to say, so no failure here ends the pull.
 * The tag with no ending is cosign 3's: an index of all that refers to the image. */
static void copy_signatures(const struct pull *pull, const char *digest)
{
    static const char *const endings[] = {"", ".sig"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct error failure = {0};
        auto_free char *tag = memory_format(":sha256-%s%s", digest + strlen("sha256:"), endings[i]);
        if (copy(pull, tag, tag + 1, true, &failure) == 0)
            output_note("fetched the tag %s", tag + 1);
        else if (!strstr(failure.message, "manifest unknown") && !strstr(failure.message, "404"))
            output_note("no signature of %s was fetched: %s", digest, failure.message);
    }
}

/* Of an index, skopeo keeps only this machine's manifest. A signature is mostly of the index, so
 * that takes the manifest's place, and the other platforms' blobs are absent. */
static int restore_index(const struct pull *pull, json_t *top, struct error *err)
{
    json_auto_t *index = layout_read(pull->layout, "index.json", err);
    json_t *image = json_array_get(json_object_get(index, "manifests"), 0);
    auto_free char *digest = memory_strdup(client_text(image, "digest"));
    if (strncmp(digest, "sha256:", strlen("sha256:")) != 0)
        return error_refuse(err, ERROR_INTERNAL, "skopeo left no image in the layout");
    if (strcmp(digest, client_text(top, "digest")) == 0)
        return 0;
    (void)json_object_update(image, top);
    int rc = layout_write(pull->layout, "index.json", index, err);
    if (rc == 0)
        copy_signatures(pull, digest);
    return rc;
}

static int fetch(const struct pull *pull, struct error *err)
{
    json_auto_t *top = NULL;
    int rc = fetch_top(pull, &top, err);
    if (rc < 0)
        return rc;
    const char *digest = client_text(top, "digest");
    if (pull->digest && strcmp(pull->digest, digest) != 0)
        return error_refuse(err, ERROR_BAD_GATEWAY, "what the registry sent has the digest %s",
                            digest);
    /* By digest, since the tag may move meanwhile. */
    auto_free char *which = memory_format("@%s", digest);
    rc = copy(pull, which, LAYOUT_IMAGE_NAME, false, err);
    if (rc == 0)
        rc = restore_index(pull, top, err);
    if (rc == 0)
        copy_signatures(pull, digest);
    return rc;
}

static int pull_in(const char *directory, void *context, struct error *err)
{
    struct pull pull = *(const struct pull *)context;
    auto_free char *layout = memory_format("%s/layout", directory);
    pull.layout = layout;
    if (strchr(layout, ':'))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "skopeo takes no colon in TMPDIR");
    int rc = images_check(pull.client, pull.name, err);
    if (rc == 0)
        rc = layout_begin(layout, err);
    if (rc < 0)
        return rc;
    rc = fetch(&pull, err);
    if (rc < 0)
        return error_wrap(err, rc, "pull %s", pull.reference);
    output_note("importing the image as %s", pull.name);
    return images_send_layout(pull.client, pull.arguments, pull.name, layout, err);
}

static int pull_main(struct client *client, const struct arguments *arguments, struct error *err)
{
    const char *reference = arguments->operands[0];
    if (strncmp(reference, TRANSPORT, strlen(TRANSPORT)) == 0)
        reference += strlen(TRANSPORT);
    if (strstr(reference, "://"))
        return usage_refuse(err, "a reference is no URL: write HOST/PATH:TAG, not '%s'", reference);
    const char *at = strchr(reference, '@');
    auto_free char *repository = memory_format("%.*s", (int)strcspn(reference, "@"), reference);
    char *last = basename(repository);
    *strchrnul(last, ':') = '\0';
    struct pull pull = {
        client,
        arguments,
        reference,
        repository,
        at ? at + 1 : NULL,
        arguments->operands[1] ? arguments->operands[1] : last,
        options_flag(arguments, "insecure"),
    };
    int rc = scratch_need_program("skopeo", err);
    return rc < 0 ? rc : scratch_run(pull_in, &pull, err);
}

const struct verb verb_image_pull = {
    .name = "image pull",
    .synopsis = "[OPTIONS] REFERENCE [NAME]",
    .summary = "Add an image from a registry, and print its digest",
    .details =
        "It needs skopeo, and uses the logins of `skopeo login`. NAME is by default the last\n"
        "part of the repository's.\n\n"
        "  hutch image pull python:3.12-slim\n",
    .groups = (const struct option_group *const[]){&pull_options, NULL},
    .min_operands = 1,
    .max_operands = 2,
    .run = pull_main,
};
