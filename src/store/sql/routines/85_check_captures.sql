-- What `status` shows of captured and adopted tables, and the problems (see 85_problems.sql) of
-- captures. The catalog is public, so these need no rights.

-- 'off', 'outdated', 'skips_replicas' or 'ok', for the triggers that call a function. One that was
-- dropped is off. Each state but 'ok' is a problem, whose kind is 'trigger_' and the state.
CREATE OR REPLACE FUNCTION @schema@.trigger_state(p_table regclass, p_function regproc, p_needed int)
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN count(*) FILTER (WHERE tgrelid = p_table) < p_needed
                     OR bool_or(tgenabled IN ('D', 'R')) THEN 'off'
                WHEN @schema@.predates_distribution(p_table, p_function) THEN 'outdated'
                WHEN bool_and(tgenabled = 'A') OR @schema@.citus_kind(p_table) IS NOT NULL THEN 'ok'
                ELSE 'skips_replicas' END
    FROM pg_trigger WHERE tgfoid = p_function
$$;

-- How a table has changed so that its events lack something, or NULL.
CREATE OR REPLACE FUNCTION @schema@.capture_drift(p_table regclass, p_function regproc, p_definition jsonb)
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE
        WHEN c.tenant <> ALL (present) THEN 'its tenant column is gone, so its events have no tenant'
        WHEN c.key IS DISTINCT FROM @schema@.key_names(p_table)
            THEN 'its primary key has changed, and aggregate_id is still made of the earlier one'
        WHEN p_definition -> 'listed' = 'null' THEN CASE WHEN NOT present <@ c.listed
            THEN concat('it ', CASE WHEN @schema@.citus_kind(p_table) IS NULL THEN 'was restored and ' END,
                        'has new columns, which are left out since they may be excluded ones') END
        WHEN cardinality(c.listed) < jsonb_array_length(p_definition -> 'listed') OR NOT c.listed <@ present
            THEN 'one of its --columns is gone'
    END
    FROM @schema@.captured_columns(p_definition, @schema@.numbered_table(p_definition, p_function, p_table)) c,
         @schema@.column_names(p_table) present
$$;

CREATE OR REPLACE FUNCTION @schema@.capture_problems()
RETURNS TABLE (kind text, subject text, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT DISTINCT 'capture_lost', successor::text, format(
        'table %1$s was captured, but it was replaced or lost its trigger, so its changes make no '
        'events; run `outboxd capture %1$s --snapshot`, or with --undo to forget it', successor)
    FROM @schema@.lost_captures()
    UNION ALL
    SELECT 'trigger_' || state, captured::text, format(CASE state WHEN 'outdated' THEN
               'captured table %1$s has become a Citus reference table, or is one no longer, so its '
               'changes make several events or none; run `outboxd capture %1$s --snapshot`'
           WHEN 'off' THEN
               'a trigger on captured table %1$s is disabled or was dropped, so changes make no events; '
               'run `outboxd capture %1$s --snapshot`'
           ELSE
               'the triggers on captured table %1$s miss changes from a subscription or under '
               'session_replication_role = replica; as the table''s owner, run %2$s; if they were '
               'disabled for a time, `outboxd capture --snapshot` sends the present rows'
           END, captured, @schema@.enable_always_statement(captured, function))
    FROM @schema@.captures(), @schema@.trigger_state(captured, function, 2) state
    WHERE captured IS NOT NULL AND state <> 'ok'
    UNION ALL
    SELECT 'capture_outdated', captured::text,
           format('captured table %1$s has changed: %2$s; run `outboxd capture %1$s`', captured, drift)
    FROM (SELECT * FROM @schema@.captures() WHERE captured IS NOT NULL) live,
         @schema@.capture_drift(captured, function, definition) drift
    WHERE drift IS NOT NULL
$$;

-- The tables whose rows become events. `state` is 'lost', or that of trigger_state.
CREATE OR REPLACE FUNCTION @schema@.source_tables() RETURNS TABLE ("table" text, mode text, state text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT captured::text, 'captured', @schema@.trigger_state(captured, function, 2)
    FROM @schema@.captures() WHERE captured IS NOT NULL
    UNION
    SELECT successor::text, 'captured', 'lost' FROM @schema@.lost_captures()
    UNION
    SELECT adopted::text, 'adopted', @schema@.trigger_state(adopted, forwarder, 1)
    FROM @schema@.forwarders() WHERE adopted IS NOT NULL
    UNION
    SELECT successor::text, 'adopted', 'lost' FROM @schema@.lost_adoptions()
$$;
