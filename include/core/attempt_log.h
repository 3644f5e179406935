/*
 * The requests of one worker that have yet to be written to the attempt log. They go to the
 * database with the worker's next settlement. One is sure to follow, since a request's events are
 * still leased when its reply comes.
 */
#pragma once

#include "core/attempt_policy.h"
#include "core/outcome.h"

/* With this much of replies and requests waiting, further attempts are kept without theirs. */
enum {
    ATTEMPT_LOG_MAX_BODY_BYTES = 16 * 1024 * 1024
};

struct attempted_event {
    int64_t seq;
    enum verdict_kind kind;
    char *error; /* NULL: the request's */
};

struct attempt {
    struct attempt *next;
    int64_t began_at_ms, duration_ms;
    enum verdict_kind kind;
    int status;
    char *error, *reply, *request; /* each NULL if there is none */
    size_t count;
    struct attempted_event events[];
};

/* Attempts in the order of their replies. */
struct attempt_batch {
    struct attempt *first, *last;
    size_t events, body_bytes;
    int64_t key; /* tells the database that it has seen this batch before */
};

/* A zeroed one is empty. */
struct attempt_log {
    struct attempt_batch collecting, settling;
};

/* Keeps a copy if the policy wants this request. Call it before the pump frees the request. */
void attempt_log_add(struct attempt_log *log, const struct attempt_policy *policy,
                     const struct request *request, const struct verdict *verdict);

/*
 * What goes with a settlement, or NULL for nothing. `key` must be one that no relay has used. Until
 * attempt_log_settled says that it was recorded, the same batch is returned, with its first key.
 */
const struct attempt_batch *attempt_log_take(struct attempt_log *log, int64_t key);
void attempt_log_settled(struct attempt_log *log, bool recorded);

void attempt_log_free(struct attempt_log *log);
