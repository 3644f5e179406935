-- The part of `claim` that looks between two runs of refused events: see core/refusal_run.h.

-- A position inside a stream's backlog. Successive turns step through it by the golden ratio, so
-- that however many there have been, they lie about evenly apart.
CREATE OR REPLACE FUNCTION @schema@.sample_point(p_stream int, p_turn bigint, p_cursor bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    oldest bigint := least(
        (SELECT seq FROM queue WHERE stream = p_stream AND seq >= p_cursor ORDER BY seq LIMIT 1),
        (SELECT seq FROM waiting WHERE stream = p_stream ORDER BY seq LIMIT 1));
    newest bigint := greatest(
        newest_fresh(p_stream, p_cursor),
        (SELECT seq FROM waiting WHERE stream = p_stream ORDER BY seq DESC LIMIT 1));
BEGIN
    RETURN oldest + (newest - oldest + 1) * (p_turn * 40503 % 65536) / 65536;
END $$;

-- The position for choose_newest to look down from. A destination mostly refuses whole kinds of
-- event, so this is the delivery nearest to sample_point whose action it has not refused lately, or
-- else the point itself. It is only a hint: choose_newest decides what may go.
CREATE OR REPLACE FUNCTION @schema@.choose_sample(
    p_stream int, p_turn bigint, p_ordered boolean, p_cursor bigint
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    reach CONSTANT int := 5000; -- rows to look at on each side, in each table
    point bigint := sample_point(p_stream, p_turn, p_cursor);
    refused text[] := ARRAY(
        SELECT DISTINCT (SELECT action FROM events WHERE seq = latest.seq)
        FROM (SELECT seq, refusals FROM waiting
              WHERE stream = p_stream AND NOT leased AND due_at IS NOT NULL
              ORDER BY due_at DESC LIMIT reach) latest
        WHERE refusals > 0);
BEGIN
    refused := array_remove(refused, NULL);
    IF refused = '{}' THEN
        RETURN point;
    END IF;
    RETURN coalesce((
        SELECT seq FROM (
            SELECT seq, key FROM (
                (SELECT seq, key, true AS due FROM fresh_deliveries
                 WHERE stream = p_stream AND row_seq BETWEEN p_cursor AND point
                 ORDER BY row_seq DESC LIMIT reach)
                UNION ALL
                (SELECT seq, key, true FROM fresh_deliveries
                 WHERE stream = p_stream AND row_seq > point ORDER BY row_seq LIMIT reach)
                UNION ALL
                (SELECT seq, key, NOT leased AND due_at <= now() FROM waiting
                 WHERE stream = p_stream AND seq <= point ORDER BY seq DESC LIMIT reach)
                UNION ALL
                (SELECT seq, key, NOT leased AND due_at <= now() FROM waiting
                 WHERE stream = p_stream AND seq > point ORDER BY seq LIMIT reach)) sides
            WHERE due ORDER BY abs(seq - point) OFFSET 0) near
        WHERE (SELECT action <> ALL (refused) FROM events WHERE seq = near.seq)
          AND (NOT p_ordered OR is_aggregate_free(p_stream, key))
        LIMIT 1), point);
END $$;
