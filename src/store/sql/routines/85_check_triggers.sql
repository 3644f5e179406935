-- The problems (see 85_problems.sql) by which a committed row gets no deliveries, or a deleted one
-- goes unnoticed.

CREATE OR REPLACE FUNCTION @schema@.event_problems()
RETURNS TABLE (kind text, subject text, detail text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
DECLARE
    events_name CONSTANT text := format('%I.events', current_schema());
    newest record;
BEGIN
    PERFORM require_reader('stream_health', 'stream');

    RETURN QUERY
    SELECT 'trigger_off', events_name, format(
        CASE WHEN t.oid IS NULL THEN 'trigger %2$s on %1$s was dropped, so %3$s; restore it from a '
                                     'dump or from `outboxd migrate --print`'
             ELSE 'trigger %2$s on %1$s is disabled, so %3$s; run ALTER TABLE %1$s %4$s TRIGGER %2$s'
        END, events_name, needed.name, needed.harm, needed.enable) || needed.repair
    FROM (VALUES (1, 'fan_out', 'ENABLE', 'new events are not queued',
                  ', and then `outboxd replay` for the time that it was off'),
                 (2, 'stamp_event', 'ENABLE', 'new events are queued late and out of order', ''),
                 (3, 'note_deleted', 'ENABLE ALWAYS', 'the records of deleted events pile up', ''),
                 (4, 'note_truncated', 'ENABLE ALWAYS', 'the records of truncated events pile up', ''),
                 (5, 'record_deletion', 'ENABLE ALWAYS', 'the history misses deleted events', ''),
                 (6, 'record_truncation', 'ENABLE ALWAYS', 'the history misses truncated events', '')
         ) needed (rank, name, enable, harm, repair)
    LEFT JOIN pg_trigger t ON t.tgrelid = 'events'::regclass AND t.tgname = needed.name
    WHERE coalesce(t.tgenabled, 'D') IN ('D', 'R')
    ORDER BY needed.rank LIMIT 1;

    IF EXISTS (SELECT FROM events WHERE seq IS NULL) AND NOT is_subscribed('queue') THEN
        RETURN QUERY SELECT 'events_not_queued', events_name, format(
            '%s has events that were inserted with its triggers off and are not queued yet; '
            'a running relay queues them', events_name);
    END IF;

    SELECT seq, action INTO newest FROM events WHERE seq IS NOT NULL ORDER BY seq DESC LIMIT 1;
    IF is_subscribed('events') AND NOT is_subscribed('queue') AND EXISTS (
        SELECT FROM streams s
        WHERE s.enabled AND admits(s.allow, s.deny, newest.action)
          AND newest.seq > coalesce(pg_sequence_last_value('@schema@.event_seq'), 0)
    ) THEN
        RETURN QUERY SELECT 'events_copied', events_name, format(
            'a subscription fills %s from another outbox, but not the tables of deliveries, so '
            'those events are not sent from here; replicate the whole schema, or leave the columns '
            'seq, inserted_at and bytes out of the publication', events_name);
    ELSIF newest.seq > coalesce(pg_sequence_last_value('@schema@.event_seq'), 0) THEN
        RETURN QUERY SELECT 'events_copied', events_name, format(
            '%s has events that were copied from another outbox, so new inserts may fail; run '
            '`outboxd migrate` when the copy is complete, and `outboxd replay` if it brought '
            'only the events', events_name);
    END IF;
END $$;

-- The catalog is public, so this one needs no rights.
CREATE OR REPLACE FUNCTION @schema@.adoption_problems()
RETURNS TABLE (kind text, subject text, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT DISTINCT 'adoption_lost', successor::text, format(
        'table %1$s was adopted, but it was replaced or lost its trigger, so its rows are not '
        'forwarded; run `outboxd adopt %1$s --backfill` with its --map, or with --undo to forget it',
        successor)
    FROM @schema@.lost_adoptions()
    UNION ALL
    SELECT 'trigger_' || state, adopted::text, format(CASE state WHEN 'outdated' THEN
               'adopted table %1$s has become a Citus reference table, or is one no longer, so its rows '
               'are forwarded several times or never; run `outboxd adopt %1$s --backfill` with its --map'
           WHEN 'off' THEN
               'the trigger on adopted table %1$s is disabled, so its rows are not forwarded; run '
               '`outboxd adopt %1$s --backfill` with its --map'
           ELSE
               'the trigger on adopted table %1$s misses rows from a subscription or under '
               'session_replication_role = replica; as the table''s owner, run %2$s; if the trigger '
               'was disabled for a time, `outboxd adopt --backfill` forwards the rows of that time'
           END, adopted, @schema@.enable_always_statement(adopted, forwarder))
    FROM @schema@.forwarders(), @schema@.trigger_state(adopted, forwarder, 1) state
    WHERE adopted IS NOT NULL AND state <> 'ok'
$$;
