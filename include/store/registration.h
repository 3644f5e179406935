/* Stores a file's streams and endpoint types in the database: what all relays must agree on. */
#pragma once

#include "config/config.h"
#include "pg/query.h"

struct registered_stream {
    int64_t id;
    enum {
        REGISTERED_SAME,
        REGISTERED_ADDED,
        REGISTERED_CHANGED,
        REGISTERED_ABSENT,  /* in the database, but not in the file */
        REGISTERED_REMOVED, /* in the file, but only `migrate` brings it back */
    } change;
    const char *name, *warning; /* they last as long as the rows; the warning may be empty */
};

/* A relay's registration. It yields a row for each stream of the file or the database. */
struct query *registration_register(const struct config *config, bool notify);
struct registered_stream registration_read(const PGresult *rows, int row);

/* Whether a retry would not help, as with a filter that the database's encoding cannot hold. */
bool registration_is_refused(const struct answer *answer);

/* Ends the waits for retries and cooldowns that a stream's earlier settings caused. */
struct query *registration_end_waits(int64_t stream);

/* Appends the JSON that the routine `register` takes. */
void registration_add_json(struct buf *out, const struct config *config);

/* Appends its other JSON: where each stream sends, without secrets. It skips an unresolved URL. */
void registration_add_destinations(struct buf *out, const struct config *config);

/* Appends a statement of its own that registers the streams, as `migrate` does. */
void registration_add_script(struct buf *out, const struct config *config);

/* Whether the database would be told the same about both. */
bool registration_equal(const struct config *a, const struct config *b);
