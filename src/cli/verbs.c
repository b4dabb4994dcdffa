#include "verbs.h"

#include <string.h>

/* clang-format off */
const struct verb *const verbs[] = {
    &verb_run, &verb_exec, &verb_new, &verb_ls, &verb_cp, &verb_sh, &verb_ps, &verb_logs,
    &verb_ports, &verb_link, &verb_unlink, &verb_desktop, &verb_mcp, &verb_agent,
    &verb_pause, &verb_stop, &verb_resume, &verb_fork,
    &verb_snapshot, &verb_snapshots, &verb_reset, &verb_prune, &verb_rm,
    &verb_image_build, &verb_image_import, &verb_image_pull, &verb_image_ls, &verb_image_rm,
    &verb_volume_add, &verb_volume_ls, &verb_volume_put, &verb_volume_get,
    &verb_volume_sync, &verb_volume_rm,
    &verb_template_ls, &verb_upstream_ls,
    &verb_skill_add, &verb_skill_ls, &verb_skill_check, &verb_skill_rm,
    &verb_tool_ls, &verb_tool_approve, &verb_tool_call,
    &verb_key, &verb_keys, &verb_revoke, &verb_tenant, &verb_tenants, &verb_token, &verb_rotate,
    &verb_events, &verb_audit,
    &verb_backup, &verb_restore, &verb_drain, &verb_reload, &verb_down,
    NULL,
};
/* clang-format on */

const struct verb *verbs_find(const char *name)
{
    const struct verb *const *verb = verbs;
    while (*verb && strcmp((*verb)->name, name) != 0)
        verb++;
    return *verb;
}

const char *verbs_second_word(const struct verb *verb, const char *family)
{
    size_t length = strlen(family);
    if (strncmp(verb->name, family, length) != 0 || verb->name[length] != ' ')
        return NULL;
    return verb->name + length + 1;
}

bool verbs_is_family(const char *word)
{
    const struct verb *const *verb = verbs;
    while (*verb && !verbs_second_word(*verb, word))
        verb++;
    return *verb;
}
