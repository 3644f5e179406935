-- The history's entries for deleted events that some stream had not delivered. The triggers run in
-- the application's transaction, so they take no row lock and never update.

-- The positions from p_first and before p_beyond that a stream has queued, waiting or dead.
CREATE OR REPLACE FUNCTION @schema@.unleased_in(p_stream int, p_first bigint, p_beyond bigint)
RETURNS TABLE (seq bigint) LANGUAGE sql STABLE AS $$
    SELECT seq FROM @schema@.fresh_in(p_stream, p_first, p_beyond)
    UNION ALL
    SELECT seq FROM @schema@.waiting WHERE stream = p_stream AND seq >= p_first AND seq < p_beyond
    UNION ALL
    SELECT seq FROM @schema@.dead WHERE stream = p_stream AND seq >= p_first AND seq < p_beyond
    OFFSET 0
$$;

-- What endpoints have queued, waiting or dead from position p_first and before p_beyond. Each ORDER BY
-- asks for the index that leads with the position.
CREATE OR REPLACE FUNCTION @schema@.unleased_of_endpoints(p_first bigint, p_beyond bigint)
RETURNS TABLE (stream int, seq bigint) LANGUAGE sql STABLE AS $$
    SELECT * FROM (
        (SELECT stream, seq FROM @schema@.queue
         WHERE stream > 4 AND predates_index IS NULL AND seq >= p_first AND seq < p_beyond ORDER BY seq)
        UNION ALL
        (SELECT stream, seq FROM @schema@.waiting
         WHERE @schema@.is_endpoint(stream) AND seq >= p_first AND seq < p_beyond ORDER BY seq)
        UNION ALL
        (SELECT stream, seq FROM @schema@.dead
         WHERE @schema@.is_endpoint(stream) AND seq >= p_first AND seq < p_beyond ORDER BY seq)
        OFFSET 0) d
    WHERE @schema@.is_endpoint(stream) AND EXISTS (SELECT FROM @schema@.endpoint_types)
$$;

-- For each stream or endpoint that has any: how many of these positions are pending or dead there.
-- They lie from `first` and before `beyond`. It reads all deliveries in that range, which should
-- therefore be within one block.
CREATE OR REPLACE FUNCTION @schema@.undelivered_among(p_seqs bigint[], first bigint, beyond bigint)
RETURNS TABLE (stream_id int, undelivered bigint) LANGUAGE plpgsql STABLE STRICT
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT d.stream, count(DISTINCT d.seq)
    FROM (SELECT s.id AS stream, u.seq FROM streams s, unleased_in(s.id, first, beyond) u
          UNION ALL
          SELECT * FROM unleased_of_endpoints(first, beyond)
          UNION ALL
          SELECT l.stream, members(l.seqs) FROM leases l WHERE l.seqs && int8range(first, beyond)) d
    WHERE (d.seq IN (SELECT unnest(p_seqs))) IS TRUE -- a hash table, built only if there is a row
    GROUP BY d.stream;
END $$;

-- Unstamped events (see 21_unstamped.sql) have no deliveries yet, so their entry names no stream.
CREATE OR REPLACE FUNCTION @schema@.record_unstamped(p_command text, p_events bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF p_events > 0 THEN
        INSERT INTO history_entries (events, role, command, detail)
        VALUES (p_events, calling_role(), p_command, '{"not_queued": true}');
    END IF;
END $$;

CREATE OR REPLACE FUNCTION @schema@.record_deletion() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off AS $$
DECLARE
    unstamped bigint;
BEGIN
    -- Producers insert into the tables of deliveries. If a serializable transaction read those, it
    -- or a producer's could fail to commit. So it records only how many events it deleted.
    IF current_setting('transaction_isolation') = 'serializable' THEN
        INSERT INTO history_entries (events, role, command, detail)
        SELECT count(*), calling_role(), 'delete', '{"includes_delivered": true}'
        FROM old_events HAVING count(*) > 0;
    ELSE
        WITH blocks AS (
            SELECT array_agg(seq) AS seqs, min(seq) AS first, max(seq) + 1 AS beyond
            FROM old_events GROUP BY seq >> 12
        ), recorded AS (
            INSERT INTO history_entries (events, role, command, stream)
            SELECT sum(undelivered), calling_role(), 'delete', name_of_stream(stream_id)
            FROM blocks, undelivered_among(seqs, first, beyond)
            GROUP BY stream_id HAVING name_of_stream(stream_id) IS NOT NULL
        )
        SELECT cardinality(seqs) INTO unstamped FROM blocks WHERE first IS NULL;
        PERFORM record_unstamped('delete', unstamped);
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION @schema@.record_truncation() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off AS $$
BEGIN
    INSERT INTO history_entries (events, role, command, stream)
    SELECT count(*), calling_role(), 'truncate', name_of_stream(u.stream)
    FROM (SELECT stream, seq FROM pending UNION SELECT stream, seq FROM dead) u
    JOIN events e ON e.seq = u.seq
    GROUP BY u.stream HAVING name_of_stream(u.stream) IS NOT NULL;
    PERFORM record_unstamped('truncate', count(*)) FROM events WHERE seq IS NULL;
    RETURN NULL;
END $$;

-- Only when missing: replacing a trigger would wait for every open producer.
DO $$
BEGIN
    IF (SELECT count(*) FROM pg_trigger WHERE tgrelid = '@schema@.events'::regclass
          AND tgname IN ('record_deletion', 'record_truncation')) = 2 THEN
        RETURN;
    END IF;
    CREATE OR REPLACE TRIGGER record_deletion AFTER DELETE ON @schema@.events
        REFERENCING OLD TABLE AS old_events
        FOR EACH STATEMENT EXECUTE FUNCTION @schema@.record_deletion();
    CREATE OR REPLACE TRIGGER record_truncation BEFORE TRUNCATE ON @schema@.events
        FOR EACH STATEMENT EXECUTE FUNCTION @schema@.record_truncation();
    -- Clean-up scripts set session_replication_role = replica to get past foreign keys.
    ALTER TABLE @schema@.events ENABLE ALWAYS TRIGGER record_deletion,
        ENABLE ALWAYS TRIGGER record_truncation;
END $$;

-- Applications may delete undelivered events all day, as they do to cancel scheduled ones. This
-- replaces some of those entries that are over a day old by their sums for each hour, role and
-- stream. Returns how many it replaced.
CREATE OR REPLACE FUNCTION @schema@.sum_old_deletions() RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
DECLARE
    replaced bigint;
BEGIN
    PERFORM require_writer('events', 'DELETE');
    WITH gone AS (
        DELETE FROM history_entries WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM history_entries
            WHERE command = 'delete' AND NOT summed
              AND at < date_trunc('hour', now() - interval '1 day', 'UTC')
            ORDER BY at LIMIT 10000 FOR UPDATE SKIP LOCKED))
        RETURNING *
    ), sums AS (
        INSERT INTO history_entries (at, events, summed, role, login, command, stream, detail)
        SELECT min(at), sum(events), true, role, login, 'delete', stream,
               detail || jsonb_build_object('statements', count(*))
        FROM gone GROUP BY date_trunc('hour', at, 'UTC'), role, login, stream, detail
    )
    SELECT count(*) INTO replaced FROM gone;
    RETURN replaced;
END $$;
