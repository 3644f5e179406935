-- What keeps an abandoned endpoint from pinning events. The ages are those of the registered type,
-- so they also apply once it has left the file.

-- Makes dead letters of up to p_most of an endpoint's oldest deliveries that are not leased: of any
-- if a relay has disabled it, else of those older than max_pending_age. Returns how many it took.
-- It takes none while the stream is locked.
CREATE OR REPLACE FUNCTION @schema@.give_up_pending(p_stream int, p_most int) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    reason text;
    cutoff timestamptz;
    expired bigint[];
BEGIN
    SELECT CASE WHEN disabled_reason IS NULL THEN 'expired' ELSE 'disabled' END,
           CASE WHEN disabled_reason IS NULL THEN now() - type_age(definition, 'max_pending_age_ms')
                ELSE 'infinity' END
    INTO reason, cutoff FROM endpoint_states WHERE stream = p_stream;

    -- A look at the oldest, without the lock. An orphan at the queue's head counts as old.
    IF cutoff IS NULL OR (least(
        (SELECT coalesce((SELECT inserted_at FROM events e WHERE e.seq = q.seq), '-infinity')
         FROM queue q WHERE stream = p_stream ORDER BY seq LIMIT 1),
        (SELECT since FROM waiting WHERE stream = p_stream AND since > '-infinity' AND NOT leased
         ORDER BY since LIMIT 1)) < cutoff) IS NOT TRUE THEN
        RETURN 0;
    END IF;
    PERFORM FROM stream_state WHERE stream = p_stream FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN 0;
    END IF;

    expired := ARRAY(SELECT seq FROM waiting
                     WHERE stream = p_stream AND since > '-infinity' AND since < cutoff AND NOT leased
                     ORDER BY since LIMIT p_most);
    WITH fresh AS (
        DELETE FROM queue WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM (SELECT ctid, seq FROM queue WHERE stream = p_stream
                              ORDER BY seq LIMIT p_most - cardinality(expired)) q
            WHERE (SELECT inserted_at >= cutoff FROM events e WHERE e.seq = q.seq) IS NOT TRUE))
        RETURNING seq
    )
    SELECT expired || array_agg(seq) INTO expired FROM fresh;
    PERFORM dead_letter(p_stream, set_of(expired), reason, NULL, 0);
    RETURN cardinality(expired);
END $$;

-- The request 'disable'. It asks again while anything is pending or leased. What a producer commits
-- later still is left to expire_pending.
CREATE OR REPLACE FUNCTION @schema@.apply_disable(p_stream int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    step CONSTANT int := 5000;
    is_leased boolean;
    has_more boolean;
BEGIN
    PERFORM lock_stream(p_stream);
    IF (SELECT disabled_reason FROM endpoint_states WHERE stream = p_stream) IS NULL THEN
        RETURN;
    END IF;
    is_leased := EXISTS (SELECT FROM leases WHERE stream = p_stream);
    has_more := give_up_pending(p_stream, step) = step;
    INSERT INTO endpoint_requests (due_at, stream, command)
    SELECT clock_timestamp() + CASE WHEN has_more THEN interval '0' ELSE '1 second' END, p_stream, 'disable'
    WHERE has_more OR is_leased;
END $$;

-- Takes give_up_pending to some of the endpoints that have anything pending, from stream number
-- p_from. `next` is where to go on, or NULL after the last.
CREATE OR REPLACE FUNCTION @schema@.expire_pending(p_from bigint, OUT taken bigint, OUT next bigint)
LANGUAGE plpgsql AS $$
DECLARE
    most_deliveries CONSTANT int := 5000;
    most_endpoints CONSTANT int := 500;
    this int := greatest(p_from, 1000000000);
BEGIN
    taken := 0;
    PERFORM set_config('synchronous_commit', 'off', true); -- if a crash undoes this, it is redone
    FOR visited IN 1..most_endpoints LOOP
        this := least((SELECT stream FROM queue WHERE stream >= this ORDER BY stream, seq LIMIT 1),
                      (SELECT stream FROM waiting WHERE stream >= this ORDER BY stream, seq LIMIT 1));
        EXIT WHEN this IS NULL;
        taken := taken + give_up_pending(this, most_deliveries - taken::int);
        EXIT WHEN taken = most_deliveries;
        this := this + 1;
    END LOOP;
    next := this;
END $$;

-- Deletes some of the dead letters that are older than their type's keep_dead. Returns how many.
CREATE OR REPLACE FUNCTION @schema@.expire_endpoint_dead() RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
BEGIN
    PERFORM require_writer('dead', 'DELETE');
    RETURN delete_expired_dead(ARRAY(
        SELECT old.ctid FROM endpoint_types t, LATERAL (
            SELECT ctid FROM dead
            WHERE endpoint_type = t.name AND dead_at < now() - type_age(t.definition, 'keep_dead_ms')
            ORDER BY endpoint_type, dead_at LIMIT 1000 FOR UPDATE SKIP LOCKED) old
        LIMIT 1000));
END $$;

-- Customers cause the history's entries about endpoints, so these must not pile up for ever. Deletes
-- some old ones, and returns how many. The age is fixed, or a relay's role could erase recent entries.
CREATE OR REPLACE FUNCTION @schema@.expire_endpoint_history() RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
DECLARE
    deleted bigint;
BEGIN
    PERFORM require_writer('events', 'DELETE');
    DELETE FROM history_entries WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM history_entries WHERE stream LIKE 'ep:%' AND at < now() - interval '400 days'
        ORDER BY at LIMIT 5000 FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS deleted = ROW_COUNT;
    RETURN deleted;
END $$;
