/* Objects, their versions, and the one decision of what to do with each. */
#include "mirror.h"

#include "content.h"
#include "mirror_key.h"
#include "request.h"

#include "hutch/base/id.h"
#include "hutch/base/memory.h"

#include <errno.h>
#include <nettle/md5.h>
#include <string.h>
#include <unistd.h>

enum { USER_ID = 1000, MAX_ID = 65535 };

static const struct {
    mode_t type;
    const char *name;
} types[] = {{S_IFREG, "file"}, {S_IFDIR, "directory"}, {S_IFLNK, "symlink"}};

bool version_equal(const struct version *a, const struct version *b)
{
    return strcmp(a->text, b->text) == 0;
}

static struct version finish(struct md5_ctx *hash)
{
    struct version version = {0};
    uint8_t digest[MD5_DIGEST_SIZE];
    md5_digest(hash, sizeof(digest), digest);
    id_hex(version.text, digest, sizeof(digest));
    return version;
}

struct version version_of_bytes(const void *data, size_t size)
{
    struct md5_ctx hash;
    md5_init(&hash);
    md5_update(&hash, size, data);
    return finish(&hash);
}

int version_of_file(int fd, uint64_t max_bytes, int copy_fd, struct version *version)
{
    static char space[256 * 1024];
    struct md5_ctx hash;
    md5_init(&hash);
    while (max_bytes) {
        if (request_cancelled())
            return -ECANCELED;
        ssize_t size = read(fd, space, max_bytes < sizeof(space) ? max_bytes : sizeof(space));
        if (size < 0)
            return -errno;
        if (!size)
            break;
        md5_update(&hash, (size_t)size, (const uint8_t *)space);
        max_bytes -= (uint64_t)size;
        int rc = copy_fd < 0 ? 0 : content_write(copy_fd, space, (size_t)size);
        if (rc < 0)
            return rc;
    }
    *version = finish(&hash);
    return 0;
}

uint64_t mirror_stamp(const struct stat *status)
{
    const int64_t facts[] = {(int64_t)status->st_ino, status->st_size,
                             status->st_ctim.tv_sec,  status->st_ctim.tv_nsec,
                             status->st_mtim.tv_sec,  status->st_mtim.tv_nsec};
    struct version digest = version_of_bytes(facts, sizeof(facts));
    return strtoull(digest.text + MD5_DIGEST_SIZE, NULL, 16) | 1;
}

/* The API makes the files in uploads/, and mostly a session's user the others. */
struct attributes attributes_usual(const char *path)
{
    if (strncmp(path, "uploads/", strlen("uploads/")) == 0)
        return (struct attributes){S_IFREG | 0644, 0, 0, path, ""};
    return (struct attributes){S_IFREG | 0666, USER_ID, USER_ID, path, ""};
}

/* "TYPE MODE UID GID", then a NUL before each of the path and the target. */
struct buffer attributes_encode(const struct attributes *attributes)
{
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].type == (attributes->mode & S_IFMT))
            buffer_append_text(&text, types[i].name);
    buffer_printf(&text, " %04o %u %u%c%s%c%s", attributes->mode & ACCESSPERMS, attributes->uid,
                  attributes->gid, 0, attributes->path, 0, attributes->target);
    return text;
}

int attributes_decode(const struct buffer *text, struct attributes *attributes)
{
    const char *head = buffer_text(text);
    size_t path_at = strlen(head) + 1;
    if (path_at >= text->size || path_at + strlen(head + path_at) >= text->size)
        return -EBADMSG;
    struct attributes found = {.path = head + path_at};
    found.target = found.path + strlen(found.path) + 1;
    size_t name_size = strcspn(head, " ");
    char *at = NULL;
    found.mode = strtoul(head + name_size, &at, 8) & ACCESSPERMS;
    found.uid = (uid_t)strtoul(at, &at, 10);
    found.gid = (gid_t)strtoul(at, &at, 10);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strncmp(head, types[i].name, name_size) == 0)
            found.mode |= types[i].type;
    auto_buffer struct buffer again = attributes_encode(&found);
    if (!name_size || again.size != text->size || memcmp(again.data, head, again.size) != 0 ||
        found.uid > MAX_ID || found.gid > MAX_ID || mirror_key_check_path(found.path) < 0 ||
        S_ISLNK(found.mode) != (*found.target != 0))
        return -EBADMSG;
    *attributes = found;
    return 0;
}

char *attributes_key(const char *path)
{
    struct version digest = version_of_bytes(path, strlen(path));
    return memory_format(MIRROR_ATTRIBUTES "%s", digest.text);
}

void objects_add(struct objects *objects, struct object *object)
{
    if ((objects->count & (objects->count - 1)) == 0)
        objects->at = memory_resize(objects->at, 2 * objects->count + 1, sizeof(struct object *));
    objects->at[objects->count++] = object;
}

void objects_free(struct objects *objects)
{
    free(objects->at);
    *objects = (struct objects){0};
}

struct objects objects_batch(const struct objects *all, size_t *next, bool by_size_here)
{
    struct objects batch = {all->at + *next};
    for (uint64_t size_bytes = 0; *next < all->count && batch.count < MIRROR_BATCH_OBJECTS &&
                                  size_bytes < MIRROR_BATCH_BYTES;
         ++*next, batch.count++)
        size_bytes += by_size_here ? all->at[*next]->size_here : all->at[*next]->size_there;
    return batch;
}

struct object *mirror_object(struct mirror *mirror, const char *key, const char *path)
{
    struct object *object = map_get(&mirror->objects_by_key, key);
    if (!object) {
        object = memory_alloc(sizeof(*object));
        object->key = memory_strdup(key);
        object->is_file = strncmp(key, MIRROR_FILES, strlen(MIRROR_FILES)) == 0;
        map_put(&mirror->objects_by_key, key, object);
        objects_add(&mirror->objects, object);
    }
    if (!object->path)
        object->path = memory_strdup(path);
    return object;
}

enum step object_step(const struct object *object)
{
    bool changed_here = !version_equal(&object->here, &object->base_here);
    bool changed_there = !version_equal(&object->there, &object->base_there);
    bool is_here = object->here.text[0];
    bool is_there = object->there.text[0];
    if (version_equal(&object->here, &object->there))
        return STEP_NONE;
    /* A change on one side outweighs a removal on the other. */
    if (changed_here && is_here)
        return changed_there && is_there ? STEP_CONFLICT : STEP_SEND;
    if (changed_there)
        return is_there ? STEP_FETCH : STEP_REMOVE_HERE;
    return changed_here ? STEP_REMOVE_THERE : STEP_NONE;
}

void object_settle(struct object *object)
{
    object->base_here = object->here;
    object->base_there = object->there;
    object->base_stamp = object->is_fresh ? 0 : object->stamp;
    object->sending = (struct version){0};
}

void mirror_note(struct mirror *mirror, bool *lacks, const struct error *problem)
{
    if (!mirror->lacks_here && !mirror->lacks_there)
        mirror->problem = *problem;
    *lacks = true;
}
