-- The part of `claim` that takes deliveries from `queue`.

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

-- Removes from `queue` the oldest deliveries from scan_start up to position p_to, and returns them
-- as `taken`. From `scanned_from` to `scanned_to` no row that its snapshot shows is left.
--
-- In an ordered stream, a delivery behind a waiting one of its aggregate is parked and not taken.
-- A probe there takes only the first delivery that is not parked. Needs the stream's lock.
CREATE OR REPLACE FUNCTION @schema@.take_fresh(
    p_stream int, p_cursor bigint, p_watched bigint[], p_marks bigint[], p_to bigint, p_count int,
    p_bytes bigint, p_ordered boolean, p_probe boolean,
    OUT taken int8multirange, OUT total int, OUT scanned_from bigint, OUT scanned_to bigint
) LANGUAGE plpgsql AS $$
DECLARE
    places tid[];
    seqs bigint[];
    sizes int[];
    weight bigint;
    parked int8multirange;
BEGIN
    -- In light traffic one position is new, and starting the query below costs more than its work.
    IF p_cursor = p_to AND p_watched = '{}' AND NOT p_ordered THEN
        DELETE FROM queue WHERE stream = p_stream AND seq = p_to;
        total := FOUND::int;
        taken := CASE WHEN FOUND THEN int8multirange(int8range(p_to, p_to, '[]')) END;
        scanned_from := p_to;
        scanned_to := p_to;
        RETURN;
    END IF;

    SELECT scan_start(p_cursor, p_watched, p_marks),
           array_agg(ctid), array_agg(seq), array_agg(bytes), sum(bytes), count(*)
    INTO scanned_from, places, seqs, sizes, weight, total
    FROM (SELECT ctid, seq, bytes FROM queue
          WHERE stream = p_stream AND seq BETWEEN scan_start(p_cursor, p_watched, p_marks) AND p_to
          ORDER BY seq LIMIT p_count) q;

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
        -- One look-up for each aggregate, and none if its key is outside those in `waiting`.
        parked := set_of(ARRAY(
            SELECT member
            FROM (SELECT key, array_agg(seq) AS seqs FROM queue
                  WHERE ctid = ANY (places) AND key IS NOT NULL
                    AND key BETWEEN (SELECT key FROM waiting WHERE stream = p_stream
                                     AND key IS NOT NULL ORDER BY key LIMIT 1)
                                AND (SELECT key FROM waiting WHERE stream = p_stream
                                     AND key IS NOT NULL ORDER BY key DESC LIMIT 1)
                  GROUP BY key) q,
                aggregate_waiting(p_stream, q.key, 1) head, unnest(q.seqs) member
            WHERE head.seq < member));
        IF p_probe AND taken <> parked THEN
            scanned_to := lower(taken - parked);
            total := array_position(seqs, scanned_to);
            places := places[:total];
            taken := set_of(seqs[:total]);
            parked := parked * taken;
        END IF;
        IF parked <> '{}' THEN
            PERFORM ensure_waiting(p_stream, parked, NULL);
            taken := taken - parked;
            total := (SELECT count(*) FROM members(taken));
        END IF;
    END IF;
    DELETE FROM queue WHERE ctid = ANY (places);
END $$;
