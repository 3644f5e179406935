-- How relays find work and stay alive. Each call serves all of a relay's streams at once.

-- The first fresh delivery of each stream from its cursor (0: none), and the transactions that
-- are open. With p_quiet_ms, asks producers not to NOTIFY for that long; `quiet_ms` is how long
-- that holds, whoever asked.
CREATE OR REPLACE FUNCTION @schema@.peek(
    p_streams int[], p_cursors bigint[], p_quiet_ms int,
    OUT firsts bigint[], OUT head bigint, OUT first_unseen bigint, OUT open_xids bigint[],
    OUT quiet_ms bigint
) LANGUAGE plpgsql AS $$
DECLARE
    seen pg_snapshot := pg_current_snapshot();
    now_ms bigint := date_part('epoch', clock_timestamp()) * 1000;
BEGIN
    quiet_ms := greatest(pg_sequence_last_value('@schema@.quiet_until') - now_ms, 0);
    IF p_quiet_ms > 0 THEN
        IF quiet_ms = 0 THEN
            PERFORM announce('state'); -- other relays must start to poll fast
        END IF;
        PERFORM set_config('synchronous_commit', 'off', true),
                setval('@schema@.quiet_until', now_ms + p_quiet_ms);
        quiet_ms := p_quiet_ms;
    END IF;

    head := coalesce(pg_sequence_last_value('@schema@.event_seq'), 0);
    first_unseen := pg_snapshot_xmax(seen)::text;
    open_xids := string_to_array(split_part(seen::text, ':', 3), ',');
    firsts := ARRAY(
        SELECT coalesce((SELECT seq FROM queue WHERE stream = s.id AND seq >= s.cursor
                         ORDER BY seq LIMIT 1), 0)
        FROM unnest(p_streams, p_cursors) s (id, cursor));
END $$;

-- The first fresh delivery of each stream that has one, wherever its cursor is: the net under
-- core/horizon.h. It walks over every row that vacuum has not removed.
CREATE OR REPLACE FUNCTION @schema@.sweep(p_streams int[])
RETURNS TABLE (stream_name text, first bigint) LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    SELECT (SELECT name FROM streams WHERE id = asked), q.seq
    FROM unnest(p_streams) asked,
        LATERAL (SELECT seq FROM queue WHERE stream = asked ORDER BY seq LIMIT 1) q;
END $$;

-- Each stream's state, in the order asked. `may_overflow` comes from the span of its positions,
-- which bounds the backlog without counting it.
CREATE OR REPLACE FUNCTION @schema@.survey(p_streams int[], p_cursors bigint[])
RETURNS TABLE (enabled boolean, paused boolean, failures int, open boolean, hold_ms bigint,
               has_error boolean, due_ms bigint, has_waiting boolean, may_overflow boolean,
               last_error text)
LANGUAGE plpgsql AS $$
DECLARE
    head bigint := pg_sequence_last_value('@schema@.event_seq');
BEGIN
    RETURN QUERY
    SELECT s.enabled, t.paused, t.failures, t.opened_at IS NOT NULL, ms_until(t.hold_until),
           t.last_error IS NOT NULL,
           CASE WHEN w.first IS NOT NULL THEN ms_until((
               SELECT due_at FROM waiting WHERE stream = s.id AND NOT leased AND due_at IS NOT NULL
               ORDER BY due_at LIMIT 1)) END,
           w.first IS NOT NULL,
           s.max_pending > 0 AND head >= s.max_pending
               AND head - least(w.first, (SELECT seq FROM queue WHERE stream = s.id
                                          AND seq >= asked.cursor ORDER BY seq LIMIT 1))
                   >= s.max_pending,
           t.last_error
    FROM unnest(p_streams, p_cursors) asked (id, cursor)
    LEFT JOIN LATERAL (SELECT * FROM streams WHERE id = asked.id OFFSET 0) s ON true
    LEFT JOIN LATERAL (SELECT * FROM stream_state WHERE stream = asked.id OFFSET 0) t ON true
    LEFT JOIN LATERAL (SELECT seq AS first FROM waiting WHERE stream = asked.id
                       ORDER BY seq LIMIT 1) w ON true;
END $$;

