-- As read_lease without its stubs. A routine's rows are all stored before the first is sent, and
-- these are not; but this is planned each time. The LIMIT, which is never reached, keeps the plan
-- an index scan and its cost below JIT's threshold whatever the statistics say.
-- The relay has no use for `bytes`.
SELECT e.* FROM @schema@.runs_of($1, $2) run, LATERAL (
    SELECT seq, greatest(inserted_at, deliver_at), id, action, occurred_at, aggregate_id,
           aggregate_version, category, outcome, severity, message, source_ip, actor_type, actor_id,
           target_type, target_id, traceparent, payload, NULL::int, tenant, test_for
    FROM @schema@.events WHERE seq >= lower(run) AND seq < upper(run) AND bytes <= $3
    ORDER BY seq LIMIT $4) e
