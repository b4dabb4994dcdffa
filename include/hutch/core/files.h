/* File calls on a session. A worker inside the session does the work, so the daemon never resolves
 * a path. Each request is an object that has passed the call's table. No event comes before the
 * starting function returns, and none after the closing one. */
#pragma once

#include "hutch/core/auth.h"
#include "hutch/data/fields.h"
#include "hutch/wire/range.h"

#include <sys/types.h>

struct session;

/* `user`, and `user` with `allow_protected`. The tables below include one or the other. */
extern const struct field files_reader_fields[];
extern const struct field files_writer_fields[];

extern const struct field files_path_fields[]; /* A download, and FILES_STAT. */
extern const struct field files_upload_fields[];
extern const struct field files_list_fields[];
extern const struct field files_delete_fields[];
extern const struct field files_mkdir_fields[];
extern const struct field files_move_fields[]; /* FILES_COPY too. */
extern const struct field files_view_fields[];
extern const struct field files_edit_fields[];
extern const struct field files_patch_fields[];
extern const struct field files_search_fields[];
extern const struct field files_get_archive_fields[];
extern const struct field files_put_archive_fields[];
extern const struct field files_watch_fields[];
extern const struct field files_render_fields[];

/* A front sets this in a request, to keep the call within the session's volume. No table has it. */
#define FILES_IN_VOLUME "in_volume"
/* Likewise for a rendering: of its `pages` only the first has to exist. */
#define FILES_FEWER_PAGES "fewer_pages"

/* Nor has any table the following. Each is a boolean, but for the last. */

/* Entries also have `named_path`, whose symlinks are not followed, `group`, `st_mode` and perhaps
 * `metadata`; and for a symlink that leads somewhere, `resolved_target` and `target_st_mode`. Only
 * a directory can be watched, and its events are finer: see files_watch_read(). An upload
 * gives a file that exists to `user`, and a move onto itself succeeds. */
#define FILES_DETAILED "detailed"
/* If the session allows root, the call has root's rights, and `user` only has the home and owns
 * what is new. */
#define FILES_AS_ROOT "as_root"
/* For FILES_MKDIR: a directory that exists is ERROR_NAME_IN_USE. */
#define FILES_MUST_BE_NEW "must_be_new"
/* For a detailed watch: an event has the `entry` of a file that is still there. */
#define FILES_WITH_ENTRIES "with_entries"
/* For an upload: the bytes are gzip data, and the file is what they expand to. */
#define FILES_GZIPPED "gzipped"
/* For an upload: an object of strings, which the file keeps as extended attributes. */
#define FILES_METADATA "metadata"

/* Takes `result`. After a failure that is NULL and `err` is not. */
typedef void files_done_fn(void *context, json_t *result, const struct error *err);

/* Calls with one result: NULL for a delete, or else the object that docs/openapi.yaml gives. */

enum files_operation {
    FILES_STAT,
    FILES_LIST,
    FILES_DELETE,
    FILES_MKDIR,
    FILES_MOVE,
    FILES_COPY,
    FILES_VIEW,
    FILES_EDIT,
    FILES_PATCH,
    FILES_SEARCH,
    FILES_RENDER,
};

struct files_job;

int files_start(struct session *session, const struct actor *actor, enum files_operation operation,
                const json_t *request, files_done_fn *on_done, void *context,
                struct files_job **job, struct error *err);

/* Must be called once, from `on_done` or later, or earlier to cancel. Accepts NULL. */
void files_job_close(struct files_job *job);

/* Transfers, whose bytes are never held. */

struct files_transfer;

struct files_transfer_events {
    /* The file is open and the bytes may flow. For a download, `size_bytes` is the whole file's. */
    void (*on_ready)(void *context, uint64_t size_bytes);
    /* files_read() or files_write() is worth calling again. */
    void (*on_wake)(void *context);
    /* An upload's entry or failure. A download gets only a failure, and only in the place of
     * on_ready: after that, files_read() tells. */
    files_done_fn *on_done;
};

/* Gives the bytes of range_fit(range, size_bytes). */
int files_download(struct session *session, const json_t *request, struct range range,
                   const struct files_transfer_events *events, void *context,
                   struct files_transfer **transfer, struct error *err);

/* A download for a link. `root` is absolute and holds no symlink, and nothing outside it is
 * reached. `relative` is "" for a root that is a file, and otherwise starts with "/". If it ends
 * with "/" it gives that directory's index.html, or a listing in HTML. Any other directory is
 * ERROR_CONFLICT. */
int files_serve(struct session *session, const char *root, const char *relative, struct range range,
                const struct files_transfer_events *events, void *context,
                struct files_transfer **transfer, struct error *err);

/* A tree as an archive, whose size is not known beforehand. */
int files_get_archive(struct session *session, const json_t *request,
                      const struct files_transfer_events *events, void *context,
                      struct files_transfer **transfer, struct error *err);
const char *files_archive_media_type(const json_t *request);

/* Returns a count, or -EAGAIN to wait for on_wake. It gives 0 only after the last byte: a file that
 * shrinks or a worker that dies gives -EIO. */
ssize_t files_read(struct files_transfer *transfer, char *space, size_t size);

/* `size_bytes` is -1 if it is not known. It serves to refuse at once what the disk cannot hold. */
int files_upload(struct session *session, const struct actor *actor, const json_t *request,
                 int64_t size_bytes, const struct files_transfer_events *events, void *context,
                 struct files_transfer **transfer, struct error *err);

/* An upload that is unpacked. Its result is {written}. */
int files_put_archive(struct session *session, const struct actor *actor, const json_t *request,
                      const struct files_transfer_events *events, void *context,
                      struct files_transfer **transfer, struct error *err);

/* Returns how many bytes it took. After fewer than `size`, on_wake or on_done follows. */
size_t files_write(struct files_transfer *transfer, const char *data, size_t size);

/* All bytes are written. Nothing changes in the session unless this is called. */
void files_commit(struct files_transfer *transfer);

/* Must be called once, from an event or not. Accepts NULL. */
void files_transfer_close(struct files_transfer *transfer);

/* Watches, whose events come as a download's do. The first has the type "start". */

struct files_watch;

int files_watch_start(struct session *session, const json_t *request,
                      const struct files_transfer_events *events, void *context,
                      struct files_watch **watch, struct error *err);

/* Returns 1 with an array of {type, path, from?, is_directory}, -EAGAIN to wait for on_wake, 0 once
 * the watched directory has gone, or -EIO with `err`. Events that are not read wait in the session.
 * A detailed watch has relative paths, and the types "moved_out" and "attributes" too. */
int files_watch_read(struct files_watch *watch, json_t **events, struct error *err);

/* Must be called once, from an event or not. Accepts NULL. */
void files_watch_close(struct files_watch *watch);
