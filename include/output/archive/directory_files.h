/*
 * The blocking half of the directory store: objects as files below a top directory. It is safe on
 * any thread. Each function returns 0 or an errno value.
 *
 * Others may have written there, so below the top no symbolic link is followed, and only regular
 * files are read. `key` has no empty part, no "." and no "..".
 */
#pragma once

#include <errno.h>
#include <stdint.h>

#include "base/buf.h"
#include "output/archive/object_store.h"

/*
 * The status when the top is out of reach, as on a disk that is not mounted. It must not pass for a
 * missing file or an empty listing, on which a relay would base its next manifest.
 */
enum {
    FILES_ARE_AWAY = ENOMEDIUM
};

struct file_to_put {
    const char *top, *key;
    struct bytes content;
    int64_t deadline_ms;  /* by clock_ms. After it the file does not get its name: ETIMEDOUT */
    bool has_synced_path; /* the directories down to it are known to be on the disk */
    bool names_draft;     /* do as on a file system that has no unnamed files (O_TMPFILE) */
};

/*
 * Makes the directories, including the top but not its parent. The file gets its name when it is
 * whole and synced. EEXIST: the name is taken.
 */
int directory_files_put(const struct file_to_put *file);

/* ENOENT: it is missing, or no regular file. EFBIG: it has more than `max_bytes`. */
int directory_files_get(const char *top, const char *key, size_t max_bytes, struct buf *content);

struct file_list {
    struct buf keys; /* each ended by a NUL */
    size_t count;
    bool has_more;
};

/*
 * Lists all but directories, and reads only those directories that can hold keys of the range. A
 * directory that is nested too deep is listed like a file. A top that is missing from its parent
 * has no keys. E2BIG: a directory has more than FILES_MAX_ENTRIES.
 */
int directory_files_list(const char *top, struct object_range range, struct file_list *list);

enum {
    FILES_MAX_DEPTH = 16,
    FILES_MAX_ENTRIES = 4000000, /* over 1,000 objects a second */
};
