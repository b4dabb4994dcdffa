#include "hutch/core/web_link.h"

#include "../durable.h"
#include "../pages.h"
#include "../sessions/lifecycle.h"
#include "../volumes/volumes.h"
#include "hutch/base/clock.h"
#include "hutch/base/memory.h"
#include "hutch/core/audit.h"
#include "hutch/core/files.h"
#include "hutch/core/ports.h"
#include "hutch/core/work.h"
#include "hutch/data/text.h"
#include "hutch/store/links.h"

#include <stdio.h>
#include <string.h>

/* As stored, and for a path as its entry's type. */
static const char *const kind_names[] = {
    [WEB_LINK_PORT] = "port", [WEB_LINK_FILE] = "file", [WEB_LINK_DIRECTORY] = "directory"};

const struct field web_link_fields[] = {
    {"port", FIELD_INTEGER, .min = 1, .max = PORT_MAX},
    {"path", FIELD_STRING, .min = 1, .max = PATH_MAX - 1},
    {"ttl_s", FIELD_INTEGER, .min = 1, .max = WEB_LINK_MAX_TTL_S},
    {0},
};

const struct field web_link_path_fields[] = {
    {"path", FIELD_STRING, .required = true, .min = 1, .max = PATH_MAX - 1},
    {"ttl_s", FIELD_INTEGER, .min = 1, .max = WEB_LINK_MAX_TTL_S},
    {0},
};

/* A link that is made in a volume's helper is the volume's, and outlives the helper. */
struct owner {
    const char *kind;
    const char *tenant;
    const char *id;
    const struct volume *volume;
};

static struct owner owner_of(const struct session *session)
{
    const struct volume *volume = session->volume;
    return session->spec.serves_volume
               ? (struct owner){"volume", volume->tenant, volume->id, volume}
               : (struct owner){"session", session->tenant, session->id};
}

struct digest_text {
    char text[2 * sizeof(struct digest) + 1];
};

static struct digest_text digest_secret(const char *secret)
{
    struct digest digest = digest_of(secret, strlen(secret));
    struct digest_text hex;
    id_hex(hex.text, digest.bytes, sizeof(digest.bytes));
    return hex;
}

struct creation {
    struct session *session;
    struct actor actor;
    struct json_callback callback;
    int64_t port;
    int64_t ttl_s;
    struct files_job *job;
};

static int save(const struct creation *creation, const char *kind, const char *path, json_t **reply,
                struct error *err)
{
    const struct session *session = creation->session;
    int64_t now_ms = clock_wall_ms();
    struct owner owner = owner_of(session);
    int rc = store_count_links(session->core->store, owner.id, now_ms, err);
    if (rc >= WEB_LINK_MAX_IN_A_SESSION)
        return error_refuse(err, ERROR_QUOTA_EXCEEDED, "the %s has %d links, the most that it may",
                            owner.kind, rc);
    if (rc < 0)
        return rc;
    char id[ID_SIZE];
    char secret[WEB_LINK_SECRET_DIGITS + 1];
    id_make(id, "link");
    id_random_hex(secret, WEB_LINK_SECRET_DIGITS / 2);
    struct digest_text digest = digest_secret(secret);
    struct link_row row = {id,   digest.text, owner.tenant,   owner.id,
                           kind, path,        creation->port, now_ms + creation->ttl_s * 1000};
    rc = store_add_link(session->core->store, &row, now_ms, err);
    if (rc < 0)
        return rc;
    json_t *data = json_pack("{ss so so}", "link_id", id, creation->port ? "port" : "path",
                             creation->port ? json_integer(creation->port) : text_string(path),
                             "expires_at", text_time(row.expires_at_ms));
    if (owner.volume)
        (void)json_object_set_new(data, "volume", json_string(owner.volume->name));
    audit_record(session->core, (struct event){"link.created", &creation->actor, owner.tenant,
                                               owner.volume ? NULL : owner.id, data});
    *reply = json_pack("{ss ss so}", "id", id, "secret", secret, "expires_at",
                       text_time(row.expires_at_ms));
    return 0;
}

