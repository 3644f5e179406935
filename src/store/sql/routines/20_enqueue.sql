-- The producer's path. These triggers run as the owner, so that an application needs no right
-- but INSERT. They lock nothing that another transaction wants.

-- An event's size as text. The stored size says little about a compressed value.
CREATE OR REPLACE FUNCTION @schema@.event_bytes(e @schema@.events) RETURNS int
LANGUAGE sql STABLE AS $$
    SELECT octet_length(concat(
        e.id, e.action, e.payload, e.aggregate_id, e.category, e.outcome, e.severity, e.message,
        e.source_ip, e.actor_type, e.actor_id, e.target_type, e.target_id, e.traceparent, e.tenant))
$$;

-- Fills in an event's defaults and its private columns.
CREATE OR REPLACE FUNCTION @schema@.stamp_event() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
BEGIN
    -- ORMs write NULL or '' for what was left unset.
    IF (NEW.id <> '' AND NEW.action <> '' AND NEW.payload IS NOT NULL
        AND NEW.occurred_at IS NOT NULL) IS NOT TRUE THEN
        NEW.id := coalesce(nullif(NEW.id, ''), new_id());
        NEW.action := nullif(NEW.action, '');
        NEW.payload := coalesce(NEW.payload, '{}');
        NEW.occurred_at := coalesce(NEW.occurred_at, clock_timestamp());
    END IF;

    IF TG_OP = 'INSERT' THEN
        -- The transaction id comes before the position: relays rely on it to find late commits.
        NEW.seq := CASE WHEN pg_current_xact_id() IS NOT NULL THEN nextval('@schema@.event_seq') END;
        NEW.inserted_at := clock_timestamp();
    ELSIF OLD.seq IS NOT NULL THEN
        NEW.seq := OLD.seq;
        NEW.inserted_at := OLD.inserted_at;
        NEW.test_for := OLD.test_for;
        NEW.is_notice := OLD.is_notice;
    END IF;
    NEW.bytes := event_bytes(NEW);
    RETURN NEW;
END $$;

-- Whether the time that a sequence holds, in milliseconds since 1970, is still to come.
CREATE OR REPLACE FUNCTION @schema@.is_ahead(until regclass) RETURNS boolean LANGUAGE sql AS $$
    SELECT pg_sequence_last_value(until) > date_part('epoch', clock_timestamp()) * 1000
$$;

-- Gives each inserted event its deliveries. For one without a position, see 21_unstamped.sql.
-- Sequential scans are off because a session keeps the plan that it made when there were few endpoints.
CREATE OR REPLACE FUNCTION @schema@.fan_out() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off
SET enable_seqscan = off AS $$
DECLARE
    is_many boolean;
    is_special boolean;
    scheduled boolean;
