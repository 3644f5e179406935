/*
 * The whole configuration as one read-only struct, counted by reference. config/load.h makes one
 * from a file. No string is NULL.
 */
#pragma once

#include "base/log.h"
#include "config/endpoint_type.h"
#include "config/named_files.h"
#include "config/sealing.h"
#include "config/stream_config.h"

#define CONFIG_FOREVER INT64_MAX

struct database_config {
    struct secret url, listen_url;
    const char *schema; /* 1 to 63 letters, digits, '_' and '-' */
    int64_t poll_interval_ms;
    bool notify;
    int64_t lease_ms;
    bool citus; /* `url` names the coordinator of a Citus cluster */
};

struct endpoints_config {
    const struct endpoint_type **types; /* in the order of the file */
    size_t type_count;
    struct keyring keyring; /* complete only with CONFIG_NEEDS_EVERYTHING */
    int64_t max_per_tenant;
    int64_t max_in_flight; /* requests of all endpoints together, in each relay */

    /* As the file has them. `keyring` and each type's `settings->guard` follow from these. */
    struct secret_list secret_keys;
    struct text_list allow_networks, deny_networks;
};

struct config {
    const char *path;
    const struct output_kind *const *outputs; /* the table that it was loaded with */
    struct database_config database;
    const char *admin_listen;
    enum log_level log_level;
    enum log_format log_format;
    int64_t shutdown_timeout_ms;
    int64_t retain_events_ms, retain_dead_ms, retain_attempts_ms; /* or CONFIG_FOREVER */
    int64_t max_memory_bytes;             /* the relay's budget for the events that it holds */
    const struct stream_config **streams; /* in the order of the file */
    size_t stream_count;
    struct endpoints_config endpoints;
    struct text_list warnings; /* "FILE:LINE:COLUMN: what", for `check` and the log */

    struct named_files files;  /* the secrets' files and the TLS files that were read */
    struct bytes text;         /* of the file itself, for config_refresh; empty without `files` */
    size_t stale_stream_count; /* those that keep an older secret or certificate than is on disk */
};

/* Which ${...} references must resolve. The others are left empty and their values unchecked. */
enum config_needs {
    CONFIG_NEEDS_NOTHING,  /* only those in keys that `migrate` stores in the database */
    CONFIG_NEEDS_DATABASE, /* those, and the `database` section */
    CONFIG_NEEDS_EVERYTHING,
};

/* Both are safe on any thread. A stream that was retained by itself outlives the last release. */
struct config *config_retain(struct config *config);
void config_release(struct config *config);

/* A binary search. NULL if there is no stream of that name. */
const struct stream_config *config_stream(const struct config *config, const char *name);

/* NULL if there is no type of that name. To keep it past the file, retain its `settings`. */
const struct endpoint_type *config_endpoint_type(const struct config *config, const char *name);

/* For config/load.c: zeroed, with one reference. What it points to goes in the arena. */
struct config *config_new(void);
struct arena *config_arena(struct config *config);

/* Adds a stream under a name that is new, and takes over the caller's reference to it. */
void config_add_stream(struct config *config, const struct stream_config *stream);
