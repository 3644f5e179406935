-- Housekeeping, in steps short enough to stand in nobody's way. Any relay may take any step.

-- The positions to shed to bring a stream down to max_pending, or NULLs. As a range, and not as a
-- count, so that two relays which both act on it shed no more than one.
CREATE OR REPLACE FUNCTION @schema@.find_overflow(p_stream int, OUT first bigint, OUT last bigint)
LANGUAGE plpgsql AS $$
DECLARE
    s record;
    head bigint := pg_sequence_last_value('@schema@.event_seq');
    margin bigint;
BEGIN
    SELECT max_pending, definition INTO s FROM streams WHERE id = p_stream
    UNION ALL
    SELECT max_pending, definition FROM endpoint_states WHERE stream = p_stream;
    IF NOT FOUND OR s.max_pending = 0 THEN
        RETURN;
    END IF;
    -- Ordered by row_seq, deliveries are out of order only within a window of 64. So the index
    -- leads to the 128 around the limit, and only those are sorted.
    margin := least(s.max_pending, 64);
    IF s.definition ->> 'overflow' = 'reject_new' THEN
        SELECT seq, head INTO first, last
        FROM (SELECT seq FROM backlog WHERE stream = p_stream AND row_seq <= head AND seq <= head
              ORDER BY row_seq OFFSET s.max_pending - margin LIMIT 128) near
        ORDER BY seq OFFSET margin LIMIT 1;
    ELSE
        SELECT 0, seq INTO first, last
        FROM (SELECT seq FROM backlog WHERE stream = p_stream
              ORDER BY row_seq DESC OFFSET s.max_pending - margin LIMIT 128) near
        ORDER BY seq DESC OFFSET margin LIMIT 1;
    END IF;
END $$;

-- Looks at the endpoints after number p_after for a few milliseconds, until one is above its
-- max_pending, and sheds some of that one's backlog. `next` is the next call's p_after, or NULL.
CREATE OR REPLACE FUNCTION @schema@.shed_endpoints(
    p_after int, OUT next int, OUT dead_count bigint, OUT type_name text
) LANGUAGE plpgsql AS $$
DECLARE
    stop_at timestamptz := clock_timestamp() + interval '20 milliseconds';
    head bigint := pg_sequence_last_value('@schema@.event_seq');
    lowest_limit bigint := (SELECT min(nullif(max_pending, 0)) FROM endpoint_types);
    pending record;
    excess record;
BEGIN
    FOR pending IN SELECT * FROM endpoints_with_backlog(p_after) WHERE lowest_limit <= head LOOP
        IF head - pending.first >= lowest_limit THEN
            excess := find_overflow(pending.stream);
            IF excess.first IS NOT NULL THEN
                type_name := (SELECT type FROM endpoint_streams WHERE stream = pending.stream);
                SELECT shed.dead_count, pending.stream - (shed.next IS NOT NULL AND shed.dead_count > 0)::int
                INTO dead_count, next
                FROM dead_letter_range(pending.stream, excess.first, excess.last, 'overflow') shed;
                RETURN;
            END IF;
        END IF;
        IF clock_timestamp() > stop_at THEN
            next := pending.stream;
            RETURN;
        END IF;
    END LOOP;
END $$;

-- One step of making dead letters of what reached a stream after it was removed. No row if there was nothing.
CREATE OR REPLACE FUNCTION @schema@.dead_letter_removed() RETURNS TABLE (stream_name text, dead_count bigint)
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    SELECT s.name, (dead_letter_range(s.id, s.first, 9223372036854775807, 'removed')).dead_count
    FROM (SELECT * FROM (
              SELECT id, name, least(
                  (SELECT seq FROM queue WHERE stream = id ORDER BY seq LIMIT 1),
                  (SELECT seq FROM waiting WHERE stream = id AND NOT leased ORDER BY seq LIMIT 1)
              ) AS first
              FROM streams WHERE removed OFFSET 0) removed
          WHERE first IS NOT NULL LIMIT 1) s;
END $$;
