-- The moves of a delivery that are shared by relays and commands.
--
-- Locks are taken in this order: retention, a relay's row, streams by rising id, leases.
-- Whoever takes from `queue` or changes `waiting` holds the stream's lock, and only for one
-- short statement, so that a frozen client holds nothing.

CREATE OR REPLACE FUNCTION @schema@.lock_stream(p_stream int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM stream_state WHERE stream = p_stream FOR UPDATE;
END $$;

-- Keeps retention from deleting an event just as it is queued again.
CREATE OR REPLACE FUNCTION @schema@.lock_retention() RETURNS void
LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(hashtext('outboxd retention'), '@schema@.events'::regclass::int)
$$;

-- The first p_length deliveries in `waiting` that an aggregate's later events must not overtake.
-- Leased ones are left out unless pinned, since their relay keeps them in order.
--
-- So is a scheduled one (due_at = since) whose time has not come. That goes by the clock, because
-- the caller may see events that were inserted after its own now().
-- The key is written as a range so that only the index waiting_key can give this order.
CREATE OR REPLACE FUNCTION @schema@.aggregate_waiting(p_stream int, p_key bigint, p_length int)
RETURNS SETOF @schema@.waiting LANGUAGE sql STABLE AS $$
    SELECT * FROM @schema@.waiting
    WHERE stream = p_stream AND key BETWEEN p_key AND p_key
      AND (due_at IS DISTINCT FROM since OR since <= clock_timestamp())
      AND (NOT leased OR due_at IS NULL)
    ORDER BY key, seq LIMIT p_length
$$;

-- After deliveries have left `waiting`: the next of each aggregate, if it was parked, is due.
CREATE OR REPLACE FUNCTION @schema@.unpark(p_stream int, p_keys bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE waiting SET due_at = now()
    WHERE ctid = ANY (ARRAY(
        SELECT (SELECT w.ctid FROM waiting w WHERE w.stream = p_stream AND w.seq = head.seq)
        FROM (SELECT DISTINCT unnest(p_keys) AS key) k, aggregate_waiting(p_stream, k.key, 1) head
        WHERE head.due_at IS NULL AND NOT head.leased));
END $$;

-- The ctids of the rows of `waiting` for these positions; valid while the stream's lock is held.
CREATE OR REPLACE FUNCTION @schema@.waiting_rows(p_stream int, p_seqs int8multirange) RETURNS tid[]
LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT w.ctid FROM unnest(p_seqs) run,
            LATERAL (SELECT ctid FROM waiting
                     WHERE stream = p_stream AND seq >= lower(run) AND seq < upper(run) OFFSET 0) w);
END $$;

-- Gives each of these deliveries a row in `waiting` if it has none, and leaves out orphans. Only
-- deliver_at makes a row scheduled: inserted_at is ahead of the clock too, once that is set back.
CREATE OR REPLACE FUNCTION @schema@.ensure_waiting(p_stream int, p_seqs int8multirange, p_due_at timestamptz)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    added bigint;
BEGIN
    INSERT INTO waiting (stream, bytes, seq, key, since, due_at)
    SELECT p_stream, e.bytes, e.seq, key_of(e.tenant, e.aggregate_id),
           greatest(e.inserted_at, e.deliver_at),
           CASE WHEN e.deliver_at > greatest(e.inserted_at, clock_timestamp()) THEN e.deliver_at
                ELSE p_due_at END
    FROM unnest(p_seqs) run,
        LATERAL (SELECT * FROM events WHERE seq >= lower(run) AND seq < upper(run) OFFSET 0) e
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS added = ROW_COUNT;
    RETURN added;
END $$;

-- Makes dead letters of deliveries that the caller took from `queue` or a lease, or that are in
-- `waiting`. Returns how many.
CREATE OR REPLACE FUNCTION @schema@.dead_letter(
    p_stream int, p_seqs int8multirange, p_reason text, p_error text, p_spent int
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    places tid[] := waiting_rows(p_stream, p_seqs);
    keys bigint[];
    dead_count bigint;
BEGIN
    INSERT INTO dead (stream, seq, attempts, dead_at, reason, last_error, endpoint_type)
    SELECT p_stream, e.seq, coalesce(w.attempts, 0) + p_spent, clock_timestamp(), p_reason,
           coalesce(p_error, w.last_error), (SELECT type FROM endpoint_streams WHERE stream = p_stream)
    FROM unnest(p_seqs) run
    CROSS JOIN LATERAL (SELECT seq FROM events
                        WHERE seq >= lower(run) AND seq < upper(run) OFFSET 0) e
    LEFT JOIN LATERAL (SELECT attempts, last_error FROM waiting
                       WHERE places <> '{}' AND stream = p_stream AND seq = e.seq OFFSET 0) w ON true
    ON CONFLICT (stream, seq) DO UPDATE
        SET attempts = excluded.attempts, dead_at = excluded.dead_at, reason = excluded.reason,
            last_error = excluded.last_error;
    GET DIAGNOSTICS dead_count = ROW_COUNT;

    WITH gone AS (DELETE FROM waiting WHERE ctid = ANY (places) RETURNING key)
    SELECT array_agg(key) INTO keys FROM gone;
    PERFORM unpark(p_stream, keys);
    RETURN dead_count;
END $$;

-- One step of making dead letters of what is pending, and not leased, from position p_from to p_to.
-- Scheduled deliveries go only with a removed stream. `next` is the position at which to go on, or
-- NULL when the range is done.
CREATE OR REPLACE FUNCTION @schema@.dead_letter_range(
    p_stream int, p_from bigint, p_to bigint, p_reason text, OUT dead_count bigint, OUT next bigint
) LANGUAGE plpgsql AS $$
DECLARE
    step CONSTANT int := 5000;
    beyond bigint := greatest(p_from, least(p_to, 9223372036854775806) + 1);
    seqs bigint[];
BEGIN
    PERFORM lock_stream(p_stream);
    -- `register` may have brought the stream back since the caller looked. It takes this lock too.
    IF p_reason = 'removed' AND NOT (SELECT removed FROM streams WHERE id = p_stream) THEN
        dead_count := 0;
        RETURN;
    END IF;
    next := least(
        (SELECT seq FROM fresh_in(p_stream, p_from, beyond) ORDER BY row_seq OFFSET step LIMIT 1),
        (SELECT seq FROM waiting WHERE stream = p_stream AND seq >= p_from AND seq < beyond
         ORDER BY seq OFFSET step LIMIT 1));
    beyond := coalesce(next, beyond);

    seqs := dequeue(p_stream, int8multirange(int8range(p_from, beyond))) || ARRAY(
        SELECT seq FROM waiting
        WHERE stream = p_stream AND seq >= p_from AND seq < beyond AND NOT leased
          AND (since <= now() OR p_reason = 'removed'));
    dead_count := dead_letter(p_stream, set_of(seqs), p_reason, NULL, 0);
END $$;

-- Queues retained events as new deliveries, but none that is pending already. Returns how many.
-- A few thousand at a time: the stream waits meanwhile. An endpoint's new deliveries date from now,
-- or max_pending_age could end them at once.
CREATE OR REPLACE FUNCTION @schema@.requeue(p_stream int, p_seqs bigint[]) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    wanted int8multirange := set_of(p_seqs);
    leased int8multirange;
    present tid[];
    places tid[];
    queued bigint;
BEGIN
    PERFORM lock_retention();
    PERFORM lock_stream(p_stream);
    FOR leased IN SELECT seqs FROM leases WHERE stream = p_stream AND seqs && wanted LOOP
        wanted := wanted - leased;
    END LOOP;
    wanted := wanted - set_of(ARRAY(
        SELECT f.seq FROM unnest(wanted) run,
            LATERAL (SELECT seq FROM fresh_in(p_stream, lower(run), upper(run)) OFFSET 0) f));
    PERFORM notify_relays('state');
    IF NOT is_endpoint(p_stream) THEN
        RETURN ensure_waiting(p_stream, wanted, now());
    END IF;

    present := waiting_rows(p_stream, wanted);
    queued := ensure_waiting(p_stream, wanted, now());
    places := ARRAY(SELECT unnest(waiting_rows(p_stream, wanted)) EXCEPT SELECT unnest(present));
    UPDATE waiting SET since = now() WHERE ctid = ANY (places) AND since < now();
    RETURN queued;
END $$;
