-- Beginning and ending the capture of a table. As for an adoption, the catalog is the only record: a
-- function with the definition (see 79_capture_columns.sql), and its two triggers.

-- Every capture. `captured` is the table that has its row trigger, or NULL.
CREATE OR REPLACE FUNCTION @schema@.captures()
RETURNS TABLE (function regproc, captured regclass, definition jsonb)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT p.oid,
           (SELECT t.tgrelid FROM pg_depend d JOIN pg_trigger t ON t.oid = d.objid
            WHERE d.refclassid = 'pg_proc'::regclass AND d.refobjid = p.oid
              AND d.classid = 'pg_trigger'::regclass AND t.tgparentid = 0
              AND t.tgtype & 1 <> 0 -- for each row
            ORDER BY @schema@.is_shard(t.tgrelid) LIMIT 1),
           split_part(p.prosrc, '$definition$', 2)::jsonb
    FROM pg_proc p
    WHERE p.pronamespace = '@schema@'::regnamespace AND p.proname ~ '^capture_[0-9]+_'
      AND strpos(p.prosrc, '$definition$') > 0
$$;

-- The captures whose table has lost its trigger, or has been dropped or renamed while another has its
-- name. `successor` is the table that is not captured.
CREATE OR REPLACE FUNCTION @schema@.lost_captures()
RETURNS TABLE (function regproc, captured regclass, definition jsonb, successor regclass)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT lost.*, c.oid
    FROM @schema@.captures() lost
    JOIN pg_class c ON c.relkind IN ('r', 'p') AND c.oid = coalesce(
        (SELECT @schema@.numbered_table(definition, function, oid) FROM pg_class
         WHERE captured IS NULL AND oid = (definition ->> 'table_oid')::oid),
        (SELECT named.oid FROM pg_class named JOIN pg_namespace n ON n.oid = named.relnamespace
         WHERE named.relname = (definition ->> 'table')::name AND n.nspname = definition ->> 'schema'))
    WHERE NOT EXISTS (SELECT FROM pg_trigger t JOIN @schema@.captures() other ON other.function = t.tgfoid
                      WHERE t.tgrelid = c.oid AND t.tgtype & 1 <> 0)
$$;

-- The columns that a capture with these choices would take, or an `objection`. A choice that is NULL
-- stays as the table's present or lost capture has it, so that repeating the command without --exclude
-- keeps the exclusions. An empty choice removes the earlier one.
CREATE OR REPLACE FUNCTION @schema@.plan_capture(
    p_table regclass, p_columns text[], p_exclude text[], p_tenant text,
    OUT key text[], OUT tenant text, OUT listed text[], OUT excluded text[], OUT objection text
) LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    present CONSTANT text[] := @schema@.column_names(p_table);
    earlier record;
    kept record;
    doubtful text;
