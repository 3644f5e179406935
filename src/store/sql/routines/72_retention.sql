-- Retention, and clearing up after deleted events. Each step works on one block of 4,096 positions.

-- Deletes the events of a range that are older than p_cutoff and that no stream needs.
--
-- It must not wait for a row that an application holds, or the two could deadlock. So it skips
-- locked events, and soon gives up on the rows that an application's foreign key cascades to.
--
-- Locking an event costs as much as deleting it, so one that nobody has ever locked (xmax is 0) is
-- deleted at once. If an application locks it in that very instant, lock_timeout ends the wait long
-- before that application can have waited for deadlock_timeout.
--
-- work_mem holds a whole block for the trigger note_deleted, which else needs a temporary file.
CREATE OR REPLACE FUNCTION @schema@.delete_unneeded(p_first bigint, p_beyond bigint, p_cutoff timestamptz)
RETURNS bigint LANGUAGE plpgsql SET lock_timeout = '50ms' SET work_mem = '48MB' AS $$
DECLARE
    deleted bigint;
BEGIN
    -- One statement and so one snapshot, in which every delivery is in exactly one table.
    -- UNION keeps each position once, however many streams need it.
    DELETE FROM events e
    WHERE seq >= p_first AND seq < p_beyond AND greatest(inserted_at, deliver_at) < p_cutoff
      AND CASE
          WHEN seq <@ (SELECT set_of(array_agg(needed.seq)) FROM (
              SELECT d.seq FROM streams s, unleased_in(s.id, p_first, p_beyond) d
              UNION
              SELECT d.seq FROM unleased_of_endpoints(p_first, p_beyond) d
              WHERE (SELECT true FROM endpoint_streams s WHERE s.stream = d.stream)
              UNION
              SELECT members(seqs) FROM leases WHERE seqs && int8range(p_first, p_beyond)) needed)
          THEN false
          WHEN xmax = '0' THEN true
          ELSE (SELECT true FROM events WHERE ctid = e.ctid FOR UPDATE SKIP LOCKED) END;
    GET DIAGNOSTICS deleted = ROW_COUNT;
    RETURN deleted;
EXCEPTION WHEN lock_not_available THEN
    RETURN 0;
END $$;

-- Deletes the old events that no stream needs from the first block at or after p_from. `next` is
-- where to go on, or NULL when only young events are left. For -1 it starts at the newest block
-- that it has been to, and so does not pass again over events that have to stay.
--
-- It runs as the owner because locking a row takes the UPDATE privilege, which a relay lacks.
CREATE OR REPLACE FUNCTION @schema@.expire_events(
    p_from bigint, p_keep_ms bigint, OUT deleted bigint, OUT next bigint
) LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
DECLARE
    cutoff timestamptz := now() - p_keep_ms * interval '1 millisecond';
    frontier bigint := coalesce(pg_sequence_last_value('@schema@.expired_to'), 0);
    first bigint := (SELECT min(seq) FROM events
                     WHERE seq >= CASE WHEN p_from < 0 THEN frontier ELSE p_from END);
    beyond bigint := upper(block_range(first >> 12));
BEGIN
    PERFORM require_writer('events', 'DELETE');
    deleted := 0;
    IF NOT EXISTS (SELECT FROM events
                   WHERE seq >= first AND seq < beyond AND inserted_at < cutoff) THEN
        RETURN;
    END IF;
    PERFORM set_config('synchronous_commit', 'off', true), lock_retention();
    IF first >= frontier THEN
        PERFORM setval('@schema@.expired_to', lower(block_range(first >> 12)));
    END IF;
    next := beyond;
    deleted := delete_unneeded(first, beyond, cutoff);
END $$;

-- Deletes these dead letters, which the caller has locked, and records that. Returns how many.
CREATE OR REPLACE FUNCTION @schema@.delete_expired_dead(p_places tid[]) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    expired record;
BEGIN
    FOR expired IN
        WITH gone AS (DELETE FROM dead WHERE ctid = ANY (p_places) RETURNING stream)
        SELECT stream, count(*) AS letters FROM gone GROUP BY stream
    LOOP
        PERFORM record_step('dead expire', expired.stream, expired.letters)
        WHERE name_of_stream(expired.stream) IS NOT NULL;
    END LOOP;
    RETURN cardinality(p_places);
END $$;

