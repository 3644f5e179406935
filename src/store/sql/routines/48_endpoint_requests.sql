-- A relay does here what the application has asked for in endpoint_requests. Each function takes
-- one bounded step, under lock_retention.

-- Queues retained events for an endpoint again, in place of their dead letters.
CREATE OR REPLACE FUNCTION @schema@.requeue_for_endpoint(p_stream int, p_seqs bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM requeue(p_stream, p_seqs);
    DELETE FROM dead WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM dead WHERE stream = p_stream AND seq = chosen)
        FROM unnest(p_seqs) chosen));
END $$;

-- An event that waits for its retry is due now, and so is the endpoint's next probe.
CREATE OR REPLACE FUNCTION @schema@.apply_resend(r @schema@.endpoint_requests) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT admits_event(r.stream, e) FROM events e WHERE seq = r.from_seq) THEN
        PERFORM requeue_for_endpoint(r.stream, ARRAY[r.from_seq]);
        UPDATE waiting SET due_at = now()
        WHERE ctid = ANY (waiting_rows(r.stream, set_of(ARRAY[r.from_seq])))
          AND NOT leased AND tried_at IS NOT NULL AND due_at > now();
        UPDATE stream_state SET hold_until = asked_until WHERE stream = r.stream AND hold_until > now();
    END IF;
END $$;

-- Looks through some of the request's positions, and leaves a request for the rest. If the endpoint
-- is at its max_pending, that one waits for room.
CREATE OR REPLACE FUNCTION @schema@.apply_recover(r @schema@.endpoint_requests) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    step CONSTANT int := 8192;
    s @schema@.endpoint_streams := (SELECT s FROM endpoint_streams s WHERE stream = r.stream);
    t @schema@.endpoint_types := (SELECT t FROM endpoint_types t WHERE name = s.type);
    first bigint;
    beyond bigint;
    seqs bigint[];
    room int;
BEGIN
    -- However often a customer asks, the events are looked through once.
    WITH merged AS (
        DELETE FROM endpoint_requests WHERE stream = r.stream AND command = 'recover' RETURNING *
    )
    SELECT min(coalesce(from_seq, position_at(since))), max(beyond_seq), min(since)
    INTO r.from_seq, r.beyond_seq, r.since FROM (TABLE merged UNION ALL SELECT r.*) asked;

    first := (SELECT min(seq) FROM events WHERE seq >= r.from_seq);
    IF (first < r.beyond_seq) IS NOT TRUE THEN
        RETURN;
    END IF;
    beyond := least(first + step, r.beyond_seq);
    seqs := ARRAY(
        SELECT seq FROM events e
        WHERE seq >= first AND seq < beyond AND test_for IS NULL
          AND inserted_at >= r.since
          AND endpoint_admits(s, t, action, tenant, NULL) ORDER BY seq);

    -- One statement, so that a delivery is seen as pending or as accepted, whenever it is settled.
    seqs := ARRAY(
        SELECT wanted FROM unnest(seqs) wanted
        WHERE NOT wanted <@ (
            SELECT set_of(array_agg(seq)) FROM (
                SELECT seq FROM queue WHERE stream = r.stream AND seq >= first AND seq < beyond
                UNION ALL
                SELECT seq FROM waiting WHERE stream = r.stream AND seq >= first AND seq < beyond
                UNION ALL
                SELECT members(l.seqs) FROM leases l WHERE l.stream = r.stream
                UNION ALL
                SELECT members(accepted.seqs)
                FROM (SELECT * FROM receipts WHERE block BETWEEN first >> 12 AND beyond >> 12
                      OFFSET 0) accepted
                WHERE accepted.stream = r.stream) covered));

    room := (SELECT f.room FROM room_for(r.stream, cardinality(seqs), 0) f);
    PERFORM requeue_for_endpoint(r.stream, seqs[:room]) WHERE room > 0;
    INSERT INTO endpoint_requests (due_at, stream, command, from_seq, beyond_seq, since)
    SELECT clock_timestamp() + CASE WHEN room < cardinality(seqs) THEN interval '2 seconds' ELSE '0' END,
           r.stream, r.command, next, r.beyond_seq, r.since
    FROM coalesce(seqs[room + 1], beyond) next WHERE next < r.beyond_seq;
END $$;

