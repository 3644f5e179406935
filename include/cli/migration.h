/* What `migrate` and `run --migrate` do: bring the schema up to date and register the streams. */
#pragma once

#include <cJSON.h>
#include <libpq-fe.h>

#include "base/buf.h"
#include "base/error.h"
#include "store/cluster.h"

struct migrated_stream {
    const char *name;
    const char *change;  /* "added", "changed", "same", or "absent" from the file */
    cJSON *settings;     /* if changed, {"key": {"from": old, "to": new}}; otherwise NULL */
    const char *warning; /* a consequence that the operator may not have meant, or NULL */
};

struct migrated_type {
    const char *name;
    const char *change; /* "added", "changed", "same" or "retired" */
    cJSON *settings;    /* as a stream's */
};

struct migration {
    const char *schema_change; /* "created", "upgraded" or "unchanged" */
    struct migrated_stream *streams;
    size_t stream_count;
    struct migrated_type *types; /* of endpoints */
    size_t type_count;
    const char *warning;        /* or NULL */
    PGresult *rows, *type_rows; /* own the texts */
};

/* What became of one database. Without Citus, `node` is NULL. */
struct migration_result {
    const char *node;
    const struct migration *migration; /* NULL: it has failed, with `error` */
    struct error error;
};

typedef void migration_report_fn(const struct migration_result *result, void *context);

enum migration_outcome {
    MIGRATION_DONE,
    MIGRATION_LACKS_WORKER, /* a Citus worker has failed, and the other nodes are migrated */
    MIGRATION_FAILED,
};

/*
 * Migrates the file's database and then, with database.citus, each worker, and reports on each.
 * It blocks. A database takes one transaction, so no event finds a new schema without its streams.
 */
enum migration_outcome migration_run(const struct config *config, migration_report_fn *report,
                                     void *context);

/* For a running relay: see node_migrate_fn in daemon/node_migrator.h. */
bool migration_create_on_worker(const struct config *config, const struct database_config *cluster,
                                const struct cluster_node *worker, bool *was_created,
                                struct error *error);

/* Appends one member of `settings`, as in: allow: ["*"] -> ["order.*"] */
void migration_describe_setting(struct buf *out, const cJSON *setting);

/* Logs what has changed, if anything has. */
void migration_log(const struct migration *migration, const char *schema, const char *node);
