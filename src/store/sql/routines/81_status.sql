-- What `outboxd status` reads.
--
-- The routines behind the commands that only look run as the owner, so that a viewer needs no
-- right on the private tables. Each first asks for the grant on the public view that it extends.

CREATE OR REPLACE FUNCTION @schema@.require_reader(p_relation text, p_column text) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    caller name := calling_role();
BEGIN
    -- Whoever may read every event, as a relay may, needs no grant on the views.
    IF NOT has_column_privilege(caller, p_relation, p_column, 'SELECT')
       AND NOT has_table_privilege(caller, 'events', 'SELECT') THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for %s %s',
            CASE p_relation WHEN 'events' THEN 'table' ELSE 'view' END, p_relation);
    END IF;
END $$;

-- Every stream, removed ones too. `differs` compares it with p_file, as `register` takes it.
CREATE OR REPLACE FUNCTION @schema@.known_streams(p_file jsonb)
RETURNS TABLE (id int, name text, enabled boolean, paused boolean, removed boolean,
               max_pending bigint, differs boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
BEGIN
    PERFORM require_reader('stream_health', 'stream');
    RETURN QUERY
    SELECT s.id, s.name, s.enabled, t.paused, s.removed, s.max_pending,
           s.definition <> p_file -> s.name
    FROM streams s JOIN stream_state t ON t.stream = s.id ORDER BY s.name COLLATE "C";
END $$;

CREATE OR REPLACE FUNCTION @schema@.stream_status(p_file jsonb)
RETURNS TABLE (stream text, enabled boolean, paused boolean, pending bigint, dead bigint,
               oldest_pending_at timestamptz, consecutive_failures int,
               last_success_at timestamptz, circuit_opened_at timestamptz, last_error text,
               scheduled bigint, in_flight bigint, max_pending bigint, rate float8,
               held_until timestamptz, relays bigint, unable_to_write bigint, differs boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
DECLARE
    rate_seconds CONSTANT int := 10;
BEGIN
    PERFORM require_reader('stream_health', 'last_error');
    RETURN QUERY
    SELECT h.stream, h.enabled, h.paused, h.pending, h.dead, h.oldest_pending_at,
           h.consecutive_failures, h.last_success_at, h.circuit_opened_at, h.last_error,
           (SELECT count(*) FROM waiting w
            WHERE w.stream = s.id AND w.since > '-infinity' AND w.since > now()
              AND (w.seq >> 12 NOT IN (SELECT block FROM erased)
                   OR (SELECT true FROM events e WHERE e.seq = w.seq))),
           (SELECT coalesce(sum(size_of(l.seqs)), 0)::bigint FROM leases l WHERE l.stream = s.id),
           s.max_pending,
           (SELECT coalesce(sum(upper(run) - lower(run)), 0)::float8 / rate_seconds
            FROM receipts r, unnest(r.seqs) run
            WHERE r.stream = s.id AND r.delivered_at > now() - rate_seconds * interval '1 second'),
           (SELECT t.hold_until FROM stream_state t WHERE t.stream = s.id AND t.hold_until > now()),
           alive.senders, alive.unable_to_write, s.definition <> p_file -> s.name
    FROM stream_health h JOIN streams s ON s.name = h.stream, LATERAL (
        SELECT count(*) AS senders,
               count(*) FILTER (WHERE r.problems @> '[{"kind": "cannot_write"}]') AS unable_to_write
        FROM relays r WHERE r.expires_at > now() AND s.name = ANY (r.sends)) alive;
END $$;

CREATE OR REPLACE FUNCTION @schema@.relay_status()
RETURNS TABLE (host text, pid int, version text, streams text[], listening boolean,
               started_at timestamptz, seen_at timestamptz)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
BEGIN
    PERFORM require_reader('stream_health', 'stream');
    RETURN QUERY
    SELECT r.host, r.pid, r.version, r.sends, r.listening, r.started_at, r.seen_at
    FROM relays r WHERE r.expires_at > now();
END $$;
