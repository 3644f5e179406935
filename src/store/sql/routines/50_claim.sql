-- Reserving deliveries. A relay calls `claim`, then `read_lease` in a transaction of its own, so
-- that the stream's lock is never held while events travel.

-- How many of these sizes, from the first, fit in the budget. The first always does.
CREATE OR REPLACE FUNCTION @schema@.fitting(sizes int[], budget bigint) RETURNS int
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    FOR i IN 1 .. cardinality(sizes) LOOP
        budget := budget - sizes[i];
        IF budget < 0 THEN
            RETURN greatest(i - 1, 1);
        END IF;
    END LOOP;
    RETURN cardinality(sizes);
END $$;

-- Takes the oldest fresh deliveries between two positions. `scanned_to` is the position up to
-- which it left nothing that it could see. A probe takes one, but may park many on its way there.
CREATE OR REPLACE FUNCTION @schema@.take_fresh(
    p_stream int, p_from bigint, p_to bigint, p_count int, p_bytes bigint, p_ordered boolean,
    p_probe boolean, OUT taken int8multirange, OUT total int, OUT scanned_to bigint
) LANGUAGE plpgsql AS $$
DECLARE
    places tid[];
    seqs bigint[];
    sizes int[];
    weight bigint;
    parked int8multirange;
BEGIN
    SELECT array_agg(ctid), array_agg(seq), array_agg(bytes), sum(bytes), count(*)
    INTO places, seqs, sizes, weight, total
    FROM (SELECT ctid, seq, bytes FROM queue
          WHERE stream = p_stream AND seq BETWEEN p_from AND p_to ORDER BY seq LIMIT p_count) q;

    scanned_to := CASE WHEN total = p_count THEN seqs[total] ELSE p_to END;
    IF total = 0 THEN
        RETURN;
    ELSIF weight > p_bytes THEN
        total := fitting(sizes, p_bytes);
        places := places[:total];
        seqs := seqs[:total];
        scanned_to := seqs[total];
    END IF;
    taken := CASE WHEN seqs[total] - seqs[1] = total - 1
                  THEN int8multirange(int8range(seqs[1], seqs[total], '[]')) ELSE set_of(seqs) END;

    IF p_ordered THEN
        -- One look-up for each aggregate that is both here and, going by the index, waiting.
        parked := set_of(ARRAY(
            SELECT member
            FROM (SELECT key, array_agg(seq) AS seqs FROM queue
                  WHERE ctid = ANY (places) AND key IS NOT NULL
                    AND key BETWEEN (SELECT key FROM waiting WHERE stream = p_stream
                                     AND key IS NOT NULL ORDER BY key LIMIT 1)
                                AND (SELECT key FROM waiting WHERE stream = p_stream
                                     AND key IS NOT NULL ORDER BY key DESC LIMIT 1)
                  GROUP BY key) q,
                line_of(p_stream, q.key, 1) head, unnest(q.seqs) member
            WHERE head.seq < member));
        IF p_probe AND taken <> parked THEN
            scanned_to := lower(taken - parked);
            total := array_position(seqs, scanned_to);
            places := places[:total];
            taken := set_of(seqs[:total]);
            parked := parked * taken;
        END IF;
        IF parked <> '{}' THEN
            PERFORM enlist(p_stream, parked, NULL);
            taken := taken - parked;
            total := (SELECT count(*) FROM members(taken));
        END IF;
    END IF;
    DELETE FROM queue WHERE ctid = ANY (places);
END $$;