BEGIN
    -- Starting a query costs more than running it for one event, and more with every condition.
    -- So a few ordinary events have a query of their own, from which the planner drops what is NULL.
    SELECT true INTO is_special FROM new_events
    WHERE tenant IS NOT NULL OR deliver_at IS NOT NULL OR test_for IS NOT NULL OR is_notice;
    SELECT true INTO is_many FROM new_events OFFSET 7; -- for fewer, bundles cost more than they save

    IF is_many THEN
        WITH narrow AS MATERIALIZED (
            SELECT seq, bytes, key_of(tenant, aggregate_id) AS key, action, tenant, test_for, is_notice
            FROM new_events WHERE seq IS NOT NULL AND (deliver_at > inserted_at) IS NOT TRUE
        )
        INSERT INTO queue (stream, bytes, seq, seqs, sizes, keys)
        SELECT s.id, bundle.* FROM streams s, LATERAL (
            SELECT least(sum(bytes), 2147483647), min(seq), array_agg(seq), array_agg(bytes), array_agg(key)
            FROM (SELECT window_start(seq), seq, bytes, key FROM narrow
                  WHERE stream_admits(s, action, tenant, test_for, is_notice)
                  ORDER BY window_start, seq) admitted
            GROUP BY window_start) bundle
        WHERE s.enabled;
        IF is_special THEN
            INSERT INTO queue (stream, bytes, seq, key)
            SELECT s.stream, e.bytes, e.seq, key_of(e.tenant, e.aggregate_id)
            FROM new_events e, endpoints_for(e.action, e.tenant, e.test_for) s
            WHERE e.seq IS NOT NULL AND (e.deliver_at > e.inserted_at) IS NOT TRUE;
            SELECT true INTO scheduled FROM new_events WHERE deliver_at > inserted_at;
        END IF;
    ELSIF is_special THEN
        WITH fresh AS (
            INSERT INTO queue (stream, bytes, seq, key)
            SELECT s.stream, e.bytes, e.seq, key_of(e.tenant, e.aggregate_id)
            FROM new_events e, collectors_of(e.action, e.tenant, e.test_for, e.is_notice) s
            WHERE e.seq IS NOT NULL AND (e.deliver_at > e.inserted_at) IS NOT TRUE
        )
        SELECT true INTO scheduled FROM new_events WHERE deliver_at > inserted_at;
    ELSE
        INSERT INTO queue (stream, bytes, seq, key)
        SELECT s.id, e.bytes, e.seq, key_of(NULL, e.aggregate_id)
        FROM new_events e JOIN streams s ON s.enabled AND stream_admits(s, e.action, NULL, NULL, NULL)
        WHERE e.seq IS NOT NULL;
    END IF;
    IF scheduled THEN
        INSERT INTO waiting (stream, bytes, seq, key, since, due_at)
        SELECT s.stream, e.bytes, e.seq, key_of(e.tenant, e.aggregate_id), e.deliver_at, e.deliver_at
        FROM new_events e, collectors_of(e.action, e.tenant, e.test_for, e.is_notice) s
        WHERE e.seq IS NOT NULL AND e.deliver_at > e.inserted_at;
    END IF;

    -- A notification is dear, so none is sent while relays poll fast, or if no relay listens.
    IF is_ahead('@schema@.quiet_until') THEN
        RETURN NULL;
    END IF;
    IF is_ahead('@schema@.listening_until') THEN
        PERFORM request_notify(CASE WHEN scheduled THEN 'state' ELSE 'events' END);
    END IF;
    RETURN NULL;
END $$;

-- Notes the blocks that lost events, for remove_orphans. Deleting the deliveries here would make the
-- application wait for relays.
CREATE OR REPLACE FUNCTION @schema@.note_erased() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        -- The sequence, since a snapshot may not see the newest of the events that will go.
        INSERT INTO erased
        SELECT generate_series(coalesce((SELECT min(seq) FROM events), 0) >> 12,
                               pg_sequence_last_value('@schema@.event_seq') >> 12);
    ELSE
        INSERT INTO erased SELECT DISTINCT seq >> 12 FROM old_events WHERE seq IS NOT NULL;
    END IF;
    RETURN NULL;
END $$;

-- An event's deliveries took their time at the insert, and moving them would mean waiting for
-- relays. An UPDATE that succeeded would leave them to go at the old time.
CREATE OR REPLACE FUNCTION @schema@.refuse_rescheduling() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE feature_not_supported USING
        MESSAGE = 'the deliver_at of an event cannot be changed',
        HINT = 'Delete the event and insert it again.';
END $$;

-- Or anyone could attach them to a table of their own, and write here as the owner.
REVOKE ALL ON FUNCTION @schema@.stamp_event(), @schema@.fan_out(), @schema@.note_erased()
FROM PUBLIC;

-- Only when missing: replacing a trigger would wait for every open producer.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_trigger
               WHERE tgrelid = '@schema@.events'::regclass AND tgname = 'fan_out') THEN
        RETURN;
    END IF;
    CREATE TRIGGER stamp_event BEFORE INSERT OR UPDATE ON @schema@.events
        FOR EACH ROW EXECUTE FUNCTION @schema@.stamp_event();
    CREATE TRIGGER refuse_rescheduling BEFORE UPDATE OF deliver_at ON @schema@.events
        FOR EACH ROW WHEN (OLD.deliver_at IS DISTINCT FROM NEW.deliver_at)
        EXECUTE FUNCTION @schema@.refuse_rescheduling();
    CREATE TRIGGER fan_out AFTER INSERT ON @schema@.events REFERENCING NEW TABLE AS new_events
        FOR EACH STATEMENT EXECUTE FUNCTION @schema@.fan_out();
    CREATE TRIGGER note_deleted AFTER DELETE ON @schema@.events REFERENCING OLD TABLE AS old_events
        FOR EACH STATEMENT EXECUTE FUNCTION @schema@.note_erased();
    CREATE TRIGGER note_truncated BEFORE TRUNCATE ON @schema@.events
        FOR EACH STATEMENT EXECUTE FUNCTION @schema@.note_erased();
END $$;
