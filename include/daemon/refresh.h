/*
 * Picks up the secrets' files and TLS files that are replaced on disk, without a signal. It polls
 * with stat, off the loop, because inotify misses a swapped symbolic link further up the path and
 * a change on a network file system. The configuration file itself is read only at a SIGHUP.
 */
#pragma once

#include "daemon/sources.h"

struct refresh_setup {
    uv_loop_t *loop;
    struct sources *sources;

    void *context;
    /* A file has changed, and the sources are about to get `config`. */
    void (*changed)(void *context, const struct config *config);
};

struct refresh;

struct refresh *refresh_open(const struct refresh_setup *setup);
void refresh_close(struct refresh *refresh);

/* Whether a file on disk cannot be used, so that its former content is in force. */
bool refresh_has_failed(const struct refresh *refresh);
