-- Beginning and ending the adoption of a table. The catalog is the only record: a forwarder (see
-- 78_forward.sql), its triggers, and its comment, which names the table. So dumps carry it all.

-- Every forwarder. `adopted` is the table that has its trigger, or NULL. `table_schema` and
-- `table_name` are as of the adoption. A forwarder of version 1 has no comment, and only its own
-- name tells the table's.
CREATE OR REPLACE FUNCTION @schema@.forwarders()
RETURNS TABLE (forwarder regproc, adopted regclass, table_schema text, table_name text,
               adopted_at timestamptz)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT p.oid,
           (SELECT t.tgrelid FROM pg_depend d JOIN pg_trigger t ON t.oid = d.objid
            WHERE d.refclassid = 'pg_proc'::regclass AND d.refobjid = p.oid
              AND d.classid = 'pg_trigger'::regclass AND t.tgparentid = 0
              AND t.tgtype & 4 <> 0 -- on INSERT
            ORDER BY @schema@.is_shard(t.tgrelid) LIMIT 1),
           note ->> 'schema', coalesce(note ->> 'table', substring(p.proname, '^forward_[0-9]+_(.*)')),
           coalesce(note ->> 'adopted_at', '-infinity')::timestamptz
    FROM pg_proc p, @schema@.json_or_string(obj_description(p.oid, 'pg_proc')) note
    WHERE p.pronamespace = '@schema@'::regnamespace AND p.proname ~ '^forward_[0-9]+_'
$$;

