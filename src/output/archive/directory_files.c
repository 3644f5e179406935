#include "output/archive/directory_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/prefix.h"
#include "base/timer.h"

#define DRAFT_PREFIX ".draft-"

enum {
    DRAFT_NAME_SIZE = sizeof DRAFT_PREFIX - 1 + 16,
    /* Events are not for every user's eyes, whatever the umask. */
    DIRECTORY_MODE = 0770,
    FILE_MODE = 0660,
    AS_DIRECTORY = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
};

static int errno_unless(bool succeeded)
{
    return succeeded ? 0 : errno;
}

/* Closes `fd`, and returns `result` with errno as it was. */
static int after_closing(int fd, int result)
{
    int saved = errno;
    (void)close(fd);
    errno = saved;
    return result;
}

/* After `sudo outboxd ping`, the relay's own user must still be able to write there. */
static void give_to_owner_of(int directory, int fd)
{
    struct stat owner;
    if (geteuid() == 0 && fstat(directory, &owner) == 0 &&
        fchown(fd, owner.st_uid, owner.st_gid) != 0)
        return; /* it stays root's */
}

enum descent {
    DESCENT_OPENS,
    DESCENT_MAKES,
    DESCENT_MAKES_AND_SYNCS, /* also what another thread or relay has just made */
};

/* These four return a descriptor, or -1 and errno. This one closes `parent`. */
static int descend(int parent, const char *name, int flags, enum descent descent)
{
    int fd = openat(parent, name, AS_DIRECTORY | flags);
    bool is_missing = fd < 0 && errno == ENOENT && descent != DESCENT_OPENS;
    if (is_missing) {
        bool has_made = mkdirat(parent, name, DIRECTORY_MODE) == 0;
        if (has_made || errno == EEXIST)
            fd = openat(parent, name, AS_DIRECTORY | flags);
        if (has_made && fd >= 0)
            give_to_owner_of(parent, fd);
    }
    if (fd >= 0 && (is_missing || descent == DESCENT_MAKES_AND_SYNCS) && fsync(parent) != 0)
        fd = after_closing(fd, -1);
    return after_closing(parent, fd);
}

static int open_existing(const char *path)
{
    int fd = open(path, AS_DIRECTORY);
    if (fd < 0 && errno == ENOENT)
        errno = FILES_ARE_AWAY;
    return fd;
}

/* ENOENT: its parent is there, but the top has not been made. */
static int open_top(const char *top, enum descent descent)
{
    int fd = open_existing(top);
    const char *slash = strrchr(top, '/');
    if (fd >= 0 || errno != FILES_ARE_AWAY || !slash)
        return fd;
    char *above = mem_printf("%.*s/", (int)(slash - top), top);
    fd = open_existing(above);
    free(above);
    return fd < 0 ? fd : descend(fd, slash + 1, 0, descent);
}

/* From the top, in `fd`, to the directory of the key's file. Leaves the file's name in `key`. */
static int open_directory_of(int fd, const char **key, enum descent descent)
{
    for (const char *slash = strchr(*key, '/'); fd >= 0 && slash; slash = strchr(*key, '/')) {
        char *name = mem_printf("%.*s", (int)(slash - *key), *key);
        fd = descend(fd, name, O_NOFOLLOW, descent);
        free(name);
        *key = slash + 1;
    }
    return fd;
}

/* Putting */

static int fill(int directory, int fd, const struct file_to_put *file)
{
    give_to_owner_of(directory, fd);
    for (size_t at = 0; at < file->content.size;) {
        ssize_t written = write(fd, file->content.data + at, file->content.size - at);
        if (written < 0 && errno != EINTR)
            return errno;
        at += written < 0 ? 0 : (size_t)written;
    }
    if (fsync(fd) != 0)
        return errno;
    /* An object that appears long after the time in its name would be missed by the sealer. */
    return clock_ms() > file->deadline_ms ? ETIMEDOUT : 0;
}

