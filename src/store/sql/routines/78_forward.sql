-- Forwarding the rows of adopted tables. Each adopted table has a trigger function of its own, its
-- "forwarder", which inserts the usual row itself and leaves the others to these routines.
-- The aim: each insert of the application is exactly one event, and nothing else is one.

-- A hash of an event's public fields, but for the id. It is the same in every session.
CREATE OR REPLACE FUNCTION @schema@.content_hash(event @schema@.events) RETURNS text
LANGUAGE plpgsql STABLE SET TimeZone = 'UTC' SET DateStyle = 'ISO' AS $$
BEGIN
    event.id := NULL;
    event.seq := NULL;
    event.inserted_at := NULL;
    event.bytes := NULL;
    RETURN to_hex(hashtextextended(event::text, 0));
END $$;

-- The id for a row that cannot have its own. It follows from the row, so that a repeat of the row,
-- or a backfill, arrives at the same one.
CREATE OR REPLACE FUNCTION @schema@.substitute_id(event @schema@.events) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF length(event.id) > 200 THEN
        event.id := left(event.id, 180) || to_hex(hashtextextended(event.id, 0));
    END IF;
    RETURN event.id || '~' || @schema@.content_hash(event);
END $$;

CREATE OR REPLACE FUNCTION @schema@.is_repeat(event @schema@.events, earlier @schema@.events)
RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF event.occurred_at IS NULL THEN
        earlier.occurred_at := NULL; -- the outbox filled it in, so it tells nothing
    END IF;
    RETURN @schema@.content_hash(event) = @schema@.content_hash(earlier);
END $$;

-- Whether ON CONFLICT could still wait or fail for this id: it may be too long to index, or belong
-- to a transaction that is open or that committed after this one's snapshot.
-- p_is_unique: two open transactions cannot have inserted it into the adopted table.
CREATE OR REPLACE FUNCTION @schema@.id_needs_care(p_id text, p_is_unique boolean) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT p_id IS NOT NULL AND (NOT p_is_unique OR octet_length(p_id) > 2000
                                 OR current_setting('transaction_isolation') <> 'read committed')
$$;

-- Inserts an event whose id needs care, and returns whether it did. It costs a subtransaction.
CREATE OR REPLACE FUNCTION @schema@.try_insert(event @schema@.events) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '200ms' AS $$
BEGIN
    INSERT INTO @schema@.events SELECT (event).*;
    RETURN true;
EXCEPTION WHEN unique_violation OR lock_not_available OR program_limit_exceeded THEN
    RETURN false;
END $$;

-- Inserts an event unless its id is taken, and returns whether it did. It fills in the defaults,
-- since stamp_event does not fire in a replica session.
CREATE OR REPLACE FUNCTION @schema@.insert_if_free(event @schema@.events, p_id_is_unique boolean)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    event.occurred_at := coalesce(event.occurred_at, clock_timestamp());
    IF @schema@.id_needs_care(event.id, p_id_is_unique) THEN
        RETURN @schema@.try_insert(event);
    END IF;
    event.id := coalesce(event.id, @schema@.new_id());
    INSERT INTO @schema@.events SELECT (event).* ON CONFLICT DO NOTHING;
    RETURN FOUND;
END $$;

-- Whether this session copies the table along with the outbox, where its rows have their events.
-- A move or a split of a Citus shard also copies rows that have had their events.
CREATE OR REPLACE FUNCTION @schema@.copies_events_too() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN pg_sequence_last_value('@schema@.registered_here') IS NULL
        OR (@schema@.is_subscribed('@schema@.queue')
            AND EXISTS (SELECT FROM pg_stat_subscription WHERE pid = pg_backend_pid()))
        OR (@schema@.citus_role() IS NOT NULL
            AND EXISTS (SELECT FROM pg_stat_subscription
                        WHERE pid = pg_backend_pid() AND subname ~ '^citus_shard_(move|split)_'));
END $$;

-- Makes an event of an inserted row, unless a retained event has the same id and content.
CREATE OR REPLACE FUNCTION @schema@.forward(event @schema@.events, p_id_is_unique boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    earlier @schema@.events;
BEGIN
    IF current_setting('session_replication_role') = 'replica' THEN
        IF @schema@.copies_events_too() THEN
            RETURN;
        END IF;
    END IF;

    -- The row's own id, then its substitute, then a new UUID.
    FOR attempt IN 1..3 LOOP
        EXIT WHEN @schema@.insert_if_free(event, p_id_is_unique AND attempt = 1);
        SELECT * INTO earlier FROM @schema@.events WHERE id = event.id;
        EXIT WHEN FOUND AND @schema@.is_repeat(event, earlier);
        event.id := CASE attempt WHEN 1 THEN @schema@.substitute_id(event) END;
    END LOOP;
END $$;

-- The event for a row of a backfill, to insert with ON CONFLICT DO NOTHING. An event that has the
-- row's id and is younger than the adoption came from this row, even if the row has changed since.
-- An older one may have come from another, such as one of a table that was dropped and made again.
CREATE OR REPLACE FUNCTION @schema@.backfilled(event @schema@.events, p_adopted_at timestamptz)
RETURNS @schema@.events LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    earlier @schema@.events;
BEGIN
    SELECT * INTO earlier FROM @schema@.events WHERE id = event.id;
    IF earlier.inserted_at < p_adopted_at AND NOT @schema@.is_repeat(event, earlier) THEN
        event.id := @schema@.substitute_id(event);
    END IF;
    RETURN event;
END $$;

-- An UPDATE that moves a row to another partition fires the triggers BEFORE UPDATE and BEFORE
-- DELETE for the old row, and then AFTER INSERT for the new one. These two routines recognise that
-- sequence, by settings that last until the transaction ends.
CREATE OR REPLACE FUNCTION @schema@.note_row_change(p_operation text, p_partition oid, p_row tid)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    moment CONSTANT text := concat_ws(' ', date_part('epoch', statement_timestamp()),
                                      pg_trigger_depth() - 1);
    changed_row CONSTANT text := concat_ws(' ', moment, p_partition, p_row);
BEGIN
    IF p_operation = 'UPDATE' THEN
        PERFORM set_config('outboxd.updated_row', changed_row, true);
    ELSIF current_setting('outboxd.updated_row', true) = changed_row THEN
        PERFORM set_config('outboxd.row_moves', moment, true);
    END IF;
END $$;

-- The condition of a partitioned table's AFTER INSERT trigger, so it runs right after each insert.
-- It calls no routine of the outbox, since Citus makes the trigger on a node before that has one.
CREATE OR REPLACE FUNCTION @schema@.new_row_condition() RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT $sql$CASE WHEN current_setting('outboxd.row_moves', true)
                          = concat_ws(' ', date_part('epoch', statement_timestamp()), pg_trigger_depth())
                     THEN set_config('outboxd.row_moves', '', true) <> '' -- false, for this one row
                     ELSE true END$sql$
$$;
