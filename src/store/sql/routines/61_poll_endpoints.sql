-- How relays find and read the endpoints that have work. No call here costs anything for an idle
-- endpoint, and only the rare ones cost anything for one that is paused or backing off.

-- Whether a relay may send to an endpoint, once any backoff has ended. NULL if it is deleted.
CREATE OR REPLACE FUNCTION @schema@.endpoint_is_on(p_stream int) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT enabled AND NOT paused FROM endpoint_states WHERE stream = p_stream);
END $$;

-- The endpoints that have a row in `queue` or `waiting`, by rising number from p_after on,
-- each with its lowest position.
CREATE OR REPLACE FUNCTION @schema@.endpoints_with_backlog(p_after int)
RETURNS TABLE (stream int, first bigint) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE found (stream) AS (
        SELECT greatest(p_after, 999999999)
        UNION ALL
        SELECT least(
            (SELECT stream FROM @schema@.queue WHERE stream > f.stream ORDER BY stream LIMIT 1),
            (SELECT stream FROM @schema@.waiting WHERE stream > f.stream ORDER BY stream LIMIT 1))
        FROM found f WHERE f.stream IS NOT NULL
    )
    SELECT stream, least(
        (SELECT seq FROM @schema@.queue WHERE stream = f.stream ORDER BY seq LIMIT 1),
        (SELECT seq FROM @schema@.waiting WHERE stream = f.stream ORDER BY seq LIMIT 1))
    FROM found f WHERE stream > greatest(p_after, 999999999)
$$;

-- The endpoints that can send a waiting delivery within p_horizon_ms, each with the time until then.
-- It takes a few index probes for each endpoint with a waiting delivery, so a relay rests for a
-- multiple of `took_ms` before the next call.
CREATE OR REPLACE FUNCTION @schema@.find_due_endpoints(
    p_horizon_ms bigint, OUT stream_ids bigint[], OUT waits_ms bigint[], OUT took_ms bigint
) LANGUAGE plpgsql AS $$
DECLARE
    horizon timestamptz := now() + p_horizon_ms * interval '1 millisecond';
BEGIN
    WITH RECURSIVE first_due AS (
        SELECT 999999999 AS stream, NULL::timestamptz AS due_at, NULL::timestamptz AS since
        UNION ALL
        SELECT w.* FROM first_due f,
            LATERAL (SELECT stream, due_at, since FROM waiting
                     WHERE stream > f.stream AND NOT leased AND due_at IS NOT NULL
                     ORDER BY stream, due_at LIMIT 1) w
    )
    SELECT array_agg(f.stream), array_agg(greatest(ms_until(t.sends_at), 0)) INTO stream_ids, waits_ms
    FROM first_due f, LATERAL (
        -- A probe of an open breaker does not wait for a delivery's own backoff.
        SELECT greatest(hold_until, CASE WHEN opened_at IS NULL THEN f.due_at ELSE f.since END)
        FROM stream_state WHERE stream = f.stream OFFSET 0) t (sends_at)
    WHERE CASE WHEN t.sends_at <= horizon THEN endpoint_is_on(f.stream) END;
    took_ms := date_part('epoch', clock_timestamp() - now()) * 1000;
END $$;

