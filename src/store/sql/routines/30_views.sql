-- Private: what a relay reads of an event, in the order that store/event_row.h expects.
-- New columns go last, so that a relay of an older schema can still read what it has leased.
CREATE OR REPLACE VIEW @schema@.event_rows AS
SELECT seq, greatest(inserted_at, deliver_at) AS since, id, action, occurred_at, aggregate_id,
       aggregate_version, category, outcome, severity, message, source_ip, actor_type, actor_id,
       target_type, target_id, traceparent, payload, bytes, tenant, test_for
FROM @schema@.events;

-- Private: every pending delivery once, orphans too.
CREATE OR REPLACE VIEW @schema@.pending AS
SELECT stream, seq, false AS leased FROM @schema@.fresh_deliveries
UNION ALL
SELECT stream, seq, false FROM @schema@.waiting WHERE NOT leased
UNION ALL
SELECT l.stream, seq, true FROM @schema@.leases l, @schema@.members(l.seqs) seq;

-- Private: what counts towards max_pending, which is all but orphans, the leased and the scheduled.
-- It can be read in the order of row_seq, as fresh_deliveries can.
CREATE OR REPLACE VIEW @schema@.backlog AS
SELECT b.stream, coalesce(member, b.seq) AS seq, b.seq AS row_seq
FROM (SELECT stream, seq, seqs FROM @schema@.queue
      UNION ALL
      SELECT stream, seq, NULL::bigint[] FROM @schema@.waiting WHERE NOT leased AND since <= now()) b
LEFT JOIN LATERAL (SELECT unnest(b.seqs) WHERE b.seqs IS NOT NULL) elements (member) ON true
WHERE b.seq >> 12 NOT IN (SELECT block FROM @schema@.erased)
   OR (SELECT true FROM @schema@.events e WHERE e.seq = coalesce(member, b.seq));

CREATE OR REPLACE VIEW @schema@.stream_health AS
SELECT s.name AS stream, s.enabled, t.paused,
       @schema@.count_pending(s.id) AS pending, @schema@.count_dead(s.id) AS dead,
       @schema@.oldest_pending(s.id) AS oldest_pending_at,
       t.failures AS consecutive_failures,
       greatest(t.last_success_at, (SELECT max(r.delivered_at) FROM @schema@.receipts r
                                    WHERE r.stream = s.id)) AS last_success_at,
       t.opened_at AS circuit_opened_at, t.last_error
FROM @schema@.streams s JOIN @schema@.stream_state t ON t.stream = s.id
WHERE NOT s.removed;

CREATE OR REPLACE VIEW @schema@.endpoint_health AS
SELECT s.endpoint, s.tenant, s.type, s.disabled_reason, s.endpoint AS stream, s.enabled, s.paused,
       @schema@.count_pending(s.stream) AS pending, @schema@.count_dead(s.stream) AS dead,
       @schema@.oldest_pending(s.stream) AS oldest_pending_at,
       t.failures AS consecutive_failures,
       greatest(t.last_success_at, (SELECT max(r.delivered_at) FROM @schema@.receipts r
                                    WHERE r.stream = s.stream)) AS last_success_at,
       t.opened_at AS circuit_opened_at, t.last_error
FROM @schema@.endpoint_states s JOIN @schema@.stream_state t ON t.stream = s.stream;

