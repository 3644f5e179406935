-- A row for each node. $1 is as for status_cluster_streams.sql; a node that was not read has no streams.
SELECT node,
       CASE WHEN streams IS NULL THEN 'unreachable' WHEN is_removed THEN 'removed'
            WHEN relays = 0 THEN 'no_relay' ELSE 'ok' END AS state,
       relays, totals.*, streams
FROM json_to_recordset($1::json) n (node text, is_removed boolean, relays int, streams json), LATERAL (
    SELECT sum(pending)::bigint AS pending, sum(dead)::bigint AS dead,
           min(oldest_pending_at) AS oldest_pending_at, max(lag_seconds) AS lag_seconds
    FROM json_to_recordset(streams)
        s (pending bigint, dead bigint, oldest_pending_at timestamptz, lag_seconds numeric)) totals
