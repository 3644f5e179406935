-- The columns of status_streams.sql for a whole cluster. $1 is [{"node", "streams": [that query's rows]}].
-- A stream has the worst state that it has on any node.
SELECT stream,
       (array_agg(state ORDER BY array_position(
           '{cannot_write, circuit_open, failing, no_relay, paused, disabled, throttled, ok}', state)))[1] AS state,
       bool_or(enabled) AS enabled, bool_or(paused) AS paused, sum(pending)::bigint AS pending,
       sum(scheduled)::bigint AS scheduled, sum(in_flight)::bigint AS in_flight,
       max(max_pending) AS max_pending, sum(dead)::bigint AS dead,
       min(oldest_pending_at) AS oldest_pending_at, max(lag_seconds) AS lag_seconds, sum(rate)::float8 AS rate,
       max(consecutive_failures) AS consecutive_failures, max(last_success_at) AS last_success_at,
       min(circuit_opened_at) AS circuit_opened_at, max(held_until) AS held_until,
       (array_agg(last_error ORDER BY consecutive_failures DESC) FILTER (WHERE last_error IS NOT NULL))[1]
           AS last_error,
       min(relays) AS relays,
       (extract(epoch FROM now() - max(last_success_at)) * 1000)::bigint AS _success_ms
FROM json_array_elements($1::json) node, json_to_recordset(node -> 'streams') s (
    stream text, state text, enabled boolean, paused boolean, pending bigint, scheduled bigint,
    in_flight bigint, max_pending bigint, dead bigint, oldest_pending_at timestamptz, lag_seconds numeric,
    rate numeric, consecutive_failures int, last_success_at timestamptz, circuit_opened_at timestamptz,
    held_until timestamptz, last_error text, relays bigint)
GROUP BY stream ORDER BY stream COLLATE "C"
