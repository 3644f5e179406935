-- As read_bulk.sql, but only the events that have no audit field and are no test, and without those
-- columns. Even as NULLs they would be a good part of what a row costs the server and the relay.
SELECT e.* FROM @schema@.runs_of($1, $2) run, LATERAL (
    SELECT seq, greatest(inserted_at, deliver_at), id, action, occurred_at, aggregate_id,
           aggregate_version, traceparent, payload, tenant
    FROM @schema@.events WHERE seq >= lower(run) AND seq < upper(run) AND bytes <= $3
      AND num_nonnulls(category, outcome, severity, message, source_ip, actor_type, actor_id,
                       target_type, target_id, test_for) = 0
    ORDER BY seq LIMIT $4) e
