/* What the loop and hutch-worker say to each other. A worker serves one request and exits.
 *
 * Every request begins with u32 flags and string workdir, and goes on as listed below. The worker
 * answers with any number of WORKER_RESULT messages, whose bytes join into one run of fields, and
 * then with WIRE_OK or WIRE_ERROR. The loop trusts none of it.
 *
 * An entry is: string path, u32 st_mode, u64 size_bytes, u64 modified_ms, string owner,
 * string link_target. With WORKER_DETAILED it goes on: string path as the caller named it,
 * string group, string resolved link target, u32 st_mode of that target or 0, metadata.
 * Metadata is a series of (string key, bytes value). A series is u32 1 before each item and u32 0
 * after the last. */
#pragma once

#include "hutch/wire/message.h"

enum worker_message {
    /* string path, range. WORKER_READY, and then the range's bytes on standard output. */
    WORKER_READ = WIRE_FIRST_TYPE,
    /* string path, u32 mode, u64 size_bytes, u32 is_gzipped, metadata. WORKER_READY, and then it
     * takes standard input up to its end, and WORKER_COMMIT. Gives an entry. */
    WORKER_WRITE,
    WORKER_STAT,    /* string path. Gives an entry. */
    WORKER_LIST,    /* string path, u32 depth (0: the default), string glob, u32 limit,
                       string cursor. Gives a series of entries, string next_cursor. */
    WORKER_DELETE,  /* string path, u32 recursive */
    WORKER_MKDIR,   /* string path, u32 must_be_new. Gives an entry. */
    WORKER_MOVE,    /* string from, string to, u32 overwrite. Gives an entry. */
    WORKER_COPY,    /* Likewise. */
    WORKER_PREPARE, /* string user, who gets the workdir if it has to be made. */
    /* Standard input is a file that holds a series of (string path, u32 mode, bytes content). */
    WORKER_UNPACK,
    /* Standard input is a file that holds a series of globs. Gives a series of (string path,
     * u32 st_mode, any number of bytes fields, an empty one). */
    WORKER_COLLECT,
    /* string path, u64 start_line, u64 end_line. Gives string text, u32 total_lines, u32 truncated,
     * u32 worker_charset. */
    WORKER_VIEW,
    /* string path, u32 all. Standard input is a file that holds string old, string new. Gives
     * u32 replaced. */
    WORKER_EDIT,
    /* string cwd. Standard input is a file that holds string patch. Gives a series of (string path,
     * u32 worker_change). */
    WORKER_PATCH,
    /* string path, string pattern, string glob, u32 limit. Gives a series of (string path,
     * u32 line, string text, u32 cut), u32 truncated, u32 skipped_files. */
    WORKER_SEARCH,
    /* WORKER_READY after a first scan, and a second scan after WORKER_COMMIT. Gives a series of
     * (string path, u32 worker_change), u32 truncated. */
    WORKER_TRACK,
    /* string path, u32 worker_archive. WORKER_READY, and then the archive on standard output. */
    WORKER_GET_ARCHIVE,
    /* string path. Takes standard input as WORKER_WRITE does. Gives u32 written. */
    WORKER_PUT_ARCHIVE,
    /* string path, u32 recursive, u32 with_entries. WORKER_READY, and then events on standard
     * output, each u32 worker_event, string path, string from, u32 is_directory. With
     * WORKER_DETAILED their paths are relative, and u32 has_entry and that entry follow. Each
     * WORKER_COMMIT asks for a WORKER_EVENT_CAUGHT_UP. */
    WORKER_WATCH,
    /* string path, u32 dpi, u32 count and that many u32 page numbers, u32 whether to stop at a
     * later one that is missing. Gives u32 total_pages, and a series of (u32 number, any number of
     * bytes fields, an empty one). */
    WORKER_RENDER,

    WORKER_RECEIVE_IMAGE = 96, /* hutch/wire/image.h describes this and the next. */
    WORKER_UNPACK_IMAGE,
    WORKER_MIRROR, /* See hutch/wire/mirror.h. */