-- Of an ordered stream's due deliveries: parks those that are behind another of their aggregate,
-- and returns the others with what may follow them in the same lease. Nothing may pass a fresh
-- delivery, whose aggregate cannot be looked up: p_before is the first of those.
CREATE OR REPLACE FUNCTION @schema@.keep_order(
    p_stream int, p_due bigint[], p_count int, p_before bigint
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    places tid[] := waiting_rows(p_stream, set_of(p_due));
    keys bigint[] := ARRAY(SELECT DISTINCT key FROM waiting
                           WHERE ctid = ANY (places) AND key + 0 IS NOT NULL);
    ready bigint[];
BEGIN
    ready := ARRAY(
        SELECT seq FROM waiting WHERE ctid = ANY (places) AND key IS NULL
        UNION ALL
        SELECT line.seq FROM unnest(keys) k, LATERAL (
            SELECT seq, bool_and(NOT leased AND coalesce(due_at <= now(), true)
                                 AND seq < coalesce(p_before, seq + 1)) OVER (ORDER BY seq) AS free
            FROM line_of(p_stream, k, greatest(p_count / greatest(cardinality(keys), 1), 1))) line
        WHERE line.free);

    UPDATE waiting w SET due_at = NULL
    WHERE ctid = ANY (places) AND seq <> ALL (ready)
      AND seq > (SELECT head.seq FROM line_of(p_stream, w.key, 1) head);
    RETURN ready;
END $$;

-- The delivery to probe with: the least recently tried of the thousand that are due first.
CREATE OR REPLACE FUNCTION @schema@.least_tried(p_stream int, p_ordered boolean) RETURNS bigint[]
LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT seq FROM (
            SELECT seq, key
            FROM (SELECT seq, key, since, tried_at FROM waiting
                  WHERE stream = p_stream AND NOT leased AND due_at IS NOT NULL
                  ORDER BY due_at LIMIT 1000) soonest
            WHERE since <= now() ORDER BY tried_at NULLS FIRST, seq OFFSET 0) w
        WHERE NOT p_ordered OR key IS NULL
           OR seq = (SELECT head.seq FROM line_of(p_stream, w.key, 1) head)
        LIMIT 1);
END $$;

