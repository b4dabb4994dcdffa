#include "hint.h"

#include "hutch/base/memory.h"
#include "hutch/base/number.h"
#include "hutch/wire/etc.h"
#include "hutch/wire/layout.h"

#include <inttypes.h>
#include <string.h>
#include <sys/statvfs.h>

enum { SEARCHED_BYTES = 8192, EXIT_NOT_FOUND = 127, FULL_HOST_BYTES = 8 * 1024 * 1024 };

#define NO_NETWORK                                                                                 \
    "This session has no network access, so work with what is installed or have the files "        \
    "uploaded."
#define NO_MODULE                                                                                  \
    "That module is not installed and the session has no network to fetch it, so use another or "  \
    "have it uploaded."
#define ONLY_RULES                                                                                 \
    "This session reaches only what its network.allow lists, by TCP, and an IPv6 address only "    \
    "through HTTP_PROXY, so check the destination."
#define FETCH_MODULE                                                                               \
    "That module is not installed, so install it if the session's network.allow lists its "        \
    "registry, or else use another."
#define NO_PROGRAM "That program is not installed or not on PATH, so check its name or use another."
#define NO_SUDO                                                                                    \
    "sudo does not work in a session, so run the command with \"user\": \"root\" instead."

/* The first that the end of the output holds wins. A third column is for a session with rules. */
static const char *const phrases[][3] = {
    {"sudo: ", NO_SUDO},
    {"Temporary failure in name resolution", NO_NETWORK, ONLY_RULES},
    {"Temporary failure resolving", NO_NETWORK, ONLY_RULES},
    {"Could not resolve host", NO_NETWORK, ONLY_RULES},
    {"unable to resolve host address", NO_NETWORK, ONLY_RULES},
    {"Network is unreachable", NO_NETWORK, ONLY_RULES},
    {"EAI_AGAIN", NO_NETWORK, ONLY_RULES},
    {"ENETUNREACH", NO_NETWORK, ONLY_RULES},
    {"ModuleNotFoundError", NO_MODULE, FETCH_MODULE},
    {"No module named", NO_MODULE, FETCH_MODULE},
    {"Cannot find module", NO_MODULE, FETCH_MODULE},
    {"ERR_MODULE_NOT_FOUND", NO_MODULE, FETCH_MODULE},
    {"command not found", NO_PROGRAM},
    {"Read-only file system",
     "That path is read-only in a session, so write under the workdir, the home or /tmp."},
    {"out of pty devices",
     "The session has used all its terminals, so close some before opening more."},
    {"inotify",
     "The session may be at its limit of inotify instances or watches, so watch fewer files."},
};

static bool says(const struct outcome *outcome, const char *phrase)
{
    for (int channel = 0; channel < CHANNEL_COUNT; channel++) {
        const struct buffer *text = &outcome->output[channel].head;
        size_t size = number_min(text->size, SEARCHED_BYTES);
        if (size && memmem(text->data + text->size - size, size, phrase, strlen(phrase)))
            return true;
    }
    return outcome->exception && strstr(outcome->exception, phrase);
}

static json_t *memory_hint(const struct outcome *outcome)
{
    if (outcome->memory_peak_bytes < outcome->limits.memory_mb * MIB / 10 * 9)
        return json_string("A process was killed because the host has no more memory for its "
                           "sessions, so use less memory or try again later.");
    return json_sprintf("A process was killed because the session reached its memory limit of %u "
                        "MB, so use less memory or raise limits.memory_mb.",
                        outcome->limits.memory_mb);
}

static json_t *status_hint(const struct outcome *outcome)
{
    const char *ended = !outcome->settings.is_cell ? "The command was killed"
                        : outcome->report.cell.driver_ended
                            ? "The cell's context was killed, with its state,"
                            : "The cell was interrupted";
    switch (outcome->report.status) {
    case PROCESS_TIMEOUT:
        /* Package managers retry what is refused, for minutes. */
        return json_sprintf("%s at its timeout of %" PRIu64
                            " ms, so raise timeout_ms or run it in the background.%s%s",
                            ended, outcome->settings.timeout_ms, outcome->refusals ? " " : "",
                            outcome->refusals ? json_string_value(outcome->refusals) : "");
    case PROCESS_CPU_LIMIT:
        return json_sprintf("%s after using its %" PRIu64
                            " ms of CPU time, so do less work or raise cpu_limit_ms.",
                            ended, outcome->settings.cpu_limit_ms);
    case PROCESS_OUT_OF_MEMORY:
        return memory_hint(outcome);
    default:
        return NULL;
    }
}