    /* u32 rows, u32 cols. Then WORKER_RESULT messages bring a terminal's output, up to a
     * WORKER_COMMIT. Gives u32 cursor row, u32 cursor column, and a string for each row. */
    WORKER_SCREEN = 128,
    /* string root, string relative, range. As WORKER_READ, for a link: see files_serve(). */
    WORKER_SERVE,

    /* Standard input is a file of JSON: a tool as it is published, or {input_schema, input}. Gives
     * a string of JSON, {errors, warnings}. */
    WORKER_CHECK_TOOL = 192,

    /* u32 is_compressed, other than by gzip. Standard input is a file that holds an archive. Gives
     * a listing, as in hutch/base/skill_files.h. */
    WORKER_LIST_SKILL = 176,

    /* u64 size_bytes. The end of a pipe is not enough to go by: a daemon's death looks the same. */
    WORKER_COMMIT = 256,
    WORKER_READY,  /* After WORKER_READ, u64 size_bytes of the whole file. */
    WORKER_RESULT, /* bytes */
};

enum worker_flag {
    WORKER_ALLOW_PROTECTED = 1 << 0,
    /* The workdir is a volume. No path leads out of it, and changes are synced. */
    WORKER_IN_VOLUME = 1 << 1,
    WORKER_DETAILED = 1 << 2, /* See FILES_DETAILED. */
    /* The worker is root's. After the workdir comes string user, who owns what it makes. */
    WORKER_ON_BEHALF = 1 << 3,
};

enum worker_charset { WORKER_UTF8, WORKER_UTF16LE, WORKER_UTF16BE, WORKER_LATIN1 };

enum worker_change { WORKER_CREATED, WORKER_MODIFIED, WORKER_DELETED, WORKER_CHANGE_COUNT };

enum worker_archive { WORKER_TAR, WORKER_TAR_GZ, WORKER_ZIP };

enum worker_event {
    WORKER_EVENT_START,
    WORKER_EVENT_CREATED,
    WORKER_EVENT_MODIFIED,
    WORKER_EVENT_DELETED,
    WORKER_EVENT_MOVED,
    /* The rest come only with WORKER_DETAILED. */
    WORKER_EVENT_MOVED_OUT,
    WORKER_EVENT_ATTRIBUTES,
    WORKER_EVENT_CAUGHT_UP,
};

enum {
    WORKER_SOCKET_FD = 3,
    WORKER_MAX_DEPTH = 1000,
    WORKER_MAX_COLLECTED_FILES = 1000,
    WORKER_MAX_COLLECTED_BYTES = 16 * 1024 * 1024,
    WORKER_MAX_TEXT_BYTES = 32 * 1024 * 1024,
    WORKER_MAX_VIEW_BYTES = 256 * 1024,
    WORKER_MAX_MATCH_BYTES = 1024,
    WORKER_MAX_PATCHED_FILES = 500,    /* Each holds a descriptor until all are written. */
    WORKER_MAX_TRACKED_CHANGES = 1000, /* Of each kind. */
    WORKER_MAX_ARCHIVE_ENTRIES = 200000,
    WORKER_MAX_ARCHIVE_GIB = 16,
    WORKER_SCREEN_DPI = 96,
    WORKER_MAX_RENDERED_PAGES = 50,
    WORKER_MAX_RENDERED_BYTES = 16 * 1024 * 1024,
    WORKER_MAX_FINDINGS = 50,         /* Of each kind. */
    WORKER_MAX_METADATA_BYTES = 4096, /* Of a file's values, and its keys with their prefix. */
};

#define WORKER_PNG_SIGNATURE "\x89PNG\r\n\x1a\n"
#define WORKER_METADATA_PREFIX "user.e2b."
#define WORKER_NO_MODE UINT32_MAX
#define WORKER_NO_SIZE UINT64_MAX
