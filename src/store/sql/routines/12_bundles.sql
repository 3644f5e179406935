-- Reading and removing the deliveries in `queue`, whether they have a row each or are in bundles
-- (see migrations/002/25_bundles.sql).
--
-- A row's `seq` is its lowest position. So `queue` itself tells whether a stream has a fresh
-- delivery, and which is its first. Endpoints have no bundles, so their routines need nothing here.

-- The first position of the window that `seq` is in. No bundle that holds `seq` begins earlier.
CREATE OR REPLACE FUNCTION @schema@.window_start(seq bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE AS 'SELECT seq & -64';

-- How many of these rising positions are not after `last`.
CREATE OR REPLACE FUNCTION @schema@.count_up_to(seqs bigint[], last bigint) RETURNS int
LANGUAGE sql IMMUTABLE AS 'SELECT width_bucket(last, seqs)';

-- Private: each delivery in `queue`, with the ctid and the `seq` of its row. Only row_seq has an
-- index. Read in that order, the windows come in order, but not the positions within a window.
CREATE OR REPLACE VIEW @schema@.fresh_deliveries AS
SELECT q.ctid AS place, q.stream, q.seq AS row_seq, coalesce(q.seqs[n], q.seq) AS seq,
       coalesce(q.sizes[n], q.bytes) AS bytes, coalesce(q.keys[n], q.key) AS key
FROM @schema@.queue q LEFT JOIN LATERAL (
    SELECT generate_series(1, cardinality(q.seqs)) WHERE q.seqs IS NOT NULL) elements (n) ON true;

-- A stream's fresh deliveries from position p_first and before p_beyond.
CREATE OR REPLACE FUNCTION @schema@.fresh_in(p_stream int, p_first bigint, p_beyond bigint)
RETURNS SETOF @schema@.fresh_deliveries LANGUAGE sql STABLE AS $$
    SELECT * FROM @schema@.fresh_deliveries
    WHERE stream = p_stream AND row_seq >= @schema@.window_start(p_first) AND row_seq < p_beyond
      AND seq >= p_first AND seq < p_beyond
$$;

-- The highest position of a stream's fresh deliveries, in rows from p_from on; NULL if it has none.
-- It is in the last window, which has 64 deliveries at most.
CREATE OR REPLACE FUNCTION @schema@.newest_fresh(p_stream int, p_from bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT max(seq) FROM (
        SELECT seq FROM @schema@.fresh_deliveries WHERE stream = p_stream AND row_seq >= p_from
        ORDER BY row_seq DESC LIMIT 64) last_window);
END $$;

-- Removes these deliveries from `queue`, and returns those of them that were there. The rest of a
-- bundle is written again. Needs the stream's lock.
CREATE OR REPLACE FUNCTION @schema@.dequeue(p_stream int, p_seqs int8multirange) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    removed bigint[];
BEGIN
    WITH found AS MATERIALIZED (
        SELECT f.place, f.seq FROM unnest(p_seqs) run,
            LATERAL (SELECT * FROM fresh_in(p_stream, lower(run), upper(run)) OFFSET 0) f
    ), gone AS (
        DELETE FROM queue WHERE ctid = ANY (ARRAY(SELECT place FROM found))
        RETURNING bytes, seqs, sizes, keys
    ), kept AS (
        INSERT INTO queue (stream, bytes, seq, seqs, sizes, keys)
        SELECT p_stream, gone.bytes, rest.* FROM gone, LATERAL (
            SELECT min(seq), array_agg(seq), array_agg(bytes), array_agg(key)
            FROM unnest(gone.seqs, gone.sizes, gone.keys) d (seq, bytes, key)
            WHERE NOT seq <@ p_seqs HAVING count(*) > 0) rest
        WHERE gone.seqs IS NOT NULL
    )
    SELECT array_agg(seq) INTO removed FROM found;
    RETURN removed;
END $$;