/* A session's disk is a sparse file, so its writes fail when the host has no block to give it. */
static bool host_disk_is_to_blame(const struct outcome *outcome)
{
    struct statvfs disk;
    return (says(outcome, "No space left on device") || says(outcome, "Input/output error") ||
            says(outcome, "Read-only file system")) &&
           statvfs(STATE_DISKS, &disk) == 0 && disk.f_bavail * disk.f_frsize < FULL_HOST_BYTES;
}

/* The kernel counts for the whole session, so a command that succeeded in silence is left alone. */
static json_t *limit_hint(const struct outcome *outcome)
{
    const struct process_report *report = &outcome->report;
    bool failed = report->exit_code != 0;
    if (!failed && !outcome->output[CHANNEL_STDERR].total_bytes)
        return NULL;
    if (report->signs & SIGN_OOM_KILL)
        return memory_hint(outcome);
    if (report->signs & SIGN_PIDS_LIMIT)
        return json_sprintf("The session reached its limit of %u processes and threads, so start "
                            "fewer or raise limits.pids.",
                            outcome->limits.pids);
    if (host_disk_is_to_blame(outcome))
        return json_string(
            "The host's disk is full, so ask its operator for room, and then stop and "
            "resume the session if its writes still fail.");
    if (says(outcome, "No space left on device") && says(outcome, "/dev/shm"))
        return json_sprintf("/dev/shm holds at most half of the session's memory, so use /tmp.");
    if (outcome->has_volume && !(report->signs & SIGN_DISK_FULL) &&
        says(outcome, "No space left on device") && !says(outcome, "inotify"))
        return json_string("The volume at " VIEW_VOLUME_PATH " is full, so delete files there, or "
                           "keep those that the user does not need in the workdir.");
    if ((failed && (report->signs & SIGN_DISK_FULL)) ||
        (says(outcome, "No space left on device") && !says(outcome, "inotify")))
        return json_sprintf("The session's disk of %u MB is full, so delete files or use a "
                            "session with a larger limits.disk_mb.",
                            outcome->limits.disk_mb);
    return NULL;
}

/* curl, and so git, say the same of an address with no route as of a port with no server. */
static bool says_no_route(const struct outcome *outcome)
{
    static const char *const own[] = {"to localhost ", "to 127.", "to ::1 ", "to 0.0.0.0 ",
                                      ("to " ETC_HOSTNAME " ")};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (says(outcome, own[i]))
            return false;
    return says(outcome, "Failed to connect to ");
}

/* The gate knows only the session, so a command that succeeded in silence is left alone. */
static json_t *refusal_hint(const struct outcome *outcome)
{
    bool is_quiet = outcome->report.exit_code == 0 && !outcome->output[CHANNEL_STDERR].total_bytes;
    return is_quiet ? NULL : json_incref(outcome->refusals);
}

static json_t *failure_hint(const struct outcome *outcome)
{
    if (outcome->report.exit_code == 0 || outcome->report.status == PROCESS_CANCELLED)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (says(outcome, phrases[i][0]))
            return json_string(phrases[i][outcome->has_rules && phrases[i][2] ? 2 : 1]);
    if (says_no_route(outcome))
        return json_string(outcome->has_rules ? ONLY_RULES : NO_NETWORK);
    return outcome->report.exit_code == EXIT_NOT_FOUND &&
                   (says(outcome, "not found") || says(outcome, "No such file or directory"))
               ? json_string(NO_PROGRAM)
               : NULL;
}

/* A stream has carried all of it. */
static json_t *output_hint(const struct outcome *outcome)
{
    for (int channel = 0; channel < CHANNEL_COUNT && !outcome->settings.stream; channel++) {
        const struct capture *capture = &outcome->output[channel];
        if (capture->head.size < capture->total_bytes)
            return json_sprintf("Only the start and the end of %s are shown, so write it to a file "
                                "or raise max_output_bytes to see the middle.",
                                channel_names[channel]);
    }
    return NULL;
}

json_t *hint_for(const struct outcome *outcome)
{
    /* A fork bomb or a retry loop that met a limit often ends by timing out. */
    json_t *hint =
        outcome->report.status == PROCESS_TIMEOUT && outcome->report.signs & SIGN_PIDS_LIMIT
            ? NULL
            : status_hint(outcome);
    if (!hint)
        hint = limit_hint(outcome);
    if (!hint)
        hint = refusal_hint(outcome);
    if (!hint)
        hint = failure_hint(outcome);
    if (!hint)
        hint = output_hint(outcome);
    return hint ? hint : json_null();
}