static int save_entry(const struct creation *creation, const json_t *entry, json_t **reply,
                      struct error *err)
{
    const char *type = fields_string(entry, "type", "");
    const char *path = fields_string(entry, "path", "");
    if (strcmp(type, "symlink") == 0)
        return error_hint(err, error_refuse(err, ERROR_INVALID_ARGUMENT, "%s is a symlink", path),
                          "Give the path that it leads to.");
    if (strcmp(type, kind_names[WEB_LINK_FILE]) != 0 &&
        strcmp(type, kind_names[WEB_LINK_DIRECTORY]) != 0)
        return error_refuse(err, ERROR_INVALID_ARGUMENT,
                            "%s is neither a regular file nor a directory", path);
    return save(creation, type, path, reply, err);
}

/* `entry` is NULL for a port. */
static void on_target_known(void *context, json_t *entry, const struct error *err)
{
    auto_free struct creation *creation = context;
    json_t *reply = NULL;
    struct error failure;
    if (!err && (entry ? save_entry(creation, entry, &reply, &failure)
                       : save(creation, kind_names[WEB_LINK_PORT], "", &reply, &failure)) < 0)
        err = &failure;
    creation->callback.on_done(creation->callback.context, reply, err);
    json_decref(entry);
    files_job_close(creation->job);
    session_release(creation->session);
}

static void on_port_known(void *context)
{
    on_target_known(context, NULL, NULL);
}

int web_link_create(struct session *session, const struct actor *actor, const json_t *request,
                    struct json_callback callback, struct error *err)
{
    int64_t port = fields_integer(request, "port", 0);
    if (!port == !fields_get(request, "path"))
        return error_refuse(err, ERROR_INVALID_ARGUMENT, "give either \"port\" or \"path\"");
    struct creation *creation = memory_alloc(sizeof(*creation));
    *creation = (struct creation){session, *actor, callback, port,
                                  fields_integer(request, "ttl_s", WEB_LINK_DEFAULT_TTL_S)};
    int rc = 0;
    if (port)
        work_defer(session_loop(session), on_port_known, creation);
    else
        rc = files_start(session, actor, FILES_STAT, request, on_target_known, creation,
                         &creation->job, err);
    if (rc < 0)
        free(creation);
    else
        session_hold(session);
    return rc;
}

const struct field web_link_list_fields[] = {
    {"limit", FIELD_INTEGER, .min = 1, .max = LIST_MAX_ITEMS},
    {"cursor", FIELD_STRING, .max = 32},
    {0},
};

static void on_row_listed(void *by_id, const struct link_row *row)
{
    (void)json_object_set_new(by_id, row->id,
                              json_pack("{ss so so so}", "id", row->id, "port",
                                        row->port ? json_integer(row->port) : json_null(), "path",
                                        row->port ? json_null() : text_string(row->path),
                                        "expires_at", text_time(row->expires_at_ms)));
}

int web_link_list(struct session *session, const json_t *query, json_t **reply, struct error *err)
{
    json_auto_t *by_id = json_object();
    int rc = store_list_links(session->core->store, session->id, clock_wall_ms(),
                              (struct link_visitor){on_row_listed, by_id}, err);
    if (rc < 0)
        return rc;
    json_t *cursor = NULL;
    json_auto_t *ids = pages_of_keys(by_id, query, &cursor);
    json_t *links = json_array();
    for (size_t i = 0; i < json_array_size(ids); i++)
        (void)json_array_append(links,
                                json_object_get(by_id, json_string_value(json_array_get(ids, i))));
    *reply = json_pack("{so so}", "links", links, "next_cursor", cursor);
    return 0;
}

struct open_visit {
    struct web_visit visit;
    struct list link;
    char id[ID_SIZE];
    char owner_id[ID_SIZE];
    int64_t expires_at_ms;
    uv_timer_t expiry;
    void (*on_cut)(void *context);
    void *context;
};

static void on_row(void *context, const struct link_row *row)
{
    struct open_visit *open = context;
    for (size_t kind = 0; kind < COUNT_OF(kind_names); kind++)
        if (strcmp(row->kind, kind_names[kind]) == 0)
            open->visit.kind = (enum web_link_kind)kind;
    open->visit.port = (unsigned)row->port;
    open->visit.path = memory_strdup(row->path);
    open->expires_at_ms = row->expires_at_ms;
    (void)snprintf(open->id, sizeof(open->id), "%s", row->id);
    (void)snprintf(open->owner_id, sizeof(open->owner_id), "%s", row->session_id);
}