-- Deletes some of the dead letters older than p_keep_ms, and returns how many. Those of endpoints are
-- left to expire_endpoint_dead.
CREATE OR REPLACE FUNCTION @schema@.expire_dead(p_keep_ms bigint) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
BEGIN
    PERFORM require_writer('dead', 'DELETE');
    RETURN delete_expired_dead(ARRAY(
        SELECT ctid FROM dead
        WHERE dead_at < now() - p_keep_ms * interval '1 millisecond' AND endpoint_type IS NULL
        ORDER BY dead_at LIMIT 5000 FOR UPDATE SKIP LOCKED));
END $$;

-- The orphans in a block: positions of deliveries whose event is gone.
CREATE OR REPLACE FUNCTION @schema@.orphans_in(p_block bigint)
RETURNS TABLE (stream_id int, seqs int8multirange) LANGUAGE plpgsql AS $$
DECLARE
    first bigint := lower(block_range(p_block));
    beyond bigint := upper(block_range(p_block));
BEGIN
    RETURN QUERY
    WITH present AS MATERIALIZED (
        SELECT set_of(array_agg(seq)) AS seqs FROM events WHERE seq >= first AND seq < beyond
    )
    SELECT d.stream, set_of(array_agg(d.seq))
    FROM (SELECT s.id AS stream, u.seq FROM streams s, unleased_in(s.id, first, beyond) u
          UNION ALL
          SELECT * FROM unleased_of_endpoints(first, beyond)
          UNION ALL
          SELECT l.stream, members(l.seqs) FROM leases l WHERE l.seqs && int8range(first, beyond)) d
    WHERE d.seq >= first AND d.seq < beyond AND NOT d.seq <@ (SELECT p.seqs FROM present p)
    GROUP BY d.stream ORDER BY d.stream;
END $$;

-- Clears the first erased block at or after p_from of its orphans, and of attempts, receipts and
-- skips that name no event any more. Returns the block after it, or NULL if there was none.
CREATE OR REPLACE FUNCTION @schema@.remove_orphans(p_from bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    this bigint := (SELECT min(block) FROM erased WHERE block >= p_from);
    orphaned record;
    latest record;
    retained int8multirange;
    finished boolean := true;
    places tid[];
    keys bigint[];
BEGIN
    IF this IS NULL THEN
        RETURN NULL;
    END IF;
    PERFORM set_config('synchronous_commit', 'off', true), lock_retention();
    DELETE FROM erased WHERE block = this;

    FOR orphaned IN SELECT * FROM orphans_in(this) LOOP
        -- A relay may move them yet, or write a receipt: look again until none is found.
        finished := false;
        PERFORM lock_stream(orphaned.stream_id);
        PERFORM dequeue(orphaned.stream_id, orphaned.seqs);
        DELETE FROM dead WHERE stream = orphaned.stream_id AND seq <@ orphaned.seqs
            AND seq >= lower(orphaned.seqs) AND seq < upper(orphaned.seqs);
        places := waiting_rows(orphaned.stream_id, orphaned.seqs);
        WITH gone AS (DELETE FROM waiting WHERE ctid = ANY (places) RETURNING key)
        SELECT array_agg(key) INTO keys FROM gone;
        PERFORM unpark(orphaned.stream_id, keys);
    END LOOP;
    IF NOT finished THEN
        INSERT INTO erased VALUES (this);
        RETURN this + 1;
    END IF;

    PERFORM forget_attempts(this);
    retained := (SELECT set_of(array_agg(seq)) FROM events
                 WHERE seq >= lower(block_range(this)) AND seq < upper(block_range(this)));
    DELETE FROM skips WHERE block = this AND NOT seqs && retained;

    -- A stream's last success outlives its last receipt.
    FOR latest IN
        WITH gone AS (
            DELETE FROM receipts WHERE block = this AND NOT seqs && retained
            RETURNING stream, delivered_at
        )
        SELECT stream, max(delivered_at) AS at FROM gone GROUP BY stream ORDER BY stream
    LOOP
        UPDATE stream_state SET last_success_at = greatest(last_success_at, latest.at)
        WHERE stream = latest.stream AND NOT EXISTS (
            SELECT FROM receipts WHERE stream = latest.stream AND delivered_at > latest.at);
    END LOOP;
    RETURN this + 1;
END $$;