BEGIN
    SELECT definition, @schema@.numbered_table(definition, function, p_table) AS numbered INTO earlier
    FROM (SELECT function, definition FROM @schema@.captures() WHERE captured = p_table
          UNION ALL
          SELECT function, definition FROM @schema@.lost_captures() WHERE successor = p_table) found;
    IF FOUND THEN
        kept := @schema@.captured_columns(earlier.definition, earlier.numbered);
        tenant := kept.tenant;
        excluded := kept.excluded;
        IF earlier.definition -> 'listed' <> 'null' THEN
            listed := kept.listed;
        ELSIF p_exclude IS NULL AND coalesce(p_columns, '{}') = '{}' THEN
            doubtful := (SELECT min(name) FROM unnest(present) name
                         WHERE name <> ALL (kept.listed));
        END IF;
    END IF;

    key := @schema@.key_names(p_table);
    tenant := nullif(coalesce(p_tenant, tenant), '');
    listed := CASE WHEN p_columns IS NULL THEN listed ELSE nullif(p_columns, '{}') END;
    excluded := ARRAY(SELECT DISTINCT name FROM unnest(coalesce(p_exclude, excluded)) name ORDER BY 1);

    objection := coalesce(
        @schema@.table_objection(p_table, 'capture'),
        (SELECT format('it is a partition of %s, which is captured', captured)
         FROM @schema@.captures() JOIN pg_partition_ancestors(p_table) ON relid = captured
         WHERE captured <> p_table LIMIT 1),
        (SELECT format('its partition %s is captured; undo that first', captured)
         FROM @schema@.captures() JOIN pg_partition_tree(p_table) ON relid = captured
         WHERE captured <> p_table LIMIT 1),
        CASE WHEN key IS NULL THEN 'it has no primary key, by which events would name their row' END,
        (SELECT format('it has no column ''%s''; give --columns, --exclude and --tenant as they are '
                       'meant now', name)
         FROM unnest(listed || p_exclude || tenant) name WHERE name <> ALL (present) LIMIT 1),
        (SELECT format('column ''%s'' cannot be excluded, since the primary key is each event''s '
                       'aggregate_id', name)
         FROM unnest(key) name WHERE name = ANY (excluded) LIMIT 1),
        (SELECT format('column ''%s'' is both in --columns and excluded', name)
         FROM unnest(p_columns) name WHERE name = ANY (excluded) LIMIT 1),
        (SELECT format('column ''%s'' is of type %s, but a tenant needs text, an enum, a uuid or a number',
                       attname, atttypid::regtype)
         FROM pg_attribute WHERE attrelid = p_table AND attname = tenant
           AND @schema@.kind_of_type(atttypid) NOT BETWEEN 1 AND 5),
        'column ''' || doubtful || ''' may be an excluded one under a new name; give --exclude again');
END $$;

-- Columns as a definition holds them. A name that the table lacks has no number.
CREATE OR REPLACE FUNCTION @schema@.numbered_columns(p_table regclass, p_names text[]) RETURNS jsonb
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(jsonb_agg(jsonb_build_array(attnum, name) ORDER BY place), '[]')
    FROM unnest(p_names) WITH ORDINALITY wanted (name, place)
    LEFT JOIN pg_attribute ON attrelid = p_table AND attname = name
$$;

-- Defines a capture's function. Its settings make a value look the same whichever session wrote it;
-- snapshot_step has them too.
CREATE OR REPLACE FUNCTION @schema@.define_capture(p_function text, p_table regclass, p_definition jsonb)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format(
$sql$CREATE OR REPLACE FUNCTION %s() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET TimeZone = 'UTC' SET DateStyle = 'ISO'
SET IntervalStyle = 'iso_8601' SET extra_float_digits = 1 SET bytea_output = 'hex' AS %L$sql$,
        p_function, format($sql$
DECLARE
    definition CONSTANT jsonb := $definition$%s$definition$;
BEGIN%s
    PERFORM @schema@.capture_change(
        definition, @schema@.numbered_table(definition, %L::regproc, TG_RELID), to_json(old), to_json(new));
    RETURN NULL;
END
$sql$, replace(p_definition::text, '$', E'\\u0024'), @schema@.outbox_guard(p_table), p_function));
    EXECUTE format('REVOKE ALL ON FUNCTION %s() FROM PUBLIC', p_function);
END $$;

-- Clears the lost captures (see lost_captures) that point to this table. A function without a row
-- trigger is dropped. One that still serves a renamed table records that table's new name.
CREATE OR REPLACE FUNCTION @schema@.forget_lost_captures(p_table regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lost record;
BEGIN
    FOR lost IN SELECT * FROM @schema@.lost_captures() WHERE successor = p_table LOOP
        IF lost.captured IS NULL THEN
            PERFORM @schema@.execute_between_writers(format('DROP FUNCTION %s() CASCADE', lost.function));
        ELSE
            PERFORM @schema@.define_capture(lost.function::text, lost.captured, lost.definition
                                            || jsonb_build_object('schema', nspname, 'table', relname))
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = lost.captured;
        END IF;
    END LOOP;
END $$;

-- Locks the table only if a trigger must change. The row trigger also sees writes straight into a
-- partition, and those of a subscription, which one for each statement would miss. Triggers fire in
-- the order of their names, and the underscore puts a change's event before that of a further change
-- by one of the application's triggers.
CREATE OR REPLACE FUNCTION @schema@.create_capture_triggers(p_table regclass, p_function regproc)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    outbox CONSTANT text := (SELECT nspname FROM pg_namespace WHERE oid = '@schema@'::regnamespace);
BEGIN
    PERFORM @schema@.allow_shard_moves(p_table, p_function);
    IF @schema@.trigger_state(p_table, p_function, 2) IN ('off', 'outdated') THEN
        PERFORM @schema@.execute_between_writers(format(
            'CREATE OR REPLACE TRIGGER %I AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW %s '
            'EXECUTE FUNCTION %s()',
            '_outboxd_capture_' || outbox, p_table, @schema@.once_per_row(p_table), p_function));
        PERFORM @schema@.execute_between_writers(format(
            'CREATE OR REPLACE TRIGGER %I AFTER TRUNCATE ON %s EXECUTE FUNCTION %s()',
            '_outboxd_truncate_' || outbox, p_table, p_function));
    END IF;
    PERFORM @schema@.try_to_enable_always(p_table, p_function);
END $$;

-- Captures a table, or changes its capture. The arguments are those of plan_capture.
CREATE OR REPLACE FUNCTION @schema@.start_capture(
    p_table regclass, p_columns text[] = NULL, p_exclude text[] = NULL, p_tenant text = NULL
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    plan record := @schema@.plan_capture(p_table, p_columns, p_exclude, p_tenant);
    t record;
    function_name text := (SELECT function FROM @schema@.captures() WHERE captured = p_table);
    number bigint := p_table::oid;
BEGIN
    IF plan.objection IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('cannot capture %s: %s', p_table, plan.objection);
    END IF;
    -- Inserts nothing, but fails now if a grant would fail the application's writes later.
    INSERT INTO @schema@.events (action, aggregate_id, tenant, payload) SELECT '', '', '', '{}' LIMIT 0;

    SELECT nspname, relname INTO t
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = p_table;
    PERFORM @schema@.forget_lost_captures(p_table);
    WHILE function_name IS NULL LOOP -- after a restore, another table's function may have this number
        function_name := format('@schema@.%I', format('capture_%s_%s', number, t.relname)::name);
        IF to_regproc(function_name) IS NULL THEN
            PERFORM @schema@.define_capture(function_name, p_table, '{}'); -- to learn its OID
        ELSE
            function_name := NULL;
            number := number + 1;
        END IF;
    END LOOP;

    PERFORM @schema@.define_capture(function_name, p_table, jsonb_build_object(
        'schema', t.nspname, 'table', t.relname,
        'prefix', concat(nullif(t.nspname, 'public') || '.', t.relname),
        'table_oid', p_table::oid,
        -- The shards of a Citus table number their columns in their own way, like a restored copy.
        'function_oid', CASE WHEN @schema@.citus_kind(p_table) IS NULL THEN function_name::regproc::oid ELSE 0 END,
        'key', @schema@.numbered_columns(p_table, plan.key),
        'tenant', @schema@.numbered_columns(p_table, array_remove(ARRAY[plan.tenant], NULL)),
        'listed', @schema@.numbered_columns(p_table, plan.listed),
        'excluded', @schema@.numbered_columns(p_table, plan.excluded),
        'known', @schema@.column_names(p_table)));
    PERFORM @schema@.create_capture_triggers(p_table, function_name::regproc);
END $$;

-- Dropping the triggers by their own names would take the table's owner, which capturing did not.
CREATE OR REPLACE FUNCTION @schema@.end_capture(p_table regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    PERFORM @schema@.forget_lost_captures(p_table);
    PERFORM @schema@.execute_between_writers(format('DROP FUNCTION %s() CASCADE', function))
    FROM @schema@.captures() WHERE captured = p_table;
END $$;
