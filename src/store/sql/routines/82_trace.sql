-- What `outboxd trace` reads.

-- A payload above p_largest bytes is left out; with NULL, every payload is.
CREATE OR REPLACE FUNCTION @schema@.trace_event(p_id text, p_largest int)
RETURNS TABLE (id text, action text, occurred_at timestamptz, inserted_at timestamptz,
               deliver_at timestamptz, bytes int, payload text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
BEGIN
    PERFORM require_reader('deliveries', 'event_id');
    PERFORM require_reader('events', 'payload') WHERE p_largest IS NOT NULL;
    RETURN QUERY
    SELECT e.id, showable(e.action), e.occurred_at, e.inserted_at, e.deliver_at, e.bytes,
           CASE WHEN e.bytes <= p_largest THEN showable(e.payload::text) END
    FROM events e WHERE e.id = p_id;
END $$;

-- The event's deliveries; a replay gives a stream several. A stream without any, or such an
-- endpoint of the event's tenant, has a row whose state is NULL.
-- `detail` tells pending ones apart, or why there is none.
CREATE OR REPLACE FUNCTION @schema@.trace_deliveries(p_id text)
RETURNS TABLE (stream text, state text, detail text, attempts int, next_attempt_at timestamptz,
               delivered_at timestamptz, dead_at timestamptz, reason text, last_error text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
#variable_conflict use_column
DECLARE
    event record;
BEGIN
    PERFORM require_reader('deliveries', 'last_error');
    SELECT seq, action, tenant, test_for, is_notice, inserted_at INTO event FROM events WHERE id = p_id;
    RETURN QUERY
    SELECT s.name, d.state,
           CASE WHEN d.state IS NULL AND NOT s.admits THEN 'filtered'
                WHEN d.state IS NULL AND NOT s.enabled THEN 'disabled'
                WHEN d.state IS NULL AND event.seq IS NULL THEN 'triggers_off'
                WHEN d.state IS NULL THEN 'not_queued'
                WHEN d.state <> 'pending' THEN d.detail
                WHEN lease.held THEN 'in_flight'
                WHEN NOT s.enabled THEN 'disabled'
                WHEN s.paused OR t.paused THEN 'paused'
                WHEN t.opened_at IS NOT NULL AND d.detail <> 'scheduled' THEN 'circuit_open'
                ELSE d.detail END,
           d.attempts, d.due_at, d.delivered_at, d.dead_at, d.reason, d.last_error
    FROM (SELECT id, name, enabled, removed, false,
                 stream_admits(s, event.action, event.tenant, event.test_for, event.is_notice)
          FROM streams s
          UNION ALL
          SELECT s.stream, s.endpoint, (SELECT enabled FROM endpoint_states WHERE stream = s.stream),
                 false, s.paused, endpoint_admits(s, t, event.action, event.tenant, event.test_for)
          FROM endpoint_streams s JOIN endpoint_types t ON t.name = s.type
          WHERE s.tenant = event.tenant) s (id, name, enabled, removed, paused, admits)
    JOIN stream_state t ON t.stream = s.id
    CROSS JOIN LATERAL (SELECT EXISTS (SELECT FROM leases WHERE stream = s.id AND seqs @> event.seq)
                        OFFSET 0) lease (held)
    LEFT JOIN LATERAL (
        SELECT 'delivered', NULL, attempts, NULL::timestamptz, delivered_at, NULL::timestamptz,
               NULL, NULL
        FROM (SELECT * FROM receipts WHERE block = event.seq >> 12 AND seqs @> event.seq OFFSET 0) r
        WHERE stream = s.id
        UNION ALL
        SELECT 'skipped', 'unmatched', 0, NULL, NULL, NULL, NULL, NULL
        FROM (SELECT * FROM skips WHERE block = event.seq >> 12 AND seqs @> event.seq OFFSET 0) k
        WHERE stream = s.id
        UNION ALL
        SELECT 'dead', NULL, attempts, NULL, NULL, dead_at, reason, last_error
        FROM dead WHERE stream = s.id AND seq = event.seq
        UNION ALL
        SELECT 'pending',
               CASE WHEN w.seq IS NULL THEN 'queued' WHEN w.since > now() THEN 'scheduled'
                    WHEN w.due_at IS NULL THEN 'behind_aggregate'
                    WHEN w.attempts > 0 THEN 'retrying' ELSE 'queued' END,
               coalesce(w.attempts, 0), CASE WHEN w.seq IS NULL THEN event.inserted_at
                                             ELSE w.due_at END, NULL, NULL, NULL, w.last_error
        FROM (SELECT) one LEFT JOIN waiting w ON w.stream = s.id AND w.seq = event.seq
        WHERE lease.held OR w.seq IS NOT NULL
           OR EXISTS (SELECT FROM fresh_in(s.id, event.seq, event.seq + 1))
    ) d (state, detail, attempts, due_at, delivered_at, dead_at, reason, last_error) ON true
    WHERE d.state IS NOT NULL OR NOT s.removed;
END $$;
