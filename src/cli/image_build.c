/* `hutch image build`. The script make-root, which ships beside the recipes, makes the files. */
#include "archive_output.h"
#include "images.h"
#include "layout.h"
#include "layout_tar.h"
#include "output.h"
#include "recipe.h"
#include "scratch.h"
#include "verbs.h"

#include "hutch/base/fd.h"
#include "hutch/base/utf8.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct build {
    struct client *client;
    const struct arguments *arguments;
    const char *name;
    const char *output_path; /* NULL to import the image. */
    const json_t *recipe;
    json_t *variables; /* Each NAME=VALUE. */
};

static const struct option_group build_options = {
    "Options",
    (const struct option_row[]){
        {"name", 'n', OPTION_TEXT, "name", "NAME", "The image's name, if not the recipe's"},
        {"output", 'o', OPTION_TEXT, "output", "FILE", "Write an archive, and import nothing"},
        {0},
    },
};

static int write_input(const char *directory, const char *file, const char *text, struct error *err)
{
    auto_free char *path = memory_format("%s/%s", directory, file);
    auto_close int fd = fd_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    int rc = fd < 0 ? fd : fd_write_all(fd, text, strlen(text));
    return rc < 0 ? error_set(err, rc, "write %s", path) : 0;
}

static int write_inputs(const char *directory, const json_t *recipe, struct error *err)
{
    const json_t *packages = json_object_get(recipe, "packages");
    auto_buffer struct buffer lines = {0};
    for (size_t i = 0; i < json_array_size(packages); i++)
        buffer_printf(&lines, "%s\n", json_string_value(json_array_get(packages, i)));
    int rc = write_input(directory, "packages", buffer_text(&lines), err);
    const json_t *setups = json_object_get(recipe, "setups");
    for (size_t i = 0; i < json_array_size(setups) && rc == 0; i++) {
        const json_t *setup = json_array_get(setups, i);
        auto_free char *file = memory_format("setup-%02zu", i);
        auto_buffer struct buffer text = {0};
        utf8_escape(&text, client_text(setup, "path"), strlen(client_text(setup, "path")));
        buffer_printf(&text, "\n%s", client_text(setup, "script"));
        rc = write_input(directory, file, text.data, err);
    }
    return rc;
}

/* In these namespaces, every process and mount of the build ends with `unshare`. */
static int make_root(const struct build *build, const char *directory, struct error *err)
{
    auto_free char *script = recipe_shipped_file("make-root", err);
    if (!script)
        return -ENOENT;
    const char *const fixed[] = {
        "unshare", "--mount",      "--uts",   "--ipc",
        "--pid",   "--mount-proc", "--fork",  "--kill-child",
        "/bin/sh", script,         directory, client_text(build->recipe, "release"),
    };
    size_t count = json_array_size(build->variables);
    auto_free const char **argv = memory_alloc(sizeof(fixed) + (count + 1) * sizeof(*argv));
    memcpy(argv, fixed, sizeof(fixed));
    for (size_t i = 0; i < count; i++)
        argv[COUNT_OF(fixed) + i] = json_string_value(json_array_get(build->variables, i));
    int rc = scratch_call(&(struct scratch_program){argv, STDERR_FILENO, STDERR_FILENO, true}, err);
    if (rc <= 0)
        return rc;
    return error_refuse(err, ERROR_INTERNAL, "the build of %s failed; the cause is above",
                        build->arguments->operands[0]);
}

static int write_archive(struct archive_output *output, const char *layout, struct error *err)
{
    mode_t mask = umask(0);
    (void)umask(mask);
    /* Unlike a backup, it holds no secret. */
    if (output->dir_fd >= 0)
        (void)fchmod(output->fd, DEFFILEMODE & ~mask);
    int rc = layout_tar_write(layout, output->fd, err);
    return rc < 0 ? rc : archive_output_finish(output, err);
}

static int make_layout(const struct build *build, const char *directory, const char *layout,
                       json_t **descriptor, struct error *err)
{
    auto_free char *layer = memory_format("%s/root.tar", directory);
    json_auto_t *config = json_pack("{ss ss sO}", "User", "user", "WorkingDir", "/workspace", "Env",
                                    build->variables);
    int rc = write_inputs(directory, build->recipe, err);
    if (rc == 0)
        rc = make_root(build, directory, err);
    return rc < 0 ? rc : layout_make(layout, layer, config, descriptor, err);
}

static int build_in(const char *directory, void *context, struct error *err)
{
    const struct build *build = context;
    auto_free char *layout = memory_format("%s/layout", directory);
    auto_archive_output struct archive_output output = ARCHIVE_OUTPUT_NONE;
    json_auto_t *descriptor = NULL;
    int rc = build->output_path ? archive_output_open(&output, build->output_path, err)
                                : images_check(build->client, build->name, err);
    if (rc >= 0)
        rc = make_layout(build, directory, layout, &descriptor, err);
    if (rc < 0)
        return rc;
    if (!build->output_path) {
        output_note("importing the image as %s", build->name);
        return images_send_layout(build->client, build->arguments, build->name, layout, err);
    }
    rc = write_archive(&output, layout, err);
    return rc < 0 || output.fd == STDOUT_FILENO ? rc
                                                : images_report(build->arguments, descriptor, err);
}

static json_t *list_variables(const json_t *recipe)
{
    json_t *variables = json_array();
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (json_object_get(recipe, "env"), name, value)
        (void)json_array_append_new(variables,
                                    json_sprintf("%s=%s", name, json_string_value(value)));
    return variables;
}

static int build_main(struct client *client, const struct arguments *arguments, struct error *err)
{
    const char *name = options_text(arguments, "name");
    const char *output_path = options_text(arguments, "output");
    if (name && output_path)
        return usage_refuse(err, "an archive has no name: give --name or --output, not both");
    if (output_path && strcmp(output_path, "-") == 0 && options_flag(arguments, "json"))
        return usage_refuse(err, "--json and - cannot both have standard output");
    json_auto_t *recipe = NULL;
    int rc = recipe_load(arguments->operands[0], &recipe, err);
    if (rc == 0)
        rc = scratch_need_program("mmdebstrap", err);
    if (rc < 0)
        return rc;
    if (geteuid() != 0)
        return error_hint(err, error_refuse(err, ERROR_FORBIDDEN, "only root can build an image"),
                          "Run hutch with sudo.");
    auto_free char *stem = memory_strdup(basename(arguments->operands[0]));
    if (recipe_is_path(stem))
        *strrchr(stem, '.') = '\0';
    json_auto_t *variables = list_variables(recipe);
    struct build build = {client, arguments, name ? name : stem, output_path, recipe, variables};
    return scratch_run(build_in, &build, err);
}

const struct verb verb_image_build = {
    .name = "image build",
    .synopsis = "[OPTIONS] base|office|desktop|FILE",
    .summary = "Make a Debian image from a recipe, and print its digest",
    .details =
        "Run it as root, with mmdebstrap installed. FILE is a recipe of your own, whose path has\n"
        "a slash or ends in .yaml. Its setup runs as root on this host, so it must be trusted.\n\n"
        "  hutch image build office\n",
    .groups = (const struct option_group *const[]){&build_options, NULL},
    .min_operands = 1,
    .max_operands = 1,
    .run = build_main,
};