/* A crash leaves nothing behind. EOPNOTSUPP: the file system cannot do it, or /proc is absent. */
static int put_by_unnamed_draft(int directory, const char *name, const struct file_to_put *file)
{
    int fd = openat(directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, FILE_MODE);
    if (fd < 0)
        return errno;
    int status = fill(directory, fd, file);
    if (status == 0) {
        char *path = mem_printf("/proc/self/fd/%d", fd);
        status = errno_unless(linkat(AT_FDCWD, path, directory, name, AT_SYMLINK_FOLLOW) == 0);
        free(path);
    }
    return after_closing(fd, status == ENOENT ? EOPNOTSUPP : status);
}

/* NFS has only links for this, and some other file systems have none. */
static int rename_unless_taken(int directory, const char *from, const char *to)
{
    if (renameat2(directory, from, directory, to, RENAME_NOREPLACE) == 0)
        return 0;
    return errno_unless(errno == EINVAL && linkat(directory, from, directory, to, 0) == 0);
}

static int put_by_named_draft(int directory, const char *name, const struct file_to_put *file)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return errno;
    char draft[DRAFT_NAME_SIZE + 1];
    (void)snprintf(draft, sizeof draft, DRAFT_PREFIX "%016" PRIx64, random);
    int fd = openat(directory, draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, FILE_MODE);
    if (fd < 0)
        return errno;
    int status = after_closing(fd, fill(directory, fd, file));
    if (status == 0)
        status = rename_unless_taken(directory, draft, name);
    (void)unlinkat(directory, draft, 0);
    return status;
}

int directory_files_put(const struct file_to_put *file)
{
    const char *name = file->key;
    int directory =
        open_directory_of(open_top(file->top, DESCENT_MAKES), &name,
                          file->has_synced_path ? DESCENT_MAKES : DESCENT_MAKES_AND_SYNCS);
    if (directory < 0)
        return errno;
    int status = file->names_draft ? EOPNOTSUPP : put_by_unnamed_draft(directory, name, file);
    if (status == EOPNOTSUPP)
        status = put_by_named_draft(directory, name, file);
    if ((status == 0 || status == EEXIST) && fsync(directory) != 0)
        status = errno;
    return after_closing(directory, status);
}

/* Getting */

static int read_whole(int fd, size_t max_bytes, struct buf *content)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return errno;
    if (!S_ISREG(file.st_mode))
        return ENOENT;
    if ((uint64_t)file.st_size > max_bytes)
        return EFBIG;
    size_t room = (size_t)file.st_size + 1; /* a byte more shows that it grows */
    char *data = buf_room(content, room);
    while (content->size < room) {
        ssize_t size = read(fd, data + content->size, room - content->size);
        if (size == 0)
            break;
        if (size < 0 && errno != EINTR)
            return errno;
        content->size += size < 0 ? 0 : (size_t)size;
    }
    return content->size > max_bytes ? EFBIG : 0;
}

/* It looks before it opens, since merely opening a device can have an effect. */
static int read_file(int directory, const char *name, size_t max_bytes, struct buf *content)
{
    struct stat file;
    if (fstatat(directory, name, &file, AT_SYMLINK_NOFOLLOW) != 0)
        return errno;
    if (!S_ISREG(file.st_mode))
        return ENOENT;
    int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? errno : after_closing(fd, read_whole(fd, max_bytes, content));
}

int directory_files_get(const char *top, const char *key, size_t max_bytes, struct buf *content)
{
    int directory = open_directory_of(open_existing(top), &key, DESCENT_OPENS);
    if (directory < 0)
        return errno == ELOOP || errno == ENOTDIR ? ENOENT : errno;
    return after_closing(directory, read_file(directory, key, max_bytes, content));
}

/* Listing */

struct walk {
    struct object_range range;
    struct buf path; /* of the directory in hand, from the top: empty, or with a final '/' */
    struct file_list *list;
};