-- The endpoint starts anew, without the failures for which it was disabled.
CREATE OR REPLACE FUNCTION @schema@.apply_enable(p_stream int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE stream_state
    SET failures = 0, hold_until = NULL, asked_until = NULL, opened_at = NULL, last_error = NULL,
        refusing = false
    WHERE stream = p_stream;
    DELETE FROM endpoint_disablings WHERE stream = p_stream
        AND enable_count <> (SELECT enable_count FROM endpoint_streams WHERE stream = p_stream);
    PERFORM forget_outage(p_stream), end_waits(p_stream);
END $$;

-- Discards some of a deleted endpoint's deliveries, and asks again while any is left or leased.
-- request_late_discards asks again for those that a producer commits after that.
CREATE OR REPLACE FUNCTION @schema@.apply_delete(p_stream int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    step CONSTANT int := 5000;
    is_leased boolean;
    discarded bigint;
BEGIN
    PERFORM lock_stream(p_stream);
    is_leased := EXISTS (SELECT FROM leases WHERE stream = p_stream);
    WITH queued AS (
        DELETE FROM queue WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM queue WHERE stream = p_stream ORDER BY seq LIMIT step)) RETURNING 1
    ), waited AS (
        DELETE FROM waiting WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM waiting WHERE stream = p_stream ORDER BY seq LIMIT step)) RETURNING 1
    ), died AS (
        DELETE FROM dead WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM dead WHERE stream = p_stream ORDER BY seq LIMIT step)) RETURNING 1
    )
    SELECT count(*) INTO discarded FROM (TABLE queued UNION ALL TABLE waited UNION ALL TABLE died) d;

    IF discarded >= step OR is_leased THEN
        INSERT INTO endpoint_requests (due_at, stream, command)
        VALUES (clock_timestamp() + CASE WHEN discarded < step THEN interval '1 second' ELSE '0' END,
                p_stream, 'delete');
    ELSE
        DELETE FROM endpoint_disablings WHERE stream = p_stream;
        DELETE FROM stream_state WHERE stream = p_stream;
    END IF;
END $$;

-- Takes a step for each of the oldest requests, for a few milliseconds, and returns their endpoints.
-- The very oldest always gets its step, and one that needs more steps goes to the back, so none holds
-- up another tenant's.
CREATE OR REPLACE FUNCTION @schema@.apply_endpoint_requests() RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    most CONSTANT int := 100;
    stop_at timestamptz := clock_timestamp() + interval '20 milliseconds';
    r @schema@.endpoint_requests;
    place tid;
    is_oldest boolean;
    streams bigint[] := '{}';
BEGIN
    IF (SELECT min(due_at) <= now() FROM endpoint_requests) IS NOT TRUE THEN
        RETURN streams;
    END IF;
    -- If a crash undoes this, the requests are back. The lock also keeps other relays out of here.
    PERFORM set_config('synchronous_commit', 'off', true), lock_retention();
    FOR place, is_oldest IN
        SELECT ctid, row_number() OVER (ORDER BY due_at) = 1
        FROM (SELECT ctid, * FROM endpoint_requests WHERE due_at <= now()
              ORDER BY due_at LIMIT most) oldest
        ORDER BY stream, due_at -- streams are locked by rising id
    LOOP
        CONTINUE WHEN clock_timestamp() > stop_at AND NOT is_oldest;
        DELETE FROM endpoint_requests WHERE ctid = place RETURNING * INTO r;
        CONTINUE WHEN NOT FOUND;
        CASE WHEN r.command = 'delete' THEN PERFORM apply_delete(r.stream);
             WHEN name_of_stream(r.stream) IS NULL THEN NULL;
             WHEN r.command = 'end waits' THEN PERFORM end_waits(r.stream);
             WHEN r.command = 'end order' THEN PERFORM end_order(r.stream);
             WHEN r.command = 'enable' THEN PERFORM apply_enable(r.stream);
             WHEN r.command = 'disable' THEN PERFORM apply_disable(r.stream);
             WHEN r.command = 'resend' THEN PERFORM apply_resend(r);
             WHEN r.command = 'recover' THEN PERFORM apply_recover(r);
        END CASE;
        streams := streams || r.stream::bigint;
    END LOOP;
    PERFORM notify_relays('state') WHERE streams <> '{}';
    RETURN streams;
END $$;
