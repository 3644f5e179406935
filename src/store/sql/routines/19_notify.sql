-- Waking the relays. News is 'events' (look at the queue), 'state' (look at everything) or 'alive'
-- (a heartbeat, by which a relay tells that it can hear).

-- PostgreSQL commits notifying transactions one at a time, and each keeps the next one waiting
-- until its commit is flushed and replicated. Such a transaction therefore holds this lock, and a
-- producer that finds it taken does not notify. The relay that the holder wakes finds that
-- producer's events: see core/notify_throttle.h.
CREATE OR REPLACE FUNCTION @schema@.try_notify_lock() RETURNS boolean LANGUAGE sql AS $$
    SELECT pg_try_advisory_xact_lock(hashtext('outboxd notify'), '@schema@.events'::regclass::int)
$$;

-- A listener that is stuck, such as a suspended relay, keeps the server's queue of notifications
-- from emptying, and once it is full every notifying commit fails. Long before that, relays are
-- left to poll.
CREATE OR REPLACE FUNCTION @schema@.has_room_to_notify() RETURNS boolean
LANGUAGE sql AS 'SELECT pg_notification_queue_usage() < 0.25';

-- For a caller whose search_path begins with this schema.
CREATE OR REPLACE FUNCTION @schema@.notify_channel() RETURNS text
LANGUAGE sql STABLE AS $$ SELECT left('outboxd:' || current_schema(), 63) $$;

CREATE OR REPLACE FUNCTION @schema@.notify_relays(news text) RETURNS void
LANGUAGE plpgsql SET search_path = @schema@, pg_temp AS $$
BEGIN
    PERFORM try_notify_lock() WHERE current_setting('synchronous_commit') <> 'off';
    PERFORM pg_notify(notify_channel(), nullif(news, 'events'))
    FROM settings WHERE notify AND has_room_to_notify();
END $$;

CREATE OR REPLACE FUNCTION @schema@.notify_unless_busy(news text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF try_notify_lock() THEN
        PERFORM notify_relays(news);
    END IF;
END $$;

-- Has the calling producer notify when it commits. Taking the lock above any earlier would let one
-- long transaction silence all the others.
CREATE OR REPLACE FUNCTION @schema@.request_notify(news text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    request CONSTANT text := '@schema@ ' || news;
BEGIN
    IF current_setting('session_replication_role') = 'replica' THEN
        PERFORM notify_unless_busy(news); -- a replication worker may not defer a trigger
    ELSIF current_setting('outboxd.notify_requested', true) IS DISTINCT FROM request THEN
        PERFORM set_config('outboxd.notify_requested', request, true);
        SET CONSTRAINTS @schema@.notify_at_commit DEFERRED; -- even after ALL IMMEDIATE
        INSERT INTO wakeups VALUES (news);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION @schema@.notify_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
BEGIN
    -- A transaction that has notified cannot be prepared. Its events wait for the next poll.
    IF right(current_query(), 500) ~* 'PREPARE[[:space:]]+TRANSACTION' THEN
        RETURN NULL;
    END IF;
    -- As notify_unless_busy, but with one query for its four: the producer's COMMIT waits for it.
    IF try_notify_lock() THEN
        PERFORM pg_notify(notify_channel(), nullif(NEW.news, 'events'))
        FROM settings WHERE notify AND has_room_to_notify();
    END IF;
    RETURN NULL;
END $$;

DROP TRIGGER IF EXISTS notify_at_commit ON @schema@.wakeups;
CREATE CONSTRAINT TRIGGER notify_at_commit AFTER INSERT ON @schema@.wakeups
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION @schema@.notify_at_commit();
