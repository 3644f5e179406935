DO $$
BEGIN
    -- Two migrations take turns; neither makes the application queue behind it for long.
    PERFORM pg_advisory_xact_lock(hashtext('outboxd migrate'));
    PERFORM set_config('lock_timeout', '5s', true);

    IF current_setting('server_version_num')::int < 140000 THEN
        RAISE 'outboxd needs PostgreSQL 14 or later';
    END IF;
    -- IF NOT EXISTS would ask for the right to create schemas even when this one is there.
    IF to_regnamespace('@schema@') IS NULL THEN
        CREATE SCHEMA @schema@;
    END IF;
    IF to_regprocedure('@schema@.schema_version()') IS NOT NULL THEN
        IF @schema@.schema_version() > 1 THEN
            RAISE 'the schema is newer than this script: use the outboxd that migrated it';
        END IF;
    END IF;
END $$;
