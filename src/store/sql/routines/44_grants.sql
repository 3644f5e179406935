-- What a relay's role needs on each relation. An administrator gives the `by_hand` part, with the
-- statements of docs/operations.md. The rest follows from it: see complete_relay_grants.
CREATE OR REPLACE FUNCTION @schema@.relay_grants()
RETURNS TABLE (relation regclass, name name, privilege text, by_hand boolean)
LANGUAGE sql STABLE SET search_path = @schema@, pg_temp AS $$
    SELECT c.oid, c.relname, privilege,
           c.relname = ANY ('{events, settings, streams, stream_state, queue, waiting, relays, leases,
                              receipts, dead, erased, stream_health, event_seq, quiet_until,
                              expired_to}')
    FROM pg_class c
    LEFT JOIN (VALUES
        -- The exceptions to the rule below.
        ('events', '{SELECT, DELETE}'::text[]),
        ('history_entries', '{}'),
        ('attempt_events', '{SELECT, INSERT, DELETE}'),
        ('wakeups', '{SELECT, UPDATE, DELETE}'),
        ('spare_space', '{}'),
        ('nodes', '{}'), -- the owner's commands log in to the hosts that it names
        ('endpoints', '{}'),
        ('endpoint_tenants', '{}'),
        ('endpoint_streams', '{SELECT}'),
        ('deliveries', '{}'),
        ('dead_letters', '{}')
    ) special (relname, privileges) ON special.relname = c.relname
    CROSS JOIN unnest(coalesce(special.privileges, CASE c.relkind
        WHEN 'v' THEN '{SELECT}'::text[]
        WHEN 'S' THEN '{SELECT, UPDATE}'
        ELSE '{SELECT, INSERT, UPDATE, DELETE}' END)) privilege
    WHERE c.relnamespace = '@schema@'::regnamespace AND c.relname = ANY ('{@created_names@}')
$$;

-- A role that was given the right to lease deliveries, and may read events, is a relay's. Each such
-- role gets the rest of what a relay needs, so that one set of GRANT statements serves every version.
CREATE OR REPLACE FUNCTION @schema@.complete_relay_grants() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
DECLARE
    statement text;
BEGIN
    PERFORM require_reader('stream_health', 'stream');
    -- Two grants on one relation at once would fail.
    PERFORM pg_advisory_xact_lock(hashtext('outboxd grant'), '@schema@.streams'::regclass::int);
    FOR statement IN
        SELECT DISTINCT format('GRANT %s ON %s TO %s', g.privilege, g.relation, acl.grantee::regrole)
        FROM pg_class leases, aclexplode(leases.relacl) acl, relay_grants() g
        WHERE leases.oid = 'leases'::regclass AND acl.privilege_type = 'INSERT' AND acl.grantee <> 0
          AND has_table_privilege(acl.grantee, 'events', 'SELECT')
          AND NOT g.by_hand AND NOT has_table_privilege(acl.grantee, g.relation, g.privilege)
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION @schema@.missing_relay_grants(p_by_hand boolean) RETURNS text[]
LANGUAGE sql SET search_path = @schema@, pg_temp AS $$
    SELECT ARRAY(
        SELECT format('GRANT %s ON %I.%I', string_agg(privilege, ', '), current_schema(), name)
        FROM relay_grants()
        WHERE by_hand = p_by_hand AND NOT has_table_privilege(relation, privilege)
        GROUP BY name ORDER BY name)
$$;

-- Names a grant that a relay lacks, before it starts. Found later, by the statement that needs it,
-- the relay might have sent events that it cannot mark.
CREATE OR REPLACE FUNCTION @schema@.require_relay_grants() RETURNS void
LANGUAGE plpgsql SET search_path = @schema@, pg_temp AS $$
DECLARE
    missing text[] := missing_relay_grants(true);
BEGIN
    IF missing = '{}' AND missing_relay_grants(false) <> '{}' THEN
        PERFORM complete_relay_grants();
        missing := missing_relay_grants(false);
    END IF;
    IF missing <> '{}' THEN
        RAISE insufficient_privilege USING MESSAGE = format(
            'permission denied: role "%s" needs %s%s', current_user, missing[1],
            ' and ' || nullif(cardinality(missing) - 1, 0) || ' more');
    END IF;
END $$;