-- Each branch joins events by itself, so that a search for one event is a few index probes.
-- Endpoints have branches of their own, where the tenant leads from an event to its few endpoints.
DO $$
DECLARE
    branches CONSTANT text := $sql$
        SELECT s.name AS stream, e.id AS event_id, 'pending' AS state, 0 AS attempts,
               e.inserted_at AS next_attempt_at, NULL::timestamptz AS delivered_at,
               NULL::text AS last_error, e.tenant
        FROM %1$s s
        JOIN @schema@.queue q ON q.stream = s.id AND q.seqs IS NULL
        JOIN @schema@.events e ON e.seq = q.seq %2$s
        UNION ALL
        SELECT s.name, e.id, 'pending', w.attempts, w.due_at, NULL, w.last_error, e.tenant
        FROM %1$s s
        JOIN @schema@.waiting w ON w.stream = s.id
        JOIN @schema@.events e ON e.seq = w.seq %2$s
        UNION ALL
        SELECT s.name, e.id, 'pending', 0, e.inserted_at, NULL, NULL, e.tenant
        FROM %1$s s
        JOIN @schema@.leases l ON l.stream = s.id
        CROSS JOIN @schema@.members(l.seqs) member
        JOIN @schema@.events e ON e.seq = member %2$s
        WHERE (SELECT true FROM @schema@.waiting w WHERE w.stream = s.id AND w.seq = member) IS NULL
        UNION ALL
        SELECT s.name, e.id, 'delivered', r.attempts, NULL, r.delivered_at, NULL, e.tenant
        FROM %1$s s
        JOIN @schema@.receipts r ON r.stream = s.id
        CROSS JOIN @schema@.members(r.seqs) delivered
        JOIN @schema@.events e ON e.seq = delivered AND e.seq >> 12 = r.block %2$s
        UNION ALL
        SELECT s.name, e.id, 'skipped', 0, NULL, NULL, NULL, e.tenant
        FROM %1$s s
        JOIN @schema@.skips k ON k.stream = s.id
        CROSS JOIN @schema@.members(k.seqs) skipped
        JOIN @schema@.events e ON e.seq = skipped AND e.seq >> 12 = k.block %2$s
        UNION ALL
        SELECT s.name, e.id, 'dead', d.attempts, NULL, NULL, d.last_error, e.tenant
        FROM %1$s s
        JOIN @schema@.dead d ON d.stream = s.id
        JOIN @schema@.events e ON e.seq = d.seq %2$s
    $sql$;
    -- The bounds are those of the event's window. The planner takes each for a third of the stream's
    -- rows, and would then rather read them all. Repeating the bounds brings its guess down.
    bundles CONSTANT text := $sql$
        SELECT s.name, e.id, 'pending', 0, e.inserted_at, NULL, NULL, e.tenant
        FROM @schema@.streams s
        JOIN @schema@.queue q ON q.stream = s.id AND q.seqs IS NOT NULL
        CROSS JOIN unnest(q.seqs) bundled
        JOIN @schema@.events e ON e.seq = bundled
    $sql$ || repeat('AND q.seq BETWEEN e.seq & -64 AND e.seq | 63 ', 4);
BEGIN
    EXECUTE $sql$
        CREATE OR REPLACE VIEW @schema@.deliveries AS
    $sql$ || format(branches, '@schema@.streams', '') || 'UNION ALL' || bundles || 'UNION ALL' || format(
        branches, '(SELECT stream AS id, endpoint AS name, tenant FROM @schema@.endpoint_streams)',
        'AND e.tenant = s.tenant');
END $$;

CREATE OR REPLACE VIEW @schema@.dead_letters AS
SELECT s.name AS stream, e.id AS event_id, e.action, e.payload, d.reason, d.attempts,
       d.last_error, d.dead_at, e.tenant
FROM @schema@.streams s
JOIN @schema@.dead d ON d.stream = s.id
JOIN @schema@.events e ON e.seq = d.seq
UNION ALL
SELECT s.endpoint, e.id, e.action, e.payload, d.reason, d.attempts, d.last_error, d.dead_at, s.tenant
FROM @schema@.endpoint_streams s
JOIN @schema@.dead d ON d.stream = s.stream
JOIN @schema@.events e ON e.seq = d.seq AND e.tenant = s.tenant;

-- A request has at most 10,000 events, so 14 bits of an attempt's id number them.
CREATE OR REPLACE FUNCTION @schema@.first_attempt_id(request_id bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE AS 'SELECT request_id << 14';

-- The shift is spelt out, so that a reader needs no right to a function. A deleted endpoint's attempts
-- are left out, or they would pass for those of a later one with its id. So are an endpoint's attempts
-- of an event that now belongs to another tenant.
CREATE OR REPLACE VIEW @schema@.attempts AS
SELECT a.id, a.stream, a.tenant, e.id AS event_id, e.action, r.attempted_at, a.result, r.status,
       r.duration_ms,
       CASE WHEN a.result <> 'accepted' OR r.result = 'accepted'
            THEN coalesce(a.error, r.error) END AS error,
       r.reply, r.request
FROM @schema@.attempt_events a
JOIN @schema@.events e ON e.seq = a.seq
LEFT JOIN @schema@.attempt_requests r ON r.id = a.id >> 14
WHERE a.endpoint_stream IS NULL
   OR (SELECT s.tenant = e.tenant FROM @schema@.endpoint_streams s WHERE s.stream = a.endpoint_stream);

CREATE OR REPLACE VIEW @schema@.history AS
SELECT at, role, command, stream,
       detail || jsonb_strip_nulls(jsonb_build_object('events', events,
                                                      'login', nullif(login, role))) AS detail
FROM @schema@.history_entries;
