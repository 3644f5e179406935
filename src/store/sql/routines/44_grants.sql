-- Names a grant that a relay lacks, before it starts. Found later, by the statement that needs it,
-- the relay might have sent events that it cannot mark. docs/operations.md shows the same list.
CREATE OR REPLACE FUNCTION @schema@.require_relay_grants() RETURNS void
LANGUAGE plpgsql STABLE SET search_path = @schema@, pg_temp AS $$
DECLARE
    missing text[] := ARRAY(
        SELECT format('GRANT %s ON %I.%I', string_agg(privilege, ', '), current_schema(), relation)
        FROM (VALUES
                ('{settings, streams, stream_state, queue, waiting, relays, leases, receipts, dead,
                   erased}'::text[], '{SELECT, INSERT, UPDATE, DELETE}'::text[]),
                ('{events}', '{SELECT, DELETE}'),
                ('{event_rows, backlog, stream_health}', '{SELECT}'),
                ('{event_seq, quiet_until, expired_to}', '{SELECT, UPDATE}')
             ) needed (relations, privileges),
            unnest(relations) relation, unnest(privileges) privilege
        WHERE NOT has_table_privilege(relation, privilege)
        GROUP BY relation ORDER BY relation);
BEGIN
    IF missing <> '{}' THEN
        RAISE insufficient_privilege USING MESSAGE = format(
            'permission denied: role "%s" needs %s%s', current_user, missing[1],
            ' and ' || nullif(cardinality(missing) - 1, 0) || ' more');
    END IF;
END $$;
