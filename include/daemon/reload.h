/*
 * SIGHUP: reads the file again, off the loop, and proposes it to the sources. The last valid file
 * wins, and a bad one changes nothing.
 */
#pragma once

#include "daemon/service.h"
#include "daemon/sources.h"

struct reload_setup {
    uv_loop_t *loop;
    struct sources *sources;
    struct service *service;
};

struct reload;

struct reload *reload_open(const struct reload_setup *setup);
void reload_close(struct reload *reload);

/* The relay is stopping, so SIGHUP is ignored from now on. */
void reload_stop(struct reload *reload);

/* What became of a proposed file. */
void reload_accept(struct reload *reload);
void reload_refuse(struct reload *reload, const struct error *why);

/* Whether the last file was refused, so that an older one is in force. */
bool reload_has_failed(const struct reload *reload);

/* Ends systemd's wait for a reload, if it waits. Accepting and refusing do that too. */
void reload_release_manager(struct reload *reload);

/* Logs as the file says from now on, and logs the file's warnings. */
void reload_apply_logging(const struct config *config);

/* Warns of each setting that differs, but keeps the value that the relay started with. */
void reload_name_what_needs_restart(const struct config *old, const struct config *new);
