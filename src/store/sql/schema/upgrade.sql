-- The rest of the DO block that store/schema.c begins with `steps`. A step is a migration's version
-- and SQL, or NULL and a file of routines. One statement is one transaction, whichever tool runs
-- it, so a schema is never left between two versions.
    -- With these on, Citus would make the outbox the cluster's. It must be this node's own.
    citus_settings CONSTANT text[] := ARRAY(
        SELECT name FROM pg_catalog.unnest(ARRAY['citus.enable_ddl_propagation', 'citus.use_citus_managed_tables',
                                                 'citus.enable_schema_based_sharding']) name
        WHERE pg_catalog.current_setting(name, true) IS NOT NULL);
    caller_settings CONSTANT text[] := ARRAY(
        SELECT ARRAY[name, pg_catalog.current_setting(name)]
        FROM pg_catalog.unnest(pg_catalog.array_cat(
            ARRAY['role', 'lock_timeout', 'client_min_messages', 'search_path'], citus_settings)) name);
    -- Readers of views first, then relays, then producers: each kind can finish with the locks that
    -- come later, and producers wait the shortest time.
    lock_order CONSTANT name[] := '{stream_health, deliveries, dead_letters, relays, stream_state,
                                    leases, event_rows, backlog, pending, events}';
    give_up_at timestamptz;
    owner name;
    installed_version int := 0;
    tables_version int;
    relations regclass[];
    relation record;
    adoption text;
    holders text[];
    holder_pids text;
    step text[];
    setting text[];
BEGIN
    -- Or a column's default could be bound to an operator that someone else has put in `public`.
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    PERFORM set_config('client_min_messages', 'warning', true);
    PERFORM set_config(name, 'off', true) FROM unnest(citus_settings) name;
    IF current_setting('server_version_num')::int < 140000 THEN
        RAISE 'outboxd needs PostgreSQL 14 or later';
    END IF;
    PERFORM pg_advisory_xact_lock(hashtext('outboxd migrate'));

    SELECT array_agg(oid), min(pg_get_userbyid(relowner)) FILTER (WHERE relname = 'stream_state')
    INTO relations, owner FROM pg_class
    WHERE relnamespace = to_regnamespace('@schema@') AND relkind IN ('r', 'v')
      AND relname = ANY ('{@created_names@}');

    -- IF NOT EXISTS would ask for the right to create schemas even when this one is there.
    IF to_regnamespace('@schema@') IS NULL THEN
        CREATE SCHEMA @schema@;
    END IF;
    IF to_regprocedure('@schema@.schema_version()') IS NOT NULL THEN
        installed_version := @schema@.schema_version();
    END IF;
    tables_version := installed_version;
    IF to_regprocedure('@schema@.tables_version()') IS NOT NULL THEN
        tables_version := @schema@.tables_version();
    END IF;
    IF greatest(installed_version, tables_version) > @version@ THEN
        RAISE 'the schema is newer than this script: use the outboxd that migrated it';
    END IF;

    -- The triggers run as the owner of the old tables, so the new ones must be that role's too.
    IF installed_version < @version@ AND owner <> current_user THEN
        IF NOT pg_has_role(session_user, owner, 'MEMBER') THEN
            RAISE insufficient_privilege USING MESSAGE = format(
                'role "%s" cannot upgrade the schema: migrate as its owner, "%s"', current_user, owner);
        END IF;
        PERFORM set_config('role', owner, true);
    END IF;

    give_up_at := clock_timestamp()
        + coalesce(nullif(current_setting('lock_timeout'), '0'), '1min')::interval;
    PERFORM set_config('lock_timeout', '10s', true);

    -- Autovacuum yields only to a lock that has waited for a second. This one keeps nobody else out.
    FOR relation IN
        SELECT oid::regclass AS name FROM pg_class
        WHERE oid = ANY (relations) AND relkind = 'r' AND installed_version < @version@
    LOOP
        EXECUTE format('LOCK %s IN SHARE UPDATE EXCLUSIVE MODE', relation.name);
    END LOOP;

    WHILE installed_version < @version@ LOOP
        holders := ARRAY(SELECT virtualtransaction FROM pg_locks l
                         WHERE l.relation = ANY (relations) AND pid IS DISTINCT FROM pg_backend_pid()
                           AND granted AND database = (SELECT oid FROM pg_database
                                                       WHERE datname = current_database()));
        BEGIN
            -- Producers queue behind a request for a lock on `events`, so it is soon withdrawn.
            FOR relation IN
                SELECT oid::regclass AS name, relkind, relname FROM pg_class
                WHERE oid = ANY (relations) ORDER BY array_position(lock_order, relname), relname
            LOOP
                PERFORM set_config('lock_timeout',
                    CASE WHEN relation.relname = ANY (lock_order) THEN '400ms' ELSE '50ms' END, true);
                -- Writers of an adopted table hold it while they wait for `events`, so it goes first.
                -- LOCK would need more than the TRIGGER privilege; this changes nothing else.
                FOR adoption IN
                    SELECT pg_get_triggerdef(t.oid) FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
                    WHERE relation.relname = 'events' AND installed_version = 1 AND t.tgparentid = 0
                      AND p.pronamespace = to_regnamespace('@schema@') AND p.proname ~ '^forward_[0-9]+_'
                      AND pg_has_role(p.proowner, 'USAGE') AND has_table_privilege(t.tgrelid, 'TRIGGER')
                      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgfoid = p.oid AND tgenabled <> 'O')
                LOOP
                    EXECUTE regexp_replace(adoption, '^CREATE', 'CREATE OR REPLACE');
                END LOOP;
                -- LOCK on a view would lock its tables too, out of order.
                EXECUTE format(CASE relation.relkind WHEN 'v' THEN 'ALTER VIEW %s OWNER TO CURRENT_USER'
                                                     ELSE 'LOCK %s' END, relation.name);
            END LOOP;
            PERFORM set_config('lock_timeout', '200ms', true);
            FOREACH step SLICE 1 IN ARRAY steps LOOP
                CONTINUE WHEN step[1]::int <= tables_version;
                EXECUTE step[2];
            END LOOP;
            -- Running relays can claim no more, so their ordered streams are free once their leases end.
            UPDATE @schema@.stream_state SET owner = NULL WHERE stream_state.owner IS NOT NULL;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            NULL; -- the attempt is undone, and its locks are released
        END;

        -- Another attempt would only stop the producers again while the same transactions are open.
        LOOP
            SELECT string_agg(DISTINCT coalesce('pid ' || pid, 'a prepared transaction'), ', ')
            INTO holder_pids FROM pg_locks WHERE virtualtransaction = ANY (holders);
            IF clock_timestamp() > give_up_at THEN
                RAISE object_in_use USING MESSAGE = format(
                    'gave up waiting for transactions that use the outbox%s; nothing was changed, '
                    'try again when they have ended', ' (' || holder_pids || ')');
            END IF;
            PERFORM pg_sleep(0.2 + 0.2 * random());
            EXIT WHEN holder_pids IS NULL;
        END LOOP;
    END LOOP;

    FOREACH setting SLICE 1 IN ARRAY caller_settings LOOP
        PERFORM set_config(setting[1], setting[2], true) WHERE current_setting(setting[1]) <> setting[2];
    END LOOP;
END