CREATE OR REPLACE FUNCTION @schema@.dollar_quoted(body text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN strpos(body, '$body$') = 0 THEN '$body$' || body || '$body$'
                ELSE quote_literal(body) END
$$;

-- A map is {"field": "an SQL expression over the row `new`"}. This is the expression for its event.
CREATE OR REPLACE FUNCTION @schema@.event_expression(p_map json) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('@schema@.event_of(%s)',
                  string_agg(chr(10) || repeat(' ', 12) || key || ' => ' || value, ','))
    FROM json_each_text(p_map)
$$;

-- Whether two open transactions cannot insert the same value into a column. A partitioned table
-- can seldom have an index that says so, and there a uuid is taken on trust.
CREATE OR REPLACE FUNCTION @schema@.is_unique_column(p_table regclass, p_column name) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT EXISTS (
        SELECT FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid
        WHERE a.attrelid = p_table AND a.attname = p_column
          AND (EXISTS (SELECT FROM pg_index
                       WHERE indrelid = p_table AND indisunique AND indnkeyatts = 1
                         AND indkey[0] = a.attnum AND indpred IS NULL)
               OR (a.atttypid = 'uuid'::regtype AND (c.relkind = 'p' OR c.relispartition))))
$$;

-- The statement that defines a forwarder. The usual row takes one INSERT and no further call.
-- tie_forwarder_to_table fills in the two constants of type regclass. p_guard is that of forwarder_guard.
CREATE OR REPLACE FUNCTION @schema@.forwarder_definition(
    p_forwarder text, p_map json, p_id_is_unique boolean, p_guard text = NULL
) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format(
$sql$CREATE OR REPLACE FUNCTION %s() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %s$sql$,
        p_forwarder, @schema@.dollar_quoted(format($sql$
BEGIN%6$s
    IF TG_OP <> 'INSERT' THEN -- only for a partitioned table
        PERFORM @schema@.note_row_change(TG_OP, TG_RELID, old.ctid);
        IF TG_OP = 'UPDATE' THEN
            RETURN new;
        END IF;
        RETURN old;
    END IF;

    INSERT INTO @schema@.events (%1$s)
    SELECT %2$s
    WHERE NOT @schema@.id_needs_care(%3$s, %4$s)
      AND current_setting('session_replication_role') <> 'replica'
      AND '0'::regclass IS NOT NULL
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        PERFORM @schema@.forward(%5$s, %4$s)
        WHERE '0'::regclass IS NOT NULL;
    END IF;
    RETURN NULL;
END
$sql$, string_agg(key, ', '), string_agg(value, ',' || chr(10) || repeat(' ', 11)),
       coalesce(p_map ->> 'id', 'NULL'), p_id_is_unique::text, @schema@.event_expression(p_map), p_guard)))
    FROM json_each_text(p_map)
$$;

-- What a Citus table's forwarder does first, or NULL. Its constants are the table's name, so after a
-- rename it must do without the statements that hold them.
CREATE OR REPLACE FUNCTION @schema@.forwarder_guard(p_table regclass, p_map json, p_id_is_unique boolean)
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT @schema@.outbox_guard(p_table) || format($sql$
    IF TG_OP = 'INSERT' AND to_regclass(%L) IS NULL THEN
        PERFORM @schema@.forward(%s, %s);
        RETURN NULL;
    END IF;$sql$, p_table, @schema@.event_expression(p_map), p_id_is_unique::text)
$$;

-- A session keeps a trigger function's plans when a column of the table changes its type, and its
-- inserts then fail until it reconnects. But it discards a plan that has the table as a constant.
-- The constant is the OID, since a name would fail the inserts once the table is renamed. Only
-- for a Citus table is it the name, since each node has another OID for the table.
CREATE OR REPLACE FUNCTION @schema@.tie_forwarder_to_table(p_forwarder regproc, p_table regclass)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE replace(pg_get_functiondef(p_forwarder), '''0''::regclass IS NOT NULL',
                    format('%L::regclass IS NOT NULL',
                           CASE WHEN @schema@.citus_kind(p_table) IS NULL THEN p_table::oid::text
                                ELSE p_table::text END));
END $$;

-- Runs a statement that locks an application's table. The application's writes queue behind a
-- request for that lock, so each request is soon withdrawn, and they get time to catch up. Every
-- wait is below the usual deadlock_timeout. It gives up after about 5 seconds.
CREATE OR REPLACE FUNCTION @schema@.execute_between_writers(p_statement text) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
DECLARE
    wait_ms int;
BEGIN
    -- Citus refuses triggers by default, since one on a shard sees only that node. These need no more.
    PERFORM set_config('citus.enable_unsafe_triggers', 'on', true) WHERE @schema@.citus_role() IS NOT NULL;
    FOREACH wait_ms IN ARRAY '{100, 100, 200, 200, 400, 400}'::int[] LOOP
        BEGIN
            PERFORM set_config('lock_timeout', wait_ms::text, true);
            EXECUTE p_statement;
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', '700ms', true);
    EXECUTE p_statement;
END $$;

-- The names of an adopted table's triggers. The second is only for a partitioned table.
CREATE OR REPLACE FUNCTION @schema@.adoption_triggers(OUT on_insert name, OUT on_move name)
LANGUAGE sql STABLE AS $$
    SELECT ('outboxd_' || nspname)::name, ('outboxd_moves_' || nspname)::name
    FROM pg_catalog.pg_namespace WHERE oid = '@schema@'::regnamespace
$$;

-- The statement that makes a table's triggers fire for replica sessions too. It takes the table's
-- owner, while creating them takes only the TRIGGER privilege.
CREATE OR REPLACE FUNCTION @schema@.enable_always_statement(p_table regclass, p_forwarder regproc)
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('ALTER TABLE %s %s', p_table,
                  string_agg(format('ENABLE ALWAYS TRIGGER %I', tgname), ', ' ORDER BY tgname))
    FROM pg_trigger WHERE tgrelid = p_table AND tgfoid = p_forwarder
$$;

-- Not for a Citus table: a shard move repeats its changes in a replica session, on another node.
CREATE OR REPLACE FUNCTION @schema@.try_to_enable_always(p_table regclass, p_function regproc)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_trigger WHERE tgfoid = p_function AND tgenabled <> 'A')
       AND @schema@.citus_kind(p_table) IS NULL THEN
        PERFORM @schema@.execute_between_writers(@schema@.enable_always_statement(p_table, p_function));
    END IF;
EXCEPTION WHEN insufficient_privilege THEN
    NULL; -- the problem trigger_skips_replicas asks the table's owner to run it
END $$;

-- The triggers are for each row, since one for each statement would miss inserts made straight into
-- a partition, and those of a subscription.
CREATE OR REPLACE FUNCTION @schema@.create_adoption_triggers(p_table regclass, p_forwarder regproc)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    triggers record := @schema@.adoption_triggers();
    is_partitioned boolean := (SELECT relkind = 'p' FROM pg_class WHERE oid = p_table);
BEGIN
    -- One statement at a time, as Citus needs them.
    PERFORM @schema@.execute_between_writers(format(
        'CREATE OR REPLACE TRIGGER %I AFTER INSERT ON %s FOR EACH ROW %s EXECUTE FUNCTION %s()',
        triggers.on_insert, p_table,
        CASE WHEN is_partitioned THEN format('WHEN (%s)', @schema@.new_row_condition())
             ELSE @schema@.once_per_row(p_table) END, p_forwarder));
    IF is_partitioned THEN
        PERFORM @schema@.execute_between_writers(format(
            'CREATE OR REPLACE TRIGGER %I BEFORE UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION %s()',
            triggers.on_move, p_table, p_forwarder));
    END IF;
END $$;

CREATE OR REPLACE FUNCTION @schema@.label_forwarder(
    p_forwarder regproc, p_table regclass, p_adopted_at timestamptz
) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE (SELECT format('COMMENT ON FUNCTION %s() IS %L', p_forwarder, json_build_object(
                        'schema', nspname, 'table', relname, 'adopted_at', p_adopted_at))
             FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = p_table);
END $$;

-- The forwarders whose table has been dropped or renamed, or has lost its trigger, and the table
-- that now has that name and is not adopted.
CREATE OR REPLACE FUNCTION @schema@.lost_adoptions()
RETURNS TABLE (forwarder regproc, adopted regclass, adopted_at timestamptz, successor regclass)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT f.forwarder, f.adopted, f.adopted_at, c.oid
    FROM @schema@.forwarders() f
    JOIN pg_class c ON c.relname = f.table_name::name AND c.relkind IN ('r', 'p')
                   AND c.relpersistence <> 't' AND c.relnamespace <> '@schema@'::regnamespace
    JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE coalesce(n.nspname = f.table_schema, f.adopted IS NULL)
      AND NOT EXISTS (SELECT FROM pg_trigger
                      WHERE tgrelid = c.oid AND tgname = (@schema@.adoption_triggers()).on_insert)
$$;

-- Ends whatever says that an earlier table of this name was adopted, but spares p_keep.
CREATE OR REPLACE FUNCTION @schema@.forget_predecessors(p_table regclass, p_keep regproc)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lost record;
BEGIN
    FOR lost IN
        SELECT * FROM @schema@.lost_adoptions()
        WHERE successor = p_table AND forwarder IS DISTINCT FROM p_keep
    LOOP
        IF lost.adopted IS NULL THEN
            PERFORM @schema@.execute_between_writers(
                format('DROP FUNCTION %s() CASCADE', lost.forwarder));
        ELSE
            PERFORM @schema@.label_forwarder(lost.forwarder, lost.adopted, lost.adopted_at);
        END IF;
    END LOOP;
END $$;

-- Makes a forwarder fire for a table's inserts. It locks the table only if a trigger must change.
CREATE OR REPLACE FUNCTION @schema@.attach_forwarder(p_table regclass, p_forwarder regproc)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    adopted_at timestamptz := (SELECT f.adopted_at FROM @schema@.forwarders() f
                               WHERE forwarder = p_forwarder AND adopted = p_table);
    needed int := (SELECT CASE relkind WHEN 'p' THEN 2 ELSE 1 END FROM pg_class WHERE oid = p_table);
BEGIN
    PERFORM @schema@.forget_predecessors(p_table, p_forwarder);
    PERFORM @schema@.tie_forwarder_to_table(p_forwarder, p_table);
    PERFORM @schema@.label_forwarder(p_forwarder, p_table, coalesce(adopted_at, now()));
    PERFORM @schema@.allow_shard_moves(p_table, p_forwarder);
    IF @schema@.trigger_state(p_table, p_forwarder, needed) IN ('off', 'outdated') THEN
        PERFORM @schema@.create_adoption_triggers(p_table, p_forwarder);
    END IF;
    PERFORM @schema@.try_to_enable_always(p_table, p_forwarder);
END $$;

-- Ends a table's adoption, or that of an earlier table of its name. Dropping the trigger by its own
-- name would take the table's owner, which adopting did not.
CREATE OR REPLACE FUNCTION @schema@.end_adoption(p_table regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM @schema@.forget_predecessors(p_table, NULL);
    PERFORM @schema@.execute_between_writers(format('DROP FUNCTION %s() CASCADE', forwarder))
    FROM @schema@.forwarders() WHERE adopted = p_table;
END $$;
