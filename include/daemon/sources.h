/*
 * All the databases that the process serves: the file's and, with database.citus, each worker of
 * its cluster. Each is a source. A function here applies its namesake in source/source.h to all of
 * them.
 *
 * No node waits for another. A file is in force as soon as one node has taken it, and the others
 * take it when they can. An error that would end the relay if it came from the file's own database
 * is only logged if it comes from a worker. A job (see run_is_job) leaves such a worker out, and
 * fails once it has served the others.
 */
#pragma once

#include "daemon/metrics.h"
#include "daemon/node_migrator.h"
#include "source/source.h"

struct sources;

/* `setup` is that of the file's own database, and its callbacks are called as for one source. */
struct sources *sources_open(const struct source_setup *setup, node_migrate_fn *migrate_node);
struct totals sources_close(struct sources *sources);

void sources_propose(struct sources *sources, struct config *config);
struct config *sources_config(const struct sources *sources);
struct config *sources_settled_config(const struct sources *sources);
void sources_refresh(struct sources *sources, struct config *config);

struct sources_status {
    size_t nodes, connected;
    size_t writable;      /* connected, and not refusing writes */
    bool is_registered;   /* some node has taken a file of this relay's */
    bool has_maintenance; /* on any node; likewise the next */
    bool has_leases;
    bool has_made_passes;                  /* on every node */
    size_t streams, open_breakers, paused; /* the most on any node */
    size_t workers;                        /* on all nodes together */
};

struct sources_status sources_status(const struct sources *sources);

/* Sets the nodes of `metrics`, which last until the loop's next turn. */
void sources_observe(struct sources *sources, struct metrics *metrics);

/* False if a job has left a node of the cluster out, or has not reached it yet. */
bool sources_check_all_served(const struct sources *sources, struct error *error);

bool sources_are_drained(struct sources *sources);
void sources_stop(struct sources *sources);
void sources_abandon(struct sources *sources);
bool sources_finish_stopping(struct sources *sources);
