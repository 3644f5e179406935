-- `capture --snapshot`: an event for each row that a captured table holds, in the order of its key.
--
-- The snapshot is a series of short transactions, its steps. The trigger is installed before the
-- first step, so no change is missed. A step holds a share lock on each row that it reads until it
-- commits. So a change of that row either commits before the step reads it, or makes its event after
-- the step's. A step waits only for its first row, when it holds no row lock, so it cannot deadlock.
-- If a later row is being changed, the step ends there and the next one begins with that row.

-- A table's highest primary key as one text for each column, or NULL if it has no rows.
CREATE OR REPLACE FUNCTION @schema@.last_key(p_table regclass, OUT key text[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET row_security = off
SET extra_float_digits = 1 AS $$
BEGIN
    EXECUTE (SELECT format('SELECT ARRAY[%s] FROM %s r ORDER BY %s LIMIT 1',
                           string_agg(format('r.%I::text', name), ', '), p_table,
                           string_agg(format('r.%I DESC', name), ', '))
             FROM unnest(@schema@.key_names(p_table)) name)
    INTO key;
END $$;

-- The query for the keys in (p_after, p_until]. It locks each row as it is fetched. `content` is NULL
-- for a row that has gone, and after the first also for one that is being changed.
CREATE OR REPLACE FUNCTION @schema@.snapshot_query(p_table regclass, p_after text[], p_until text[])
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format($sql$
        SELECT ARRAY[%2$s] AS key, CASE WHEN pg_catalog.row_number() OVER (ROWS CURRENT ROW) = 1
            THEN (SELECT pg_catalog.to_json(r.*) FROM %1$s r WHERE (%3$s) = (%4$s) FOR SHARE)
            ELSE (SELECT pg_catalog.to_json(r.*) FROM %1$s r WHERE (%3$s) = (%4$s) FOR SHARE SKIP LOCKED)
            END AS content
        FROM (SELECT %3$s FROM %1$s r WHERE (%3$s) <= (%5$s) %6$s ORDER BY %3$s LIMIT 1000) k$sql$,
        p_table, texts, of_row, of_key, until,
        CASE WHEN p_after IS NOT NULL THEN format('AND (%s) > (%s)', of_row, after) END)
    FROM (SELECT string_agg(format('k.%I::pg_catalog.text', name), ', ') AS texts,
                 string_agg(format('r.%I', name), ', ') AS of_row,
                 string_agg(format('k.%I', name), ', ') AS of_key,
                 string_agg(quote_literal(after) || typed, ', ') AS after,
                 string_agg(quote_literal(until) || typed, ', ') AS until
          FROM unnest(@schema@.key_names(p_table), p_after, p_until) part (name, after, until),
              -- A literal takes its column's type by itself, unless that is composite.
              concat((SELECT '::' || t.oid::regtype FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
                      WHERE attrelid = p_table AND attname = name AND typcategory = 'C')) typed) lists
$$;

-- The search path on which `=` and `>` mean what they do in the primary key's index, also for a type
-- from an extension, such as citext.
CREATE OR REPLACE FUNCTION @schema@.key_search_path(p_table regclass) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat_ws(', ', 'pg_catalog', string_agg(DISTINCT opcnamespace::regnamespace::text, ', '), 'pg_temp')
    FROM pg_index JOIN pg_opclass c ON c.oid = ANY (indclass)
    WHERE indrelid = p_table AND indisprimary
$$;

-- Makes the events of the rows after the key p_after, or from the first, for about 20 ms. The next step
-- goes on after `reached`. `was_blocked`: an open transaction has kept it from its first row.
CREATE OR REPLACE FUNCTION @schema@.snapshot_step(
    p_table regclass, p_after text[], p_until text[],
    OUT reached text[], OUT emitted int, OUT is_done boolean, OUT was_blocked boolean
) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET row_security = off
SET lock_timeout = '500ms' -- below the usual deadlock_timeout
SET plan_cache_mode = force_generic_plan SET TimeZone = 'UTC' SET DateStyle = 'ISO'
SET IntervalStyle = 'iso_8601' SET extra_float_digits = 1 SET bytea_output = 'hex' AS $$
DECLARE
    capture record;
    c record;
    query text;
    unread refcursor;
    next record;
    image record;
    ends_at timestamptz;
    batch @schema@.events[] := '{}';
BEGIN
    -- Citus counts a lock on a shard as a change to it.
    PERFORM set_config('citus.enable_manual_changes_to_shards', 'on', true) WHERE @schema@.is_shard(p_table);
    EXECUTE format('LOCK %s IN ACCESS SHARE MODE', p_table); -- so that no column is renamed meanwhile
    SELECT known.* INTO capture -- by its trigger, since p_table may be a shard of the captured table
    FROM @schema@.captures() known JOIN pg_trigger ON tgfoid = known.function WHERE tgrelid = p_table;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('%s is no longer captured', p_table);
    END IF;
    c := @schema@.captured_columns(capture.definition,
                                   @schema@.numbered_table(capture.definition, capture.function, p_table));

    query := @schema@.snapshot_query(p_table, p_after, p_until);
    PERFORM set_config('search_path', @schema@.key_search_path(p_table), true);
    OPEN unread NO SCROLL FOR EXECUTE query;
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);

    reached := p_after;
    LOOP
        FETCH unread INTO next;
        is_done := NOT FOUND AND ends_at IS NULL;
        EXIT WHEN NOT FOUND OR (next.content IS NULL AND ends_at IS NOT NULL);
        reached := next.key;
        ends_at := coalesce(ends_at, clock_timestamp() + interval '10 ms'); -- the rest is for the insert
        CONTINUE WHEN next.content IS NULL;
        image := @schema@.row_image(next.content, c.key, c.tenant, c.listed, c.excluded);
        batch := batch || @schema@.event_of(
            aggregate_id => image.key, tenant => image.tenant,
            payload => @schema@.change_payload(image.object, NULL, '{}', ',"snapshot":true'));
        EXIT WHEN clock_timestamp() > ends_at;
    END LOOP;
    CLOSE unread;

    INSERT INTO @schema@.events (action, aggregate_id, tenant, payload)
    SELECT (capture.definition ->> 'prefix') || '.inserted', aggregate_id, tenant, payload FROM unnest(batch);
    emitted := cardinality(batch);
    was_blocked := false;
EXCEPTION WHEN lock_not_available OR deadlock_detected OR serialization_failure THEN
    -- serialization_failure is raised for a row that has just moved to another partition.
    SELECT p_after, 0, false, SQLSTATE <> '40001' INTO reached, emitted, is_done, was_blocked;
END $$;
