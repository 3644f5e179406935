#include "store/poll.h"

#include "core/backoff.h"
#include "pg/binary.h"
#include "store/sql.h"

struct query *poll_listen(void)
{
    return query_new(sql_relay_listen, NULL, NULL);
}

static struct arrivals read_arrivals(struct columns *columns)
{
    struct arrivals arrivals;
    arrivals.streams = columns_array(columns);
    arrivals.firsts = columns_array(columns);
    return arrivals;
}

void arrivals_free(struct arrivals *arrivals)
{
    i64_vec_free(&arrivals->streams);
    i64_vec_free(&arrivals->firsts);
}

struct query *poll_queue(const struct scan_cursor *cursor, int64_t quiet_ms)
{
    struct query *query = query_new_frequent(sql_relay_poll_queue);
    query_integer(query, cursor->position);
    query_array(query, &cursor->xids);
    query_array(query, &cursor->marks);
    query_integer(query, quiet_ms);
    return query;
}

struct queue_poll poll_read_queue(const PGresult *rows)
{
    struct columns columns = {rows, 0, 0};
    struct queue_poll poll;
    poll.arrivals = read_arrivals(&columns);
    poll.scan.head = columns_integer(&columns);
    poll.scan.from = columns_integer(&columns);
    poll.scanned = !columns_null(&columns);
    poll.scan.to = columns_integer(&columns);
    poll.scan.found = true; /* this scan reports all that it finds, so the cursor always moves */
    poll.scan.open_xids = columns_array(&columns);
    poll.quiet_ms = columns_integer(&columns);
    return poll;
}

void queue_poll_free(struct queue_poll *poll)
{
    arrivals_free(&poll->arrivals);
    i64_vec_free(&poll->scan.open_xids);
}

struct query *poll_sweep(void)
{
    return query_new(sql_relay_sweep, NULL, NULL);
}

struct arrivals poll_read_sweep(const PGresult *rows)
{
    return read_arrivals(&(struct columns){rows, 0, 0});
}

struct query *poll_state(const struct i64_vec *streams, const struct i64_vec *cursors)
{
    struct query *query = query_new(sql_relay_poll_state, NULL, NULL);
    query_array(query, streams);
    query_array(query, cursors);
    return query;
}

struct polled_stream poll_read_state(const PGresult *rows, int row)
{
    struct columns columns = {rows, row, 0};
    struct polled_stream stream = {0};
    stream.id = columns_integer(&columns);
    stream.enabled = columns_integer(&columns);
    stream.paused = columns_integer(&columns);
    stream.state.stopped = stream.paused || !stream.enabled;
    stream.state.breaker.failures = columns_integer(&columns);
    stream.state.breaker.open = columns_integer(&columns);
    stream.state.breaker.hold_ms = columns_integer(&columns);
    stream.state.breaker.has_error = columns_integer(&columns);
    stream.state.due_ms = columns_integer_or(&columns, NEVER);
    stream.state.has_waiting = columns_integer(&columns);
    stream.may_overflow = columns_integer(&columns);
    stream.last_error = columns_bytes(&columns).data;
    return stream;
}

struct query *poll_is_drained(const struct i64_vec *streams)
{
    struct query *query = query_new(sql_relay_is_drained, NULL, NULL);
    query_array(query, streams);
    return query;
}

bool poll_read_is_drained(const PGresult *rows)
{
    return columns_integer(&(struct columns){rows, 0, 0});
}
