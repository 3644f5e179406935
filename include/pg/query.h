/*
 * A statement with its parameters, on its way to the database. Each is a transaction of its own
 * and relies on nothing of the connection, so it works through a pooler. Results are binary.
 */
#pragma once

#include <libpq-fe.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/i64_vec.h"

/* It lasts until the callback returns. */
struct answer {
    const PGresult *rows; /* NULL: it failed */
    bool lost;            /* with its connection, so it may have been committed after all */
    char state[6];        /* the SQLSTATE, or "" */
    struct error error;
};

typedef void query_done_fn(void *context, const struct answer *answer);

enum {
    QUERY_MAX_PARAMETERS = 22
};

struct query {
    struct query *next; /* in its pool's lane */
    uint64_t ticket;    /* the order in which queries came to the pool */
    uint64_t round;
    const void *party;  /* on whose behalf it runs; see PG_LANE_BULK */
    struct query *then; /* in the same round trip */
    const char *statement;
    bool is_frequent;
    query_done_fn *done;
    void *context;

    struct buf values;
    int count;
    int offsets[QUERY_MAX_PARAMETERS]; /* in `values`; -1 for NULL */
    int lengths[QUERY_MAX_PARAMETERS];
    int formats[QUERY_MAX_PARAMETERS];
};

/* Without `done`, a failure is passed on as that of the next query in the round trip. */
struct query *query_new(const char *statement, query_done_fn *done, void *context);

/*
 * Without a callback, for a constant statement that is sent all the time, and whose plan does not
 * depend on its parameters. The connection prepares it once if it can: see pg/prepared.h.
 */
struct query *query_new_frequent(const char *statement);

/* Frees those that follow it too. */
void query_free(struct query *query);

/* Has `later` follow in the round trip that `first` starts, if any, and returns its start. */
struct query *query_then(struct query *first, struct query *later);

/* Sets the callback of the round trip's last query, and returns `first`. */
struct query *query_on_done(struct query *first, query_done_fn *done, void *context);

/* Each adds the next parameter. */
void query_integer(struct query *query, int64_t value);
void query_real(struct query *query, double value);
void query_flag(struct query *query, bool value);
void query_text(struct query *query, const char *text);   /* NULL is SQL's */
void query_timestamp(struct query *query, int64_t value); /* as columns_integer read it */
void query_array(struct query *query, const struct i64_vec *numbers);
void query_set(struct query *query, const struct i64_vec *numbers); /* an int8multirange */

/* A text[] of names that hold no quote and no backslash. */
void query_names(struct query *query, const char *const *names, size_t count);

/* Appends the text of an int8multirange. */
void query_write_set(struct buf *out, const struct i64_vec *numbers);