-- Whether these streams have nothing left that --until-empty waits for.
CREATE OR REPLACE FUNCTION @schema@.is_drained(p_streams int[]) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    RETURN NOT EXISTS (
        SELECT FROM streams s JOIN stream_state t ON t.stream = s.id
        WHERE s.id = ANY (p_streams) AND s.enabled AND NOT t.paused
          AND coalesce(
              (SELECT true FROM queue WHERE stream = s.id LIMIT 1),
              (SELECT true FROM leases WHERE stream = s.id LIMIT 1),
              (SELECT true FROM waiting WHERE stream = s.id AND since > '-infinity'
               AND since <= now() ORDER BY since LIMIT 1)));
END $$;

-- Hands back a relay's leases up to number p_up_to, but for those it says it holds. The caller has
-- locked the relay's row, so no claim of its is under way. Returns how many leases there were.
CREATE OR REPLACE FUNCTION @schema@.end_leases(p_relay bigint, p_up_to bigint, p_held int8multirange)
RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    lease record;
    ended int := 0;
BEGIN
    FOR lease IN
        SELECT number, stream FROM leases
        WHERE relay = p_relay AND number <= p_up_to AND NOT number <@ p_held ORDER BY stream
    LOOP
        PERFORM settle(p_relay, lease.number, lease.stream, '{}', NULL, true, true);
        ended := ended + 1;
    END LOOP;
    IF ended > 0 THEN
        PERFORM announce('state');
    END IF;
    RETURN ended;
END $$;

-- Renews a relay's leases, and hands back those that it does not know of: the answer to a claim
-- was lost, or a crash undid a mark. It is not `known` if it is new or was given up for dead, and
-- `astray` if its streams' ids are not this database's, as after a schema was made anew.
CREATE OR REPLACE FUNCTION @schema@.heartbeat(
    p_relay bigint, p_generation bigint, p_ttl_ms bigint, p_issued bigint, p_held int8multirange,
    p_host text, p_pid int, p_version text, p_sends text[], p_ids int[], p_definitions jsonb,
    p_listening boolean, OUT known boolean, OUT astray boolean
) LANGUAGE plpgsql AS $$
DECLARE
    expiry timestamptz := clock_timestamp() + p_ttl_ms * interval '1 millisecond';
BEGIN
    -- A listener that hears nothing for a few of these knows that it is deaf.
    PERFORM set_config('synchronous_commit', 'off', true), announce('alive');

    astray := EXISTS (SELECT FROM unnest(p_sends, p_ids) s (name, id)
                      WHERE s.id IS DISTINCT FROM (SELECT id FROM streams WHERE name = s.name));

    PERFORM FROM relays WHERE id = p_relay FOR UPDATE;
    known := FOUND;
    IF NOT known OR p_generation > (SELECT generation FROM relays WHERE id = p_relay) THEN
        PERFORM mend_sequence(); -- after a reconnect this may be another server
    END IF;
    IF NOT known THEN
        INSERT INTO relays VALUES (p_relay, p_generation, p_host, p_pid, p_version, p_sends,
                                   p_definitions, p_listening, now(), now(), expiry);
        RETURN;
    END IF;
    UPDATE relays
    SET generation = greatest(generation, p_generation), seen_at = now(), expires_at = expiry,
        sends = p_sends, listening = p_listening,
        definitions = CASE WHEN definitions = p_definitions THEN definitions ELSE p_definitions END
    WHERE id = p_relay;
    PERFORM end_leases(p_relay, p_issued, p_held);
END $$;

-- Forgets a relay and hands back all that it held. Returns how many leases that was.
CREATE OR REPLACE FUNCTION @schema@.dismiss(p_relay bigint) RETURNS int
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM relays WHERE id = p_relay;
    PERFORM announce('state'); -- its ordered streams are free
    RETURN end_leases(p_relay, 9223372036854775807, '{}');
END $$;

-- Dismisses one relay whose time has run out, and says which.
CREATE OR REPLACE FUNCTION @schema@.reap(p_self bigint)
RETURNS TABLE (relay_host text, relay_pid int, leases_ended int) LANGUAGE plpgsql AS $$
DECLARE
    expired bigint;
BEGIN
    SELECT id, host, pid INTO expired, relay_host, relay_pid FROM relays
    WHERE expires_at < now() AND id <> p_self LIMIT 1 FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        leases_ended := dismiss(expired);
        RETURN NEXT;
    END IF;
END $$;