-- Marks as leased the oldest of these waiting deliveries that fit. `history` has a row for each:
-- position, attempts, cap, whether its backoff is still running, and whether the destination
-- has accepted another event since it first refused this one.
CREATE OR REPLACE FUNCTION @schema@.take_waiting(
    p_state @schema@.stream_state, p_seqs bigint[], p_count int, p_bytes bigint,
    OUT taken int8multirange, OUT total int, OUT history bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    places tid[] := waiting_rows(p_state.stream, set_of(p_seqs));
    sizes int[];
    accepted_at timestamptz := greatest(p_state.last_success_at,
        (SELECT max(delivered_at) FROM receipts WHERE stream = p_state.stream));
BEGIN
    SELECT array_agg(ctid ORDER BY seq), array_agg(bytes ORDER BY seq) INTO places, sizes
    FROM waiting WHERE ctid = ANY (places);

    WITH leased AS (
        UPDATE waiting SET leased = true, due_at = coalesce(due_at, now())
        WHERE ctid = ANY (places[:least(p_count, fitting(coalesce(sizes, '{}'), p_bytes))])
        RETURNING *
    )
    SELECT set_of(array_agg(seq)), count(*),
           array_agg(ARRAY[seq, attempts, coalesce(cap, 0), (due_at > clock_timestamp())::int,
                           coalesce(refused_at < accepted_at, false)::int] ORDER BY seq)
    INTO taken, total, history FROM leased;
END $$;

-- An ordered stream is sent by one relay, until that one dies or drops it.
CREATE OR REPLACE FUNCTION @schema@.take_ownership(p_state @schema@.stream_state, p_relay bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM relays r, streams s
               WHERE r.id = p_state.owner AND s.id = p_state.stream AND s.name = ANY (r.sends))
       OR EXISTS (SELECT FROM leases WHERE stream = p_state.stream AND relay <> p_relay) THEN
        RETURN false;
    END IF;
    UPDATE stream_state SET owner = p_relay WHERE stream = p_state.stream;
    RETURN true;
END $$;

-- Reserves up to p_count deliveries and p_bytes under the lease (p_relay, p_lease): fresh ones
-- from p_cursor, or from the mark of a watched transaction that has ended (see core/horizon.h);
-- or, if p_due_at is given, due ones from (p_due_at, p_due_seq). core/claim.h explains the answer.
CREATE OR REPLACE FUNCTION @schema@.claim(
    p_relay bigint, p_generation bigint, p_lease bigint, p_stream int,
    p_count int, p_bytes bigint, p_ordered boolean, p_rate float8,
    p_cursor bigint, p_watched bigint[], p_marks bigint[], p_due_at timestamptz, p_due_seq bigint,
    OUT answer int, OUT paused boolean, OUT failures int, OUT open boolean, OUT hold_ms bigint,
    OUT has_error boolean, OUT wait_ms bigint, OUT total int, OUT more boolean, OUT history bigint[],
    OUT head bigint, OUT scanned_from bigint, OUT scanned_to bigint, OUT open_xids bigint[],
    OUT due_at timestamptz, OUT due_seq bigint, OUT next_due_ms bigint, OUT clock timestamptz
) LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    granted CONSTANT int := 0;
    locked CONSTANT int := 1;
    held CONSTANT int := 2;
    elsewhere CONSTANT int := 3;
    unknown_relay CONSTANT int := 4;
    state @schema@.stream_state;
    seen pg_snapshot;
    first_unseen bigint;
    own bigint;
    rate_from timestamptz;
    allowance int;
    reach int := p_count;
    taken int8multirange;
    due bigint[];
    due_times timestamptz[];
BEGIN
    -- Before this transaction has an id, so every position up to here belongs to an earlier one.
    head := coalesce(pg_sequence_last_value('@schema@.event_seq'), 0);
    total := 0;

    -- A lost claim only leaves the deliveries where they were.
    PERFORM set_config('synchronous_commit', 'off', true)
    FROM relays WHERE id = p_relay AND generation = p_generation FOR KEY SHARE;
    IF NOT FOUND THEN
        answer := unknown_relay;
        RETURN;
    END IF;
    SELECT * INTO state FROM stream_state WHERE stream = p_stream FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        answer := locked;
        RETURN;
    END IF;

    clock := clock_timestamp();
    paused := state.paused;
    has_error := state.last_error IS NOT NULL;
    failures := state.failures;
    open := state.opened_at IS NOT NULL;
    IF paused OR state.hold_until > clock THEN
        hold_ms := ms_until(state.hold_until);
        answer := held;
        RETURN;
    END IF;
    answer := elsewhere;
    IF open THEN
        IF EXISTS (SELECT FROM leases
                   WHERE relay = state.probe_relay AND number = state.probe_lease) THEN
            RETURN;
        END IF;
        p_count := 1;
    END IF;
    IF p_ordered AND state.owner IS DISTINCT FROM p_relay THEN
        IF NOT take_ownership(state, p_relay) THEN
            RETURN;
        END IF;
    END IF;

    IF p_rate > 0 THEN
        -- Unused allowance is kept for a quarter of a second, or the time of an event and a half.
        rate_from := greatest(state.rate_spent_to,
                              clock - greatest(0.25, 1.5 / p_rate) * interval '1 second');
        allowance := least(floor(date_part('epoch', clock - rate_from) * p_rate), p_count + 1);
        IF allowance < 1 THEN
            wait_ms := ms_until(rate_from + interval '1 second' / p_rate);
            answer := held;
            RETURN;
        ELSIF allowance < p_count THEN
            p_count := allowance;
            wait_ms := 100;
        END IF;
    END IF;
    answer := granted;

    -- The open transactions are the snapshot's, and all from its xmax up to this one.
    seen := pg_current_snapshot();
    first_unseen := pg_snapshot_xmax(seen)::text;
    own := pg_current_xact_id()::text;
    open_xids := string_to_array(split_part(seen::text, ':', 3), ',');
    IF first_unseen < own THEN
        open_xids := open_xids || ARRAY(
            SELECT generate_series(first_unseen, least(own - 1, first_unseen + 1000)));
    END IF;
    scanned_from := p_cursor;
    IF p_watched <> '{}' THEN
        SELECT least(p_cursor, min(mark)) INTO scanned_from
        FROM unnest(p_watched, p_marks) w (xid, mark) WHERE w.xid <> ALL (open_xids);
    END IF;

    IF p_due_at IS NULL OR open THEN
        SELECT * INTO taken, total, scanned_to
        FROM take_fresh(p_stream, scanned_from, head,
                        CASE WHEN open AND p_ordered THEN reach ELSE p_count END,
                        p_bytes, p_ordered, open);
        more := scanned_to < head;
        IF own - first_unseen > 1000 THEN
            scanned_to := NULL; -- too many to list, so this scan proves nothing
        END IF;
        IF open AND total = 0 AND NOT more THEN
            due := least_tried(p_stream, p_ordered);
        END IF;
    ELSE
        SELECT array_agg(seq), array_agg(w.due_at) INTO due, due_times
        FROM (SELECT seq, due_at FROM waiting
              WHERE stream = p_stream AND NOT leased AND due_at <= now()
                AND (due_at, seq) >= (p_due_at, p_due_seq)
              ORDER BY due_at, seq LIMIT p_count) w;
        -- The next claim starts at this one's first, as not all of them may be taken.
        claim.due_at := due_times[1];
        due_seq := due[1];
        next_due_ms := ms_until((SELECT due_at FROM waiting
                                 WHERE stream = p_stream AND NOT leased AND due_at > now()
                                 ORDER BY due_at LIMIT 1));
        IF p_ordered AND due IS NOT NULL THEN
            due := keep_order(p_stream, due, p_count,
                (SELECT min(seq) FROM queue WHERE stream = p_stream AND seq >= scanned_from));
            -- Go on for as long as deliveries are taken or parked.
            more := due <> '{}' OR EXISTS (
                SELECT FROM waiting WHERE stream = p_stream AND seq = due_seq AND due_at IS NULL);
        END IF;
    END IF;
    IF due <> '{}' THEN
        SELECT * INTO taken, total, history FROM take_waiting(state, due, p_count, p_bytes);
        more := more OR total = p_count OR total < cardinality(due);
    END IF;

    IF total > 0 THEN
        INSERT INTO leases (relay, number, stream, retried, seqs)
        VALUES (p_relay, p_lease, p_stream, history IS NOT NULL, taken);
        IF open OR p_rate > 0 THEN
            UPDATE stream_state
            SET probe_relay = CASE WHEN open THEN p_relay END,
                probe_lease = CASE WHEN open THEN p_lease END,
                rate_spent_to = rate_from + total * interval '1 second' / nullif(p_rate, 0)
            WHERE stream = p_stream;
        END IF;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION @schema@.runs_of(p_relay bigint, p_lease bigint) RETURNS SETOF int8range
LANGUAGE plpgsql STABLE ROWS 1 SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY SELECT unnest(seqs) FROM @schema@.leases WHERE relay = p_relay AND number = p_lease;
END $$;

-- A lease's events. One that cannot be sent comes as a stub, without being read: its payload is
-- NULL, its id a dead letter's reason and its action the explanation.
CREATE OR REPLACE FUNCTION @schema@.read_lease(p_relay bigint, p_lease bigint, p_largest int)
RETURNS SETOF @schema@.event_rows LANGUAGE plpgsql STABLE AS $$
DECLARE
    leased int8multirange := (SELECT seqs FROM leases WHERE relay = p_relay AND number = p_lease);
    sent bigint;
    stub @schema@.event_rows;
BEGIN
    RETURN QUERY
    SELECT e.* FROM unnest(leased) run,
        LATERAL (SELECT * FROM event_rows
                 WHERE seq >= lower(run) AND seq < upper(run) AND bytes <= p_largest OFFSET 0) e;
    GET DIAGNOSTICS sent = ROW_COUNT;
    IF sent = upper(leased) - lower(leased) OR leased IS NULL THEN
        RETURN;
    ELSIF sent = (SELECT sum(upper(run) - lower(run)) FROM unnest(leased) run) THEN
        RETURN;
    END IF;

    FOR stub.seq, stub.bytes IN
        SELECT e.seq, e.bytes FROM members(leased) member,
            LATERAL (SELECT seq, bytes FROM events WHERE seq = member OFFSET 0) e
        WHERE e.bytes > p_largest
    LOOP
        stub.id := 'too_large';
        stub.action := format('the event has %s bytes, far above batch.max_bytes', stub.bytes);
        RETURN NEXT stub;
    END LOOP;
END $$;

-- As read_lease, for when that failed on text that has no UTF-8 form or is damaged on disk: only
-- such an event becomes a dead letter.
CREATE OR REPLACE FUNCTION @schema@.read_lease_carefully(p_relay bigint, p_lease bigint, p_largest int)
RETURNS SETOF @schema@.event_rows LANGUAGE plpgsql STABLE AS $$
DECLARE
    event @schema@.event_rows;
    stub @schema@.event_rows;
BEGIN
    FOR event IN SELECT * FROM read_lease(p_relay, p_lease, p_largest) LOOP
        BEGIN
            PERFORM convert_to(event::text, 'UTF8');
            RETURN NEXT event;
        EXCEPTION WHEN untranslatable_character OR character_not_in_repertoire OR data_corrupted THEN
            stub.seq := event.seq;
            stub.id := 'rejected';
            stub.action := CASE WHEN SQLSTATE = 'XX001' THEN 'the event is damaged on disk'
                ELSE format('the event holds text that cannot be converted from %s to UTF-8',
                            getdatabaseencoding()) END;
            RETURN NEXT stub;
        END;
    END LOOP;
END $$;
