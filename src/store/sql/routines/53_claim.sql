-- Reserving deliveries. A relay calls `claim`, then `read_lease` in a transaction of its own, so
-- that the stream's lock is never held while events travel.

-- Makes p_relay the one relay that sends an ordered stream, unless another relay holds a lease on
-- it, or the present owner still runs and has the stream in its file. While the breaker is open the
-- owner has no such right, since it may be the only relay that cannot reach the destination.
-- No endpoint is in a file, so one passes to any relay between two leases. Needs the stream's lock.
CREATE OR REPLACE FUNCTION @schema@.take_ownership(p_state @schema@.stream_state, p_relay bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM relays r, streams s
               WHERE r.id = p_state.owner AND s.id = p_state.stream AND s.name = ANY (r.sends)
                 AND p_state.opened_at IS NULL)
       OR EXISTS (SELECT FROM leases WHERE stream = p_state.stream AND relay <> p_relay) THEN
        RETURN false;
    END IF;
    UPDATE stream_state SET owner = p_relay WHERE stream = p_state.stream;
    RETURN true;
END $$;

-- For an owner that lacks the descriptors or the memory to send. That opens no breaker, so no other
-- relay could take the stream. The owner's leases still keep others out until they end.
CREATE OR REPLACE FUNCTION @schema@.give_up_ownership(p_relay bigint, p_stream int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE stream_state SET owner = NULL WHERE stream = p_stream AND owner = p_relay;
    PERFORM notify_relays('state') WHERE FOUND;
END $$;

-- The other transactions that are open and may hold a position handed out before this transaction
-- got its id. NULL if there are too many to list.
CREATE OR REPLACE FUNCTION @schema@.open_transactions() RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    own bigint := pg_current_xact_id()::text;
    seen pg_snapshot := pg_current_snapshot();
    first_unseen bigint := pg_snapshot_xmax(seen)::text;
    listed bigint[] := string_to_array(split_part(seen::text, ':', 3), ',');
BEGIN
    -- A snapshot lists only the open transactions below its xmax. All from there on are open too.
    IF first_unseen >= own THEN
        RETURN listed;
    ELSIF own - first_unseen <= 1000 THEN
        RETURN listed || ARRAY(SELECT generate_series(first_unseen, own - 1));
    END IF;
    RETURN NULL;
END $$;

-- Reserves up to p_count deliveries and p_bytes under the lease (p_relay, p_lease): fresh ones
-- from p_cursor, or from the mark of a watched transaction that has ended (see core/scan_cursor.h);
-- or, if p_due_at is given, due ones from (p_due_at, p_due_seq); or, with p_newest, the newest of
-- either kind. core/claim.h explains the answer.
--
-- For an endpoint, p_version is that of the row from which the relay made its settings.
--
-- It must be the first write of its transaction: see `head`.
CREATE OR REPLACE FUNCTION @schema@.claim(
    p_relay bigint, p_generation bigint, p_lease bigint, p_stream int,
    p_count int, p_bytes bigint, p_ordered boolean, p_rate float8,
    p_cursor bigint, p_watched bigint[], p_marks bigint[], p_due_at timestamptz, p_due_seq bigint,
    p_newest boolean, p_schema int, p_version int DEFAULT 0,
    OUT answer int, OUT paused boolean, OUT failures int, OUT open boolean, OUT hold_ms bigint,
    OUT has_error boolean, OUT wait_ms bigint, OUT total int, OUT more boolean, OUT history bigint[],
    OUT head bigint, OUT scanned_from bigint, OUT scanned_to bigint, OUT open_xids bigint[],
    OUT due_at timestamptz, OUT due_seq bigint, OUT next_due_ms bigint, OUT newest boolean,
    OUT grace_ms bigint, OUT clock timestamptz
) LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    granted CONSTANT int := 0;
    locked CONSTANT int := 1;
    held CONSTANT int := 2;
    elsewhere CONSTANT int := 3;
    unknown_relay CONSTANT int := 4;
    outdated CONSTANT int := 5;
    is_endpoint_on boolean := true;
    state @schema@.stream_state;
    rate_from timestamptz;
    allowance int;
    reach int := p_count;
    fresh record;
    taken int8multirange;
    due bigint[];
    due_times timestamptz[];
BEGIN
    IF p_schema <> schema_version() THEN
        PERFORM require_schema(p_schema);
    END IF;

    -- Read before this transaction has an id. Every position up to `head` then belongs to a
    -- transaction with a lower id, which open_transactions lists unless it has ended.
    ASSERT pg_current_xact_id_if_assigned() IS NULL, 'claim needs a transaction of its own';
    head := coalesce(pg_sequence_last_value('@schema@.event_seq'), 0);
    total := 0;

    -- A claim that a crash undoes only leaves the deliveries where they were. But that is behind
    -- the relay's cursor, so an ordered stream waits until the relay has scanned from zero again.
    PERFORM set_config('synchronous_commit', 'off', true)
    FROM relays WHERE id = p_relay AND generation = p_generation
      AND (NOT p_ordered OR EXISTS (SELECT FROM relays_since_crash WHERE relay = p_relay))
    FOR KEY SHARE;
    IF NOT FOUND THEN
        answer := unknown_relay;
        RETURN;
    END IF;

    -- The usual case: fresh deliveries of a file's stream that is well and has no order or rate.
    -- All below would do the same, but each expression that runs costs an event's latency.
    IF p_due_at IS NULL AND NOT (p_newest OR p_ordered OR p_rate > 0 OR is_endpoint(p_stream)) THEN
        SELECT granted, clock_timestamp(), paused, failures, false, false, false
        INTO answer, clock, paused, failures, open, has_error, newest
        FROM stream_state
        WHERE stream = p_stream AND NOT paused AND coalesce(opened_at, grace_until, hold_until) IS NULL
          AND last_error IS NULL AND owner IS NULL
        FOR UPDATE SKIP LOCKED;
        IF FOUND THEN
            open_xids := open_transactions();
            fresh := take_fresh(p_stream, p_cursor, p_watched, p_marks, head, p_count, p_bytes, false, false);
            total := fresh.total;
            scanned_from := fresh.scanned_from;
            scanned_to := CASE WHEN open_xids IS NOT NULL THEN fresh.scanned_to END;
            more := fresh.more;
            IF total > 0 THEN
                INSERT INTO leases (relay, number, stream, retried, seqs)
                VALUES (p_relay, p_lease, p_stream, false, fresh.taken);
            END IF;
            RETURN;
        END IF;
    END IF;

    IF is_endpoint(p_stream) THEN
        SELECT enabled AND NOT paused INTO is_endpoint_on FROM endpoint_states
        WHERE stream = p_stream AND version = p_version;
        IF NOT FOUND THEN
            answer := outdated;
            RETURN;
        END IF;
    END IF;
    SELECT * INTO state FROM stream_state WHERE stream = p_stream FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        answer := locked;
        RETURN;
    END IF;

    clock := clock_timestamp();
    paused := state.paused OR NOT is_endpoint_on;
    has_error := state.last_error IS NOT NULL;
    failures := state.failures;
    open := state.opened_at IS NOT NULL;
    grace_ms := ms_until(state.grace_until);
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
    ELSIF NOT p_ordered AND state.owner IS NOT NULL THEN
        -- If order is turned on again, the former owner too must wait for the others' leases.
        UPDATE stream_state SET owner = NULL WHERE stream = p_stream;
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

    -- While the destination refuses, the newest delivery takes turns with a sample of the backlog.
    newest := CASE WHEN open THEN state.refusing ELSE p_newest END;
    IF newest THEN
        due := choose_newest(
            p_stream, p_count, p_ordered, p_cursor, p_watched, p_marks,
            CASE WHEN state.failures % 2 = 0 AND (open OR state.failures > 2)
                 THEN choose_sample(p_stream, state.failures / 2, p_ordered, p_cursor) END);
        newest := due <> '{}' OR NOT open;
    END IF;

    IF newest THEN
        more := false;
    ELSIF p_due_at IS NULL OR open THEN
        -- Listed before the scan: one that ends in between is watched for a claim longer than
        -- needed. Listed after it, one that ended in between would be neither scanned nor watched.
        open_xids := open_transactions();
        SELECT * INTO taken, total, scanned_from, scanned_to, more
        FROM take_fresh(p_stream, p_cursor, p_watched, p_marks, head,
                        CASE WHEN open AND p_ordered THEN reach ELSE p_count END,
                        p_bytes, p_ordered, open);
        IF open_xids IS NULL THEN
            scanned_to := NULL; -- the cursor must not pass transactions that it cannot watch
        END IF;
        IF open AND total = 0 AND NOT more THEN
            SELECT * INTO due, more FROM choose_probe(p_stream, p_ordered);
            -- A commit since the scan may have brought both a scheduled delivery and a fresh one
            -- that precedes it. The next claim then probes with the fresh one.
            IF p_ordered AND due[1] > first_fresh(p_stream, p_cursor, p_watched, p_marks) THEN
                due := NULL;
                more := true;
            END IF;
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
            due := keep_order(p_stream, due, p_count, p_cursor, p_watched, p_marks);
            -- Go on for as long as deliveries are taken or parked.
            more := due <> '{}' OR EXISTS (
                SELECT FROM waiting WHERE stream = p_stream AND seq = due_seq AND due_at IS NULL);
        END IF;
    END IF;
    IF due <> '{}' THEN
        SELECT * INTO taken, total, history FROM take_waiting(state, due, p_count, p_bytes);
        more := more OR total = p_count OR total < cardinality(due);
    END IF;

    -- An event that was committed with a change of its endpoint must not go to the former URL.
    IF total > 0 AND is_endpoint(p_stream) THEN
        IF NOT EXISTS (SELECT FROM endpoint_streams WHERE stream = p_stream AND version = p_version) THEN
            PERFORM hand_back(p_stream, taken);
            answer := outdated;
            total := 0;
        END IF;
    END IF;

    IF total > 0 THEN
        INSERT INTO leases (relay, number, stream, retried, seqs, endpoint_version)
        VALUES (p_relay, p_lease, p_stream, history IS NOT NULL, taken, nullif(p_version, 0));
        IF open OR p_rate > 0 THEN
            UPDATE stream_state
            SET probe_relay = CASE WHEN open THEN p_relay END,
                probe_lease = CASE WHEN open THEN p_lease END,
                rate_spent_to = rate_from + total * interval '1 second' / nullif(p_rate, 0)
            WHERE stream = p_stream;
        END IF;
    END IF;
END $$;
