/* The queries by which a relay finds and reads the endpoints that have work. */
#pragma once

#include "config/config.h"
#include "store/poll.h"

/* An endpoint's number in the tables of deliveries is this or higher, and is never used again. */
enum {
    FIRST_ENDPOINT_STREAM = 1000000000
};

/* The columns from which settings are made. Each lasts as long as the rows, and is "" for NULL. */
struct stored_endpoint {
    const char *id, *tenant, *type, *url;
    const char *secret, *secret_headers; /* either may be sealed */
    const char *headers, *settings, *match, *rate_limit;
    const char *earlier_secrets; /* a JSON array of those that still sign; each may be sealed */
    int64_t overlap_ms;          /* until one of those stops signing, or NEVER */
    bool has_success;
};

struct polled_endpoint {
    struct polled_stream stream;
    int64_t first_fresh; /* the position of its first fresh delivery; 0 if it has none */
    int64_t version;     /* 0: it is deleted */
    bool is_partial;     /* set by the caller: `first_fresh` is only the first after its cursor */
    bool has_row;        /* the version is not the one that the caller has, so `row` is filled in */
    struct stored_endpoint row;
};

/* Which endpoints to read. Each list has an element for each of them. A zeroed one is empty. */
struct endpoint_query {
    struct i64_vec streams;
    struct i64_vec versions; /* of the settings that the caller has; 0 for none */
    struct i64_vec cursors;  /* from where each may have fresh deliveries */
};

/* A row for each. It empties `wanted`. */
struct query *endpoints_poll(struct endpoint_query *wanted);
struct polled_endpoint endpoints_read_polled(const PGresult *rows, int row);

/* Stores why endpoints cannot be sent to, as their last_error. It empties `errors`. */
void endpoints_add_error(struct buf *errors, int64_t stream, const struct error *why);
struct query *endpoints_note_errors(struct buf *errors);

struct due_endpoints {
    struct i64_vec streams, waits_ms; /* the caller frees them */
    int64_t took_ms;                  /* the database's time for the query */
};

/* The endpoints that can send a waiting delivery within `horizon_ms`. */
struct query *endpoints_find_due(int64_t horizon_ms);
struct due_endpoints endpoints_read_due(const PGresult *rows);

/*
 * Carries out a few of the application's requests, such as a resend. Reading the answer gives their
 * endpoints.
 */
struct query *endpoints_apply_requests(void);
struct i64_vec endpoints_read_applied(const PGresult *rows);

/* The endpoints that --until-empty waits for. */
struct endpoint_selection {
    const struct endpoints_config *config; /* those of its types, */
    struct text_list only;                 /* that have one of these ids, if there are any, */
    struct i64_vec except;                 /* and none of these numbers */
};

/* As poll_is_drained, for `streams` and the endpoints together. */
struct query *endpoints_are_drained(const struct i64_vec *streams,
                                    const struct endpoint_selection *endpoints);
