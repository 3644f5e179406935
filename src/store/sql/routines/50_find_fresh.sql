-- The part of `claim` that finds the oldest deliveries in `queue`. Each routine looks from
-- scan_start, under one snapshot, and answers:
--
--   taken, total              the deliveries that it chose, and their number
--   scanned_from, scanned_to  the range in which it chose every delivery that the snapshot shows
--   places                    the rows that hold them, and perhaps some that begin after scanned_to
--   has_rest                  whether those rows hold any delivery after scanned_to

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

-- Up to p_count deliveries and p_bytes, and none after position p_to. A caller that has seen a bundle
-- there says so with p_has_bundles, which saves the first query.
CREATE OR REPLACE FUNCTION @schema@.find_oldest(
    p_stream int, p_cursor bigint, p_watched bigint[], p_marks bigint[], p_to bigint, p_count int,
    p_bytes bigint, p_has_bundles boolean, OUT taken int8multirange, OUT total int,
    OUT scanned_from bigint, OUT scanned_to bigint, OUT places tid[], OUT has_rest boolean
) LANGUAGE plpgsql AS $$
DECLARE
    positions bigint[];
    bytes_each int[];
    bytes_in_all bigint;
    fit int;
BEGIN
    -- The second query would do for single rows too, but takes three times as long over them.
    IF NOT p_has_bundles THEN
        SELECT scan_start(p_cursor, p_watched, p_marks),
               array_agg(ctid), array_agg(seq), array_agg(bytes), sum(bytes), bool_or(seqs IS NOT NULL)
        INTO scanned_from, places, positions, bytes_each, bytes_in_all, p_has_bundles
        FROM (SELECT ctid, seq, bytes, seqs FROM queue
              WHERE stream = p_stream AND seq BETWEEN scan_start(p_cursor, p_watched, p_marks) AND p_to
              ORDER BY seq LIMIT p_count) q;
    END IF;
    IF p_has_bundles THEN
        -- Reading one window further makes sure that the lowest positions are among those read.
        SELECT scan_start(p_cursor, p_watched, p_marks),
               array_agg(place), array_agg(seq), array_agg(bytes), sum(bytes)
        INTO scanned_from, places, positions, bytes_each, bytes_in_all
        FROM (SELECT * FROM (
                  SELECT place, seq, bytes FROM fresh_deliveries
                  WHERE stream = p_stream
                    AND row_seq BETWEEN scan_start(p_cursor, p_watched, p_marks) AND p_to
                  ORDER BY row_seq LIMIT p_count + 64) unsorted
              ORDER BY seq) sorted;
    END IF;

    total := least(coalesce(count_up_to(positions, p_to), 0), p_count);
    scanned_to := CASE WHEN total = p_count THEN positions[total] ELSE p_to END;
    IF bytes_in_all > p_bytes THEN
        fit := fitting(bytes_each[:total], p_bytes);
        scanned_to := CASE WHEN fit < total THEN positions[fit] ELSE scanned_to END;
        total := fit;
    END IF;
    has_rest := total < coalesce(cardinality(positions), 0);
    taken := CASE WHEN positions[total] - positions[1] = total - 1
                  THEN int8multirange(int8range(positions[1], positions[total], '[]'))
                  WHEN total > 0 THEN set_of(positions[:total]) END;
END $$;

-- As find_oldest, in a quarter of the time, since it does not unpack bundles. It looks only at the
-- p_count positions from p_first. That is enough if they reach p_to, or if the stream has every one
-- of them. Otherwise, or if they may exceed p_bytes, `total` is NULL.
CREATE OR REPLACE FUNCTION @schema@.find_in_span(
    p_stream int, p_cursor bigint, p_watched bigint[], p_marks bigint[], p_to bigint, p_count int,
    p_bytes bigint, p_first bigint, OUT taken int8multirange, OUT total int,
    OUT scanned_from bigint, OUT scanned_to bigint, OUT places tid[], OUT has_rest boolean
) LANGUAGE plpgsql AS $$
DECLARE
    lowest bigint;
    highest bigint;
    bytes_in_all bigint;
BEGIN
    scanned_to := least(p_first + p_count - 1, p_to);
    SELECT scan_start(p_cursor, p_watched, p_marks), array_agg(ctid), sum(bytes), min(seq),
           sum(coalesce(count_up_to(seqs, scanned_to), 1)), max(coalesce(seqs[cardinality(seqs)], seq))
    INTO scanned_from, places, bytes_in_all, lowest, total, highest
    FROM queue
    WHERE stream = p_stream AND seq BETWEEN scan_start(p_cursor, p_watched, p_marks) AND scanned_to;

    has_rest := highest > scanned_to;
    IF (bytes_in_all <= p_bytes AND (total = p_count OR total < p_count AND scanned_to = p_to)) IS NOT TRUE THEN
        total := NULL;
    ELSIF least(highest, scanned_to) - lowest = total - 1 THEN
        taken := int8multirange(int8range(lowest, lowest + total));
    ELSE
        taken := set_of(ARRAY(SELECT seq FROM fresh_deliveries
                              WHERE place = ANY (places) AND seq <= scanned_to));
    END IF;
END $$;
