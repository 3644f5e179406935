-- Reading the events of a lease. The relay sends them in the order of these rows, so that order
-- must not depend on the plan: a multirange unnests by rising position, each run is read with
-- ORDER BY, and a LATERAL subquery with an OFFSET can only be joined by a loop over the runs.
-- An ORDER BY over the whole would sort the payloads.

-- The runs of neighbouring positions in a lease, for relay/read_bulk.sql and read_plain.sql.
CREATE OR REPLACE FUNCTION @schema@.runs_of(p_relay bigint, p_lease bigint) RETURNS SETOF int8range
LANGUAGE plpgsql STABLE ROWS 1 SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY SELECT unnest(seqs) FROM @schema@.leases WHERE relay = p_relay AND number = p_lease;
END $$;

-- A lease's events, by rising position. After them comes a stub for each event above p_largest
-- bytes, which is not read. A stub's payload is NULL, its id a dead letter's reason and its action
-- the explanation.
CREATE OR REPLACE FUNCTION @schema@.read_lease(p_relay bigint, p_lease bigint, p_largest int)
RETURNS SETOF @schema@.event_rows LANGUAGE plpgsql STABLE AS $$
DECLARE
    leased int8multirange := (SELECT seqs FROM leases WHERE relay = p_relay AND number = p_lease);
    sent bigint;
    stub @schema@.event_rows;
BEGIN
    RETURN QUERY
    SELECT e.* FROM unnest(leased) run,
        LATERAL (SELECT * FROM event_rows
                 WHERE seq >= lower(run) AND seq < upper(run) AND bytes <= p_largest
                 ORDER BY seq OFFSET 0) e;
    GET DIAGNOSTICS sent = ROW_COUNT;
    IF sent = upper(leased) - lower(leased) OR leased IS NULL THEN
        RETURN;
    ELSIF sent = (SELECT sum(upper(run) - lower(run)) FROM unnest(leased) run) THEN
        RETURN;
    END IF;

    FOR stub.seq, stub.bytes IN
        SELECT e.seq, e.bytes FROM members(leased) member,
            LATERAL (SELECT seq, bytes FROM events WHERE seq = member OFFSET 0) e
        WHERE e.bytes > p_largest
    LOOP
        stub.id := 'too_large';
        stub.action := format('the event has %s bytes, far above batch.max_bytes', stub.bytes);
        RETURN NEXT stub;
    END LOOP;
END $$;

-- As read_lease, for when that failed on text that has no UTF-8 form or is damaged on disk: only
-- such an event becomes a dead letter.
CREATE OR REPLACE FUNCTION @schema@.read_lease_carefully(p_relay bigint, p_lease bigint, p_largest int)
RETURNS SETOF @schema@.event_rows LANGUAGE plpgsql STABLE AS $$
DECLARE
    event @schema@.event_rows;
    stub @schema@.event_rows;
BEGIN
    FOR event IN SELECT * FROM read_lease(p_relay, p_lease, p_largest) LOOP
        BEGIN
            PERFORM convert_to(event::text, 'UTF8');
            RETURN NEXT event;
        EXCEPTION WHEN untranslatable_character OR character_not_in_repertoire OR data_corrupted THEN
            stub.seq := event.seq;
            stub.id := 'rejected';
            stub.action := CASE WHEN SQLSTATE = 'XX001' THEN 'the event is damaged on disk'
                ELSE format('the event holds text that cannot be converted from %s to UTF-8',
                            getdatabaseencoding()) END;
            RETURN NEXT stub;
        END;
    END LOOP;
END $$;