/* The names in one directory. A directory's ends in '/', so that they sort as their keys do. */
struct entries {
    char **names;
    size_t count, capacity;
};

static bool may_be_in_range(const struct object_range *range, const char *key, bool is_directory)
{
    if (is_directory)
        return (starts_with(key, range->prefix) || starts_with(range->prefix, key)) &&
               (strcmp(key, range->after) > 0 || starts_with(range->after, key));
    return starts_with(key, range->prefix) && strcmp(key, range->after) > 0;
}

static bool is_hidden(const char *name, int depth)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
           (depth == 0 && strcmp(name, "lost+found") == 0) ||
           (starts_with(name, DRAFT_PREFIX) && strlen(name) == DRAFT_NAME_SIZE &&
            !strchr(name + 1, '.'));
}

static bool is_directory(DIR *directory, const struct dirent *entry)
{
    struct stat file;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(directory), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(file.st_mode);
}

static int read_entries(struct walk *walk, DIR *directory, int depth, struct entries *entries)
{
    size_t path_size = walk->path.size;
    for (size_t seen = 0; seen <= FILES_MAX_ENTRIES; seen++) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            return errno;
        if (is_hidden(entry->d_name, depth))
            continue;
        bool descends = depth < FILES_MAX_DEPTH && is_directory(directory, entry);
        buf_add_text(&walk->path, entry->d_name);
        buf_add_text(&walk->path, descends ? "/" : "");
        if (may_be_in_range(&walk->range, buf_text(&walk->path), descends)) {
            if (entries->count == entries->capacity) {
                entries->capacity = 2 * entries->capacity + 16;
                entries->names = mem_resize(entries->names, entries->capacity, sizeof(char *));
            }
            entries->names[entries->count++] = mem_strdup(walk->path.data + path_size);
        }
        walk->path.size = path_size;
    }
    return E2BIG;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int list_directory(struct walk *walk, int fd, int depth);

// NOLINTNEXTLINE(misc-no-recursion): FILES_MAX_DEPTH bounds it
static int list_entry(struct walk *walk, int directory, char *name, int depth)
{
    struct file_list *list = walk->list;
    size_t path_size = walk->path.size;
    int status = 0;
    buf_add_text(&walk->path, name);
    char *slash = strchr(name, '/');
    if (slash) {
        *slash = '\0';
        int fd = openat(directory, name, AS_DIRECTORY | O_NOFOLLOW);
        status = fd < 0 ? errno : list_directory(walk, fd, depth + 1);
    } else if (list->count == walk->range.limit) {
        list->has_more = true;
    } else {
        buf_add(&list->keys, buf_bytes(&walk->path));
        buf_add_char(&list->keys, '\0');
        list->count++;
    }
    walk->path.size = path_size;
    return status;
}

/* Closes `fd`. */
// NOLINTNEXTLINE(misc-no-recursion): FILES_MAX_DEPTH bounds it
static int list_directory(struct walk *walk, int fd, int depth)
{
    DIR *directory = fdopendir(fd);
    if (!directory)
        return after_closing(fd, errno);
    struct entries entries = {0};
    int status = read_entries(walk, directory, depth, &entries);
    if (entries.count > 0)
        qsort(entries.names, entries.count, sizeof *entries.names, compare_names);
    for (size_t i = 0; i < entries.count; i++) {
        if (status == 0 && !walk->list->has_more)
            status = list_entry(walk, fd, entries.names[i], depth);
        free(entries.names[i]);
    }
    free(entries.names);
    (void)closedir(directory);
    return status;
}

int directory_files_list(const char *top, struct object_range range, struct file_list *list)
{
    int fd = open_top(top, DESCENT_OPENS);
    if (fd < 0)
        return errno_unless(errno == ENOENT);
    struct walk walk = {.range = range, .list = list};
    int status = list_directory(&walk, fd, 0);
    buf_free(&walk.path);
    return status;
}
