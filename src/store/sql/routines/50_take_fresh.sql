-- The part of `claim` that takes deliveries from `queue`.

-- Of the deliveries in these rows of `queue`, up to position p_to, those that are behind a waiting
-- one of their aggregate. One look-up for each aggregate, and none if its key is outside those in
-- `waiting`.
CREATE OR REPLACE FUNCTION @schema@.behind_waiting(p_stream int, p_places tid[], p_to bigint)
RETURNS int8multirange LANGUAGE plpgsql AS $$
DECLARE
    lowest_key bigint := (SELECT key FROM waiting WHERE stream = p_stream AND key IS NOT NULL
                          ORDER BY key LIMIT 1);
BEGIN
    IF lowest_key IS NULL THEN
        RETURN '{}';
    END IF;
    RETURN set_of(ARRAY(
        SELECT member
        FROM (SELECT key, array_agg(seq) AS seqs FROM fresh_deliveries
              WHERE place = ANY (p_places) AND seq <= p_to
                AND key BETWEEN lowest_key AND (SELECT key FROM waiting WHERE stream = p_stream
                                                AND key IS NOT NULL ORDER BY key DESC LIMIT 1)
              GROUP BY key) q,
            aggregate_waiting(p_stream, q.key, 1) head, unnest(q.seqs) member
        WHERE head.seq < member));
END $$;

-- Removes from `queue` the oldest deliveries from scan_start up to position p_to, and returns them
-- as `taken`. From `scanned_from` to `scanned_to` no delivery that its snapshot shows is left.
-- `more` says that some may follow.
--
-- In an ordered stream, a delivery behind a waiting one of its aggregate is parked and not taken.
-- A probe there takes only the first delivery that is not parked. Needs the stream's lock.
CREATE OR REPLACE FUNCTION @schema@.take_fresh(
    p_stream int, p_cursor bigint, p_watched bigint[], p_marks bigint[], p_to bigint, p_count int,
    p_bytes bigint, p_ordered boolean, p_probe boolean,
    OUT taken int8multirange, OUT total int, OUT scanned_from bigint, OUT scanned_to bigint,
    OUT more boolean
) LANGUAGE plpgsql AS $$
DECLARE
    first bigint;
    is_bundle boolean;
    oldest record;
    parked int8multirange;
BEGIN
    -- In light traffic one position is new, and starting the queries below costs more than their work.
    IF p_cursor = p_to AND p_watched = '{}' AND NOT p_ordered THEN
        DELETE FROM queue WHERE stream = p_stream AND seq = p_to AND seqs IS NULL;
        IF FOUND THEN
            total := 1;
            taken := int8multirange(int8range(p_to, p_to, '[]'));
            scanned_from := p_to;
            scanned_to := p_to;
            more := false;
            RETURN;
        END IF;
    END IF;

    SELECT start, q.seq, q.seqs IS NOT NULL INTO scanned_from, first, is_bundle
    FROM (SELECT scan_start(p_cursor, p_watched, p_marks) OFFSET 0) scan (start)
    LEFT JOIN LATERAL (SELECT seq, seqs FROM queue WHERE stream = p_stream AND seq BETWEEN start AND p_to
                       ORDER BY seq LIMIT 1) q ON true;
    IF first IS NULL THEN
        total := 0;
        scanned_to := p_to;
        more := false;
        RETURN;
    ELSIF is_bundle THEN
        oldest := find_in_span(p_stream, p_cursor, p_watched, p_marks, p_to, p_count, p_bytes, first);
        total := oldest.total;
    END IF;
    IF total IS NULL THEN
        oldest := find_oldest(p_stream, p_cursor, p_watched, p_marks, p_to, p_count, p_bytes, is_bundle);
        total := oldest.total;
    END IF;
    taken := oldest.taken;
    scanned_from := oldest.scanned_from;
    scanned_to := oldest.scanned_to;

    IF p_ordered AND total > 0 THEN
        parked := behind_waiting(p_stream, oldest.places, scanned_to);
        IF p_probe AND taken <> parked THEN
            scanned_to := lower(taken - parked);
            oldest.has_rest := oldest.has_rest OR upper(taken) > scanned_to + 1;
            taken := taken * int8multirange(int8range(NULL, scanned_to, '[]'));
            parked := parked * taken;
        END IF;
        IF parked <> '{}' THEN
            PERFORM ensure_waiting(p_stream, parked, NULL);
            taken := taken - parked;
        END IF;
        total := size_of(taken);
    END IF;

    -- The relay's polls see a bundle only at its first position. So the rest of one that reaches
    -- past p_to, having committed just now, counts as more.
    more := scanned_to < p_to OR oldest.has_rest;
    IF oldest.has_rest THEN
        INSERT INTO queue (stream, bytes, seq, seqs, sizes, keys)
        SELECT stream, bytes, seqs[rest], seqs[rest:], sizes[rest:], keys[rest:]
        FROM (SELECT *, count_up_to(seqs, scanned_to) + 1 AS rest FROM queue
              WHERE ctid = ANY (oldest.places)) bundle
        WHERE rest BETWEEN 2 AND cardinality(seqs);
    END IF;
    DELETE FROM queue WHERE ctid = ANY (oldest.places) AND seq <= scanned_to;
END $$;
