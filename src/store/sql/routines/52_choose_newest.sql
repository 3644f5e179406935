-- The part of `claim` that looks past a run of refused events: see core/refusal_run.h.

-- The first p_length pending deliveries of each of these aggregates, up to one that may not go now.
-- `queue` has no index by aggregate, so this reads all that the stream has there.
CREATE OR REPLACE FUNCTION @schema@.first_of_aggregates(
    p_stream int, p_keys bigint[], p_length int, p_cursor bigint, p_watched bigint[], p_marks bigint[]
) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT seq FROM (
            SELECT seq, row_number() OVER aggregate AS place, bool_and(free) OVER aggregate AS free
            FROM (SELECT q.key, q.seq, true AS free
                  FROM scan_start(p_cursor, p_watched, p_marks) start, LATERAL (
                      -- IS TRUE makes it a look-up in a hash table, in place of a join.
                      SELECT key, seq FROM fresh_deliveries
                      WHERE stream = p_stream AND row_seq >= start
                        AND (key IN (SELECT unnest(p_keys))) IS TRUE OFFSET 0) q
                  UNION ALL
                  SELECT w.key, w.seq, NOT w.leased AND coalesce(w.due_at <= now(), true)
                  FROM unnest(p_keys) k, aggregate_waiting(p_stream, k, p_length) w) pending
            WINDOW aggregate AS (PARTITION BY key ORDER BY seq)) ranked
        WHERE free AND place <= p_length);
END $$;

-- Whether the aggregate's first waiting delivery, if it has one, may go now and was never refused.
CREATE OR REPLACE FUNCTION @schema@.is_aggregate_free(p_stream int, p_key bigint) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT leased OR refusals > 0 OR due_at > now()
            FROM aggregate_waiting(p_stream, p_key, 1)) IS NOT TRUE;
END $$;

-- Chooses up to p_count of the newest deliveries that are due and were never refused alone, up to
-- position p_up_to unless that is NULL, and moves the fresh ones among them to `waiting`. In an
-- ordered stream it chooses their aggregates, and from each of those its first deliveries.
-- Needs the stream's lock.
CREATE OR REPLACE FUNCTION @schema@.choose_newest(
    p_stream int, p_count int, p_ordered boolean, p_cursor bigint, p_watched bigint[], p_marks bigint[],
    p_up_to bigint
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    reach CONSTANT int := 1000; -- rows to look at in each index
    up_to CONSTANT bigint := coalesce(p_up_to, 9223372036854775807);
    chosen bigint[];
    keys bigint[];
BEGIN
    SELECT coalesce(array_agg(seq) FILTER (WHERE key IS NULL), '{}'),
           array_agg(DISTINCT key) FILTER (WHERE key IS NOT NULL)
    INTO chosen, keys
    FROM (
        SELECT seq, key FROM (
            SELECT seq, CASE WHEN p_ordered THEN key END AS key FROM (
                (SELECT seq, key, 0 AS refusals FROM fresh_deliveries
                 WHERE stream = p_stream
                   AND row_seq >= (SELECT scan_start(p_cursor, p_watched, p_marks))
                   AND row_seq <= up_to AND seq <= up_to
                 ORDER BY row_seq DESC LIMIT reach)
                UNION ALL (
                    SELECT seq, key, refusals
                    FROM (SELECT * FROM waiting WHERE stream = p_stream AND seq <= up_to
                          ORDER BY seq DESC LIMIT reach) highest
                    WHERE NOT leased AND due_at <= now()
                    UNION
                    -- In case the highest positions are all scheduled or parked.
                    (SELECT seq, key, refusals FROM waiting
                     WHERE stream = p_stream AND NOT leased AND due_at <= now() AND p_up_to IS NULL
                     ORDER BY due_at DESC, seq DESC LIMIT reach))) ends
            WHERE refusals = 0 ORDER BY seq DESC OFFSET 0) candidate
        WHERE key IS NULL OR is_aggregate_free(p_stream, key)
        LIMIT p_count) newest;

    IF keys IS NOT NULL THEN
        chosen := chosen || first_of_aggregates(
            p_stream, keys, (p_count - cardinality(chosen)) / cardinality(keys),
            p_cursor, p_watched, p_marks);
    END IF;

    PERFORM ensure_waiting(p_stream, set_of(dequeue(p_stream, set_of(chosen))), now());
    RETURN chosen;
END $$;
