/* The tools that write files. None of them can ask for `allow_protected`. */
#include "tool_use.h"

static void on_created(struct tool_use *use, json_t *entry)
{
    static const char *const names[] = {"path", "size_bytes", NULL};
    tool_result_say(&use->result, "Wrote %lld bytes to %s.",
                    (json_int_t)fields_integer(entry, "size_bytes", 0),
                    fields_string(entry, "path", ""));
    tool_result_copy_facts(&use->result, entry, names);
    tool_use_end(use);
}

static void create(struct tool_use *use)
{
    const json_t *text = fields_get(use->arguments, "file_text");
    tool_step_upload(use, fields_string(use->arguments, "path", ""), json_string_value(text),
                     json_string_length(text), on_created);
}

static const struct tool_argument create_arguments[] = {
    {{"path", .required = true}, "Absolute, or relative to the workdir.", files_upload_fields},
    {{"file_text", FIELD_BYTES, .required = true}, "The whole content."},
    {{0}},
};

const struct builtin_tool tool_create_file = {
    "create_file",
    "Write a file",
    "Write a text file in your sandbox, replacing any that is there. Missing directories are made.",
    create_arguments,
    ACCESS_WORK,
    TOOL_IDEMPOTENT,
    create,
};

static void on_replaced(struct tool_use *use, json_t *reply)
{
    const char *path = fields_string(use->arguments, "path", "");
    json_int_t count = fields_integer(reply, "replaced", 0);
    tool_result_say(&use->result, "Replaced %lld match%s in %s.", count, count == 1 ? "" : "es",
                    path);
    tool_result_add_facts(&use->result, json_pack("{ss sI}", "path", path, "replaced", count));
    tool_use_end(use);
}

static void replace(struct tool_use *use)
{
    const json_t *arguments = use->arguments;
    tool_step_files(use, FILES_EDIT,
                    json_pack("{sO sO ss sO*}", "path", fields_get(arguments, "path"), "old",
                              fields_get(arguments, "old_str"), "new",
                              fields_string(arguments, "new_str", ""), "all",
                              fields_get(arguments, "all")),
                    on_replaced);
}

static const struct tool_argument replace_arguments[] = {
    {{"path", .required = true}, "Absolute, or relative to the workdir.", files_edit_fields},
    {{"old_str", .required = true},
     "The exact text to find, with its whitespace and without view's line numbers.",
     files_edit_fields,
     "old"},
    {{"new_str", .required = true},
     "What to put in its place. Empty deletes it.",
     files_edit_fields,
     "new"},
    {{"all"}, "Replace every match.", files_edit_fields},
    {{0}},
};

const struct builtin_tool tool_str_replace = {
    "str_replace",
    "Edit a file",
    "Replace text in a file. old_str must occur exactly once, unless `all` is set. Otherwise "
    "nothing changes, and the error shows the nearest or the matching lines.",
    replace_arguments,
    ACCESS_WORK,
    0,
    replace,
};

static void on_patched(struct tool_use *use, json_t *reply)
{
    const json_t *files = fields_get(reply, "files");
    for (size_t i = 0; i < json_array_size(files); i++)
        tool_result_say(&use->result, "%s %s",
                        fields_string(json_array_get(files, i), "change", ""),
                        fields_string(json_array_get(files, i), "path", ""));
    tool_result_add_facts(&use->result, json_incref(reply));
    tool_use_end(use);
}

static void patch(struct tool_use *use)
{
    tool_step_files(use, FILES_PATCH,
                    json_pack("{sO sO*}", "patch", fields_get(use->arguments, "patch"), "cwd",
                              fields_get(use->arguments, "cwd")),
                    on_patched);
}

static const struct tool_argument patch_arguments[] = {
    {{"patch", .required = true}, "The whole patch.", files_patch_fields},
    {{"cwd"}, "Where its paths start. By default the workdir.", files_patch_fields},
    {{0}},
};

const struct builtin_tool tool_apply_patch = {
    "apply_patch",
    "Apply a patch",
    "Change several files at once, all or none. Takes a unified diff, or this form:\n"
    "*** Begin Patch\n*** Add File: new.txt\n+hello\n*** Update File: app.py\n@@ def run():\n"
    "-    pass\n+    return 1\n*** Delete File: old.txt\n*** End Patch",
    patch_arguments,
    ACCESS_WORK,
    0,
    patch,
};