-- Files a 'delete' request for each of p_streams that is deleted and still has deliveries queued.
-- A producer that began before an endpoint was deleted may commit after its backlog was discarded.
CREATE OR REPLACE FUNCTION @schema@.request_late_discards(p_streams int[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO endpoint_requests (stream, command)
    SELECT asked, 'delete' FROM unnest(p_streams) asked
    WHERE CASE WHEN (SELECT true FROM stream_state WHERE stream = asked) THEN false
               WHEN (SELECT true FROM endpoint_requests WHERE stream = asked LIMIT 1) THEN false
               ELSE (SELECT true FROM queue WHERE stream = asked LIMIT 1) END;
END $$;

-- A row for each of p_streams: its state as in poll_state, then the position of its first fresh
-- delivery from p_cursors on. `version` is NULL if the endpoint is deleted. The columns from
-- `endpoint` on are NULL if the caller has that version already.
--
-- Only a caller without a cursor is about to start on the backlog, so only that one is told of an
-- overflow, and only where counting is quick. shed_endpoints finds the others.
CREATE OR REPLACE FUNCTION @schema@.read_endpoints(p_streams int[], p_versions int[], p_cursors bigint[])
RETURNS TABLE (stream_id int, enabled boolean, paused boolean, failures int, open boolean,
               hold_ms bigint, has_error boolean, due_ms bigint, has_waiting boolean,
               may_overflow boolean, last_error text, first_fresh bigint, version int,
               endpoint text, tenant text, type text, url text, secret text, secret_headers text,
               headers text, settings text, match text, rate_limit text, earlier_secrets text,
               overlap_ms bigint, has_success boolean)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    most_counted CONSTANT int := 10000;
    head bigint := pg_sequence_last_value('@schema@.event_seq');
BEGIN
    RETURN QUERY
    SELECT a.stream, e.enabled, e.paused, t.failures, t.opened_at IS NOT NULL, ms_until(t.hold_until),
           t.last_error IS NOT NULL,
           CASE WHEN pending.waiting IS NOT NULL THEN ms_until((
               SELECT due_at FROM waiting WHERE stream = a.stream AND NOT leased AND due_at IS NOT NULL
               ORDER BY due_at LIMIT 1)) END,
           pending.waiting IS NOT NULL,
           CASE WHEN a.cursor = 0 AND e.max_pending BETWEEN 1 AND most_counted
                     AND head - least(pending.fresh, pending.waiting) >= e.max_pending
                THEN (SELECT true FROM backlog WHERE stream = a.stream OFFSET e.max_pending LIMIT 1) END,
           t.last_error, pending.fresh, e.version,
           s.endpoint, s.tenant, s.type, s.url, s.secret, s.secret_headers #>> '{}', s.headers::text,
           s.settings::text, s.match::text, s.rate_limit::text, earlier.secrets,
           ms_until(earlier.until),
           CASE WHEN s.stream IS NOT NULL THEN t.last_success_at IS NOT NULL
               OR (SELECT true FROM receipts WHERE stream = a.stream LIMIT 1) END
    FROM unnest(p_streams, p_versions, p_cursors) a (stream, version, cursor)
    CROSS JOIN LATERAL (
        SELECT (SELECT seq FROM queue WHERE stream = a.stream AND seq >= a.cursor ORDER BY seq LIMIT 1),
               (SELECT seq FROM waiting WHERE stream = a.stream ORDER BY seq LIMIT 1)
        OFFSET 0) pending (fresh, waiting)
    LEFT JOIN LATERAL (SELECT enabled, paused, version, max_pending FROM endpoint_states
                       WHERE stream = a.stream OFFSET 0) e ON true
    LEFT JOIN LATERAL (SELECT * FROM stream_state WHERE stream = a.stream OFFSET 0) t ON true
    LEFT JOIN LATERAL (SELECT * FROM endpoint_streams
                       WHERE e.version <> a.version AND stream = a.stream OFFSET 0) s ON true
    LEFT JOIN LATERAL (SELECT json_agg(secret)::text, min(until)
                       FROM unnest(s.earlier_secrets, s.earlier_until) earlier (secret, until)
                       WHERE until > now()) earlier (secrets, until) ON true;
END $$;

-- Notes why a relay cannot send to these endpoints: {"number": "error"}. It counts as no failure, and
-- the next success clears it.
CREATE OR REPLACE FUNCTION @schema@.note_unusable_endpoints(p_errors json) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE stream_state SET last_error = p_errors ->> stream::text
    WHERE ctid = ANY (ARRAY(
        SELECT t.ctid FROM json_each_text(p_errors) e,
            LATERAL (SELECT ctid FROM stream_state
                     WHERE stream = e.key::int AND last_error IS DISTINCT FROM e.value
                     FOR UPDATE SKIP LOCKED) t));
END $$;

-- As is_drained, for the endpoints of these types but for p_except. p_only is NULL, or a JSON array of
-- the only ids that count.
CREATE OR REPLACE FUNCTION @schema@.are_endpoints_drained(p_types text[], p_only jsonb, p_except int[])
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN NOT EXISTS (SELECT FROM endpoint_requests WHERE due_at <= now())
       AND NOT EXISTS (SELECT FROM endpoint_notices) AND NOT EXISTS (
        SELECT FROM (
            SELECT stream FROM leases WHERE is_endpoint(stream)
            UNION ALL
            SELECT stream FROM endpoints_with_backlog(0) b
            WHERE coalesce(
                (SELECT true FROM queue WHERE stream = b.stream LIMIT 1),
                (SELECT true FROM waiting WHERE stream = b.stream AND since > '-infinity'
                 AND since <= now() ORDER BY since LIMIT 1))) pending
        WHERE stream NOT IN (SELECT unnest(p_except))
          AND (SELECT enabled AND NOT paused AND type = ANY (p_types) AND (p_only ? endpoint) IS NOT FALSE
               FROM endpoint_states e WHERE e.stream = pending.stream));
END $$;
