-- The steps of `outboxd replay`.

-- How many of p_wanted more deliveries a stream can take under its max_pending.
--
-- Counting a large backlog for every step would take longer than the steps, so `credit` carries the
-- last count along: it is the room at that count plus the newest position at that time. Each later
-- event takes one position, so `credit` minus the newest position now is room that surely remains.
-- The caller starts `credit` at 0, and subtracts what it queues.
CREATE OR REPLACE FUNCTION @schema@.room_for(
    p_stream int, p_wanted int, INOUT credit bigint, OUT room int
) LANGUAGE plpgsql AS $$
DECLARE
    head bigint := coalesce(pg_sequence_last_value('@schema@.event_seq'), 0);
    most bigint := coalesce((SELECT max_pending FROM streams WHERE id = p_stream),
                            (SELECT max_pending FROM endpoint_states WHERE stream = p_stream));
BEGIN
    IF most = 0 OR p_wanted = 0 THEN
        room := p_wanted;
        RETURN;
    END IF;
    IF credit - head < p_wanted THEN
        credit := head + most - (SELECT count(*) FROM backlog WHERE stream = p_stream);
    END IF;
    room := greatest(0, least(p_wanted, credit - head));
END $$;

-- The position from which events were inserted at or after p_moment. No index has that time, but
-- positions follow it, so it is found by halving.
CREATE OR REPLACE FUNCTION @schema@.position_at(p_moment timestamptz) RETURNS bigint
LANGUAGE plpgsql STABLE SET search_path = @schema@, pg_temp AS $$
DECLARE
    low bigint := coalesce((SELECT min(seq) FROM events), 0);
    high bigint := coalesce((SELECT max(seq) + 1 FROM events), 0);
    middle bigint;
BEGIN
    WHILE low < high LOOP
        middle := low + (high - low) / 2;
        IF (SELECT inserted_at FROM events WHERE seq >= middle ORDER BY seq LIMIT 1) < p_moment THEN
            low := middle + 1;
        ELSE
            high := middle;
        END IF;
    END LOOP;
    RETURN low;
END $$;

-- Looks at some events from position p_from and before p_beyond, and queues those of the time range
-- that the stream admits. `next` is where to go on, or NULL when it is done. If the stream is full,
-- it is the first event that was left out. A time would not do: later events may have earlier ones.
CREATE OR REPLACE FUNCTION @schema@.replay_step(
    p_stream int, p_since timestamptz, p_until timestamptz, p_from bigint, p_beyond bigint,
    p_began timestamptz, INOUT credit bigint, OUT next bigint, OUT queued bigint,
    OUT already_pending bigint, OUT is_full boolean
) LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
DECLARE
    step CONSTANT int := 2000;
    s @schema@.streams := (SELECT streams FROM streams WHERE id = p_stream);
    endpoint @schema@.endpoint_streams := (SELECT e FROM endpoint_streams e WHERE stream = p_stream);
    type @schema@.endpoint_types := (SELECT t FROM endpoint_types t WHERE name = endpoint.type);
    fresh_or_leased int8multirange;
    lease int8multirange;
    seqs bigint[];
    room int;
BEGIN
    PERFORM require_writer('waiting', 'INSERT');
    next := (SELECT seq FROM events WHERE seq >= p_from AND seq < p_beyond
             ORDER BY seq OFFSET step LIMIT 1);
    p_beyond := coalesce(next, p_beyond);
    fresh_or_leased := set_of(ARRAY(SELECT seq FROM fresh_in(p_stream, p_from, p_beyond)));
    FOR lease IN SELECT l.seqs FROM leases l WHERE l.stream = p_stream LOOP
        fresh_or_leased := fresh_or_leased + lease;
    END LOOP;

    -- Only so that what is pending takes no room: `requeue` looks again, under the locks.
    SELECT coalesce(array_agg(seq ORDER BY seq) FILTER (WHERE NOT is_pending), '{}'),
           count(*) FILTER (WHERE is_pending)
    INTO seqs, already_pending
    FROM (SELECT e.seq, e.seq <@ fresh_or_leased OR (
                     SELECT true FROM waiting w WHERE w.stream = p_stream AND w.seq = e.seq
                 ) IS NOT NULL AS is_pending
          FROM events e
          WHERE e.seq >= p_from AND e.seq < p_beyond
            AND e.inserted_at >= p_since AND e.inserted_at < p_until
            AND CASE WHEN is_endpoint(p_stream)
                     THEN endpoint_admits(endpoint, type, e.action, e.tenant, e.test_for)
                     ELSE stream_admits(s, e.action, e.tenant, e.test_for, e.is_notice) END
          OFFSET 0) admitted;

    SELECT * INTO credit, room FROM room_for(p_stream, cardinality(seqs), credit);
    queued := CASE WHEN room > 0 THEN requeue(p_stream, seqs[:room]) ELSE 0 END;
    PERFORM record_step('replay', p_stream, queued,
                        jsonb_build_object('since', p_since, 'until', p_until), p_began)
    WHERE queued > 0;
    credit := credit - queued;
    is_full := room < cardinality(seqs);
    next := coalesce(seqs[room + 1], next);
END $$;

-- Queues one retained event again. Returns 'queued', or why not: 'unknown', 'filtered',
-- 'already_pending' or 'full'.
CREATE OR REPLACE FUNCTION @schema@.replay_event(p_stream int, p_id text) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
DECLARE
    event record;
BEGIN
    PERFORM require_writer('waiting', 'INSERT');
    PERFORM lock_retention();
    SELECT seq, admits_event(p_stream, e) AS is_admitted INTO event FROM events e WHERE id = p_id;
    IF NOT FOUND THEN
        RETURN 'unknown';
    ELSIF event.is_admitted IS NOT TRUE THEN
        RETURN 'filtered';
    ELSIF (SELECT room FROM room_for(p_stream, 1, 0)) = 0 THEN
        RETURN CASE WHEN EXISTS (SELECT FROM fresh_in(p_stream, event.seq, event.seq + 1))
                      OR EXISTS (SELECT FROM waiting WHERE stream = p_stream AND seq = event.seq)
                      OR EXISTS (SELECT FROM leases WHERE stream = p_stream AND seqs @> event.seq)
                    THEN 'already_pending' ELSE 'full' END;
    ELSIF requeue(p_stream, ARRAY[event.seq]) = 0 THEN
        RETURN 'already_pending';
    END IF;
    PERFORM record_history('replay', name_of_stream(p_stream),
                           jsonb_build_object('id', p_id, 'events', 1));
    RETURN 'queued';
END $$;
