#include "hutch/core/prompt.h"

#include "../sessions/record.h"
#include "../sessions/view.h"
#include "hutch/base/memory.h"
#include "hutch/base/skill_files.h"
#include "hutch/core/rules.h"
#include "skills.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MAX_RULES_SHOWN = 100 };

/* Whoever wrote the text can close no element with it. Nor, outside the catalogue, start a line. */
static void append_escaped(struct buffer *out, const char *text, bool keeps_lines)
{
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};
    while (*text) {
        size_t length = 0;
        while (text[length] && !strchr(special, text[length]) &&
               (keeps_lines || !iscntrl((unsigned char)text[length])))
            length++;
        buffer_append(out, text, length);
        text += length;
        if (!*text)
            break;
        const char *found = strchr(special, *text++);
        buffer_append_text(out, found ? entities[found - special] : " ");
    }
}

static void write_identity(const struct session *session, struct buffer *out)
{
    const struct session_spec *spec = &session->spec;
    buffer_append_text(out, "You have a Linux sandbox of your own.\n\n- Commands run as \"");
    append_escaped(out, spec->user, false);
    buffer_append_text(out, "\" and start in ");
    append_escaped(out, spec->workdir, false);
    buffer_append_text(out, ". Keep your work there, and scratch files in /tmp.\n");
    if (!spec->allow_root)
        buffer_append_text(out, "- Root is not available.\n");
    else if (strcmp(spec->user, "root") != 0)
        buffer_append_text(out,
                           "- For root, ask for the user root in the call; sudo does not work.\n");
    if (!spec->image_facts)
        buffer_append_text(out, "- The system's programs in /usr are read-only, even for root.\n");
}

static void write_mounts(const struct session *session, struct buffer *out)
{
    struct view view;
    view_of_session(session, &view);
    for (size_t i = 0; i < view.mount_count; i++) {
        buffer_append_text(out, "- ");
        append_escaped(out, view.mounts[i].target, false);
        buffer_append_text(out, " is provided for you, read-only.\n");
    }
}

static void write_volume(const struct session *session, struct buffer *out)
{
    if (session->spec.volume)
        buffer_append_text(
            out, "- The user's files are in " VIEW_VOLUME_PATH "/uploads, read-only. Put the files "
                 "that you make for the user in " VIEW_VOLUME_PATH "/outputs, and long results of "
                 "tools in " VIEW_VOLUME_PATH "/tool-results. These outlive the sandbox.\n");
}

static void write_limits(const struct session *session, struct buffer *out)
{
    const struct session_spec *spec = &session->spec;
    const struct limits *limits = &spec->limits;
    buffer_printf(out, "- Limits: memory %u MiB, CPUs %g, processes and threads %u, disk %u MiB.\n",
                  limits->memory_mb, limits->millicpus / 1000.0, limits->pids, limits->disk_mb);
    static const char *const fates[] = {
        [ON_IDLE_STOP] = "its processes end, and its files are kept",
        [ON_IDLE_END] = "it ends, and its files are deleted",
        [ON_IDLE_PAUSE] = "it is paused until its next use",
    };
    if (spec->idle_timeout_s)
        buffer_printf(out, "- When the sandbox has been idle for %" PRIu32 " seconds, %s.\n",
                      spec->idle_timeout_s, fates[spec->on_idle]);
    if (spec->lifetime_s)
        buffer_printf(out, "- It ends for good after running for %" PRIu32 " seconds in all.\n",
                      spec->lifetime_s);
}

static void write_rules(const json_t *rules, struct buffer *out)
{
    size_t count = json_array_size(rules);
    buffer_append_text(out, "- The network reaches only these, and only by TCP: ");
    for (size_t i = 0; i < count && i < MAX_RULES_SHOWN; i++) {
        const char *rule = json_string_value(json_array_get(rules, i));
        bool is_all = rule[0] == '*' && rule[1] != '.';
        buffer_printf(out, "%s%s%s", i ? ", " : "", rule, is_all ? " (any public address)" : "");
    }
    if (count > MAX_RULES_SHOWN)
        buffer_printf(out, " and %zu more", count - MAX_RULES_SHOWN);
    buffer_append_text(out, ". Anything else is refused, and trying again does not help.");
}

/* What the session can reach is said here, and nowhere else in the prompt. */
static void write_network(const struct session *session, struct buffer *out)
{
    json_auto_t *rules = rules_expand(rules_of_session(session));
    if (json_array_size(rules))
        write_rules(rules, out);
    else if (json_array_size(session->spec.credentials))
        buffer_append_text(out, "- There is no network access but to the services below.");
    else
        buffer_append_text(out, "- There is no network access, so nothing can be downloaded.");
    buffer_append_text(out, " Servers that you start can be reached on localhost.\n");
}

static void write_desktop(const struct session *session, struct buffer *out)
{
    if (session->spec.has_desktop)
        buffer_append_text(
            out, "- There is a desktop, on which Chromium is already open. A person may watch and "
                 "use it too, so work in that browser and start no other. Its DevTools protocol is "
                 "on localhost:9222, and its network is the sandbox's.\n");
}

static void write_skills(const struct session *session, struct buffer *out)
{
    if (!json_object_size(session->spec.skill_digests))
        return;
    buffer_append_text(out, "\nSkills are instructions and scripts for certain kinds of task, "
                            "read-only in " VIEW_SKILLS_PATH ". Before a task that matches a "
                            "description below, read the file at its location and follow it. Paths "
                            "in that file start at its directory.\n\n<available_skills>\n");
    const char *name = NULL;
    const json_t *digest = NULL;
    json_object_foreach (session->spec.skill_digests, name, digest) {
        buffer_printf(out, "<skill>\n<name>%s</name>\n<description>", name);
        append_escaped(
            out,
            skills_description(session->core, session->tenant, name, json_string_value(digest)),
            true);
        buffer_printf(out,
                      "</description>\n<location>" VIEW_SKILLS_PATH "/%s/" SKILL_MAIN_FILE
                      "</location>\n</skill>\n",
                      name);
    }
    buffer_append_text(out, "</available_skills>\n");
}

void prompt_write(const struct session *session, struct buffer *out)
{
    static void (*const sections[])(const struct session *session, struct buffer *out) = {
        write_identity, write_mounts,           write_volume,  write_limits,
        write_network,  upstreams_write_prompt, write_desktop, write_skills};
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        sections[i](session, out);
}