static int check_room(const struct core *core, const struct web_visit *visit, struct error *err)
{
    if (visit->kind == WEB_LINK_PORT)
        return 0;
    int count = 0;
    list_each (link, &core->visits) {
        const struct web_visit *other = &container_of(link, struct open_visit, link)->visit;
        count += other->session == visit->session && other->kind != WEB_LINK_PORT;
    }
    return count < WEB_LINK_MAX_FILE_VISITS
               ? 0
               : error_refuse(err, ERROR_QUOTA_EXCEEDED,
                              "the %s is sending %d files, the most that it may",
                              owner_of(visit->session).kind, count);
}

/* Held, or NULL. */
static struct session *find_server(struct core *core, const char *owner_id)
{
    struct error ignored;
    struct volume *volume = volume_by_id(core, owner_id);
    struct session *session = session_by_id(core, owner_id);
    if (volume)
        return volume_file_helper(volume, &session, &ignored) < 0 ? NULL : session;
    return session && session_check_alive(session, &ignored) == 0 ? session_hold(session) : NULL;
}

/* A stranger learns nothing from the refusal: not even whether there ever was such a link. */
static int admit(struct core *core, struct open_visit *open, struct error *err)
{
    open->visit.session = open->visit.path ? find_server(core, open->owner_id) : NULL;
    if (open->visit.session)
        return check_room(core, &open->visit, err);
    (void)error_hint(
        err, error_refuse(err, ERROR_NOT_FOUND, "there is no such link"),
        "It may have expired or been deleted, or its session or volume may have gone.");
    return -1;
}

static void on_expired(uv_timer_t *timer)
{
    const struct open_visit *open = timer->data;
    open->on_cut(open->context);
}

int web_link_enter(struct core *core, const char *secret, struct actor *actor,
                   void (*on_cut)(void *context), void *context, struct web_visit **visit,
                   struct error *err)
{
    struct open_visit *open = memory_alloc(sizeof(*open));
    *open = (struct open_visit){.on_cut = on_cut, .context = context};
    struct digest_text digest = digest_secret(secret);
    int64_t now_ms = clock_wall_ms();
    int rc =
        store_find_link(core->store, digest.text, now_ms, (struct link_visitor){on_row, open}, err);
    if (rc >= 0)
        rc = admit(core, open, err);
    if (rc < 0) {
        session_release(open->visit.session);
        free(open->visit.path);
        free(open);
        return rc;
    }
    memcpy(actor->tenant, owner_of(open->visit.session).tenant, sizeof(actor->tenant));
    lifecycle_note_caller(open->visit.session, actor);
    list_append(&core->visits, &open->link);
    (void)uv_timer_init(core->loop, &open->expiry);
    open->expiry.data = open;
    (void)uv_timer_start(&open->expiry, on_expired, (uint64_t)(open->expires_at_ms - now_ms), 0);
    *visit = &open->visit;
    return 0;
}

static void on_visit_closed(uv_handle_t *expiry)
{
    struct open_visit *open = expiry->data;
    session_release(open->visit.session);
    free(open->visit.path);
    free(open);
}

void web_link_leave(struct web_visit *visit)
{
    struct open_visit *open = container_of(visit, struct open_visit, visit);
    list_remove(&open->link);
    uv_close((uv_handle_t *)&open->expiry, on_visit_closed);
}

void web_link_cut_owner(struct core *core, const char *id)
{
    list_each (link, &core->visits) {
        const struct open_visit *open = container_of(link, struct open_visit, link);
        if (strcmp(open->owner_id, id) == 0)
            open->on_cut(open->context);
    }
}

int web_link_delete(struct core *core, const struct actor *actor, const char *id,
                    struct json_callback callback, struct error *err)
{
    int rc = auth_permit(actor, ACCESS_MANAGE, err);
    if (rc == 0)
        rc = store_delete_link(core->store, actor->tenant, id, clock_wall_ms(), err);
    if (rc <= 0)
        return rc < 0 ? rc : error_refuse(err, ERROR_NOT_FOUND, "there is no link \"%s\"", id);
    audit_record(core,
                 (struct event){"link.deleted", actor, .data = json_pack("{ss}", "link_id", id)});
    list_each (link, &core->visits) {
        const struct open_visit *open = container_of(link, struct open_visit, link);
        if (strcmp(open->id, id) == 0)
            open->on_cut(open->context);
    }
    durable_reply(core, NULL, callback);
    return 0;
}
