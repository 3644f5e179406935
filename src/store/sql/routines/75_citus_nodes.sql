-- The nodes of a Citus cluster. Each has an outbox of its own, made of ordinary local tables.
-- These routines are PL/pgSQL, so that they can be defined where Citus's catalog does not exist.

-- 'coordinator' or 'worker', or NULL without Citus.
CREATE OR REPLACE FUNCTION @schema@.citus_role() RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_local_group') IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT CASE groupid WHEN 0 THEN 'coordinator' ELSE 'worker' END FROM pg_dist_local_group);
END $$;

CREATE OR REPLACE FUNCTION @schema@.citus_workers() RETURNS SETOF @schema@.nodes
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF @schema@.citus_role() IS NULL THEN
        RAISE wrong_object_type USING MESSAGE = format(
            'database.citus is true, but database "%s" does not have the extension citus', current_database());
    ELSIF @schema@.citus_role() = 'worker' THEN
        RAISE wrong_object_type USING MESSAGE =
            'database.url names a worker of the Citus cluster; with database.citus it must name the coordinator';
    END IF;
    RETURN QUERY SELECT groupid, nodename, nodeport FROM pg_dist_node WHERE groupid <> 0 AND noderole = 'primary';
END $$;

-- The workers to serve: Citus's own, and those that were removed and may still hold events.
CREATE OR REPLACE FUNCTION @schema@.served_workers()
RETURNS TABLE (name text, host text, port int, is_removed boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off AS $$
BEGIN
    PERFORM require_reader('stream_health', 'stream');
    RETURN QUERY
    SELECT format('%s:%s', w.host, w.port), w.host, w.port, bool_and(w.is_removed)
    FROM (SELECT *, false AS is_removed FROM citus_workers()
          UNION ALL
          SELECT *, true FROM nodes WHERE group_id NOT IN (SELECT group_id FROM citus_workers())) w
    GROUP BY w.host, w.port ORDER BY w.host COLLATE "C", w.port;
END $$;

-- Records Citus's workers in `nodes`. It writes only if one is new or has a new address.
CREATE OR REPLACE FUNCTION @schema@.remember_workers() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off AS $$
BEGIN
    PERFORM require_writer('relays', 'INSERT');
    IF EXISTS (SELECT * FROM citus_workers() EXCEPT TABLE nodes) THEN
        -- A worker that was removed and added again has a new number.
        DELETE FROM nodes n USING citus_workers() w
        WHERE (n.host, n.port) = (w.host, w.port) AND n.group_id <> w.group_id;
        INSERT INTO nodes SELECT * FROM citus_workers() ORDER BY group_id
        ON CONFLICT (group_id) DO UPDATE SET host = excluded.host, port = excluded.port;
    END IF;
END $$;

-- Stops serving a worker that was removed from the cluster. p_name is 'host:port'.
CREATE OR REPLACE FUNCTION @schema@.forget_node(p_name text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off AS $$
BEGIN
    PERFORM require_writer('relays', 'INSERT');
    DELETE FROM nodes
    WHERE format('%s:%s', host, port) = p_name AND group_id NOT IN (SELECT group_id FROM citus_workers());
    RETURN FOUND;
END $$;

-- Whether this outbox has neither a pending delivery nor a dead letter.
CREATE OR REPLACE FUNCTION @schema@.is_empty() RETURNS boolean LANGUAGE plpgsql STABLE
SET search_path = @schema@, pg_temp SET jit = off AS $$
BEGIN
    RETURN NOT (EXISTS (SELECT FROM queue) OR EXISTS (SELECT FROM leases) OR EXISTS (SELECT FROM waiting)
                OR EXISTS (SELECT FROM dead) OR EXISTS (SELECT FROM events WHERE seq IS NULL));
END $$;

-- The GRANT statements that give another node's outbox the grants of this one.
CREATE OR REPLACE FUNCTION @schema@.grant_statements() RETURNS SETOF text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('GRANT %s %s TO %s;', privilege_type, object,
                  CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM (SELECT format('ON SCHEMA %I', nspname), nspowner, nspacl
          FROM pg_namespace WHERE oid = '@schema@'::regnamespace
          UNION ALL
          SELECT format('%s ON %s', part.columns, c.oid::regclass), relowner, part.acl
          FROM pg_class c, LATERAL (SELECT '', relacl
                                    UNION ALL
                                    SELECT format('(%I)', attname), attacl FROM pg_attribute
                                    WHERE attrelid = c.oid AND NOT attisdropped) part (columns, acl)
          WHERE relnamespace = '@schema@'::regnamespace AND relname = ANY ('{@created_names@}')
          UNION ALL
          SELECT format('ON FUNCTION %s', oid::regprocedure), proowner, proacl FROM pg_proc
          WHERE pronamespace = '@schema@'::regnamespace AND proname = ANY ('{@created_names@}')
            AND NOT has_function_privilege('public', oid, 'EXECUTE')
         ) granted (object, owner, acl), aclexplode(acl)
    WHERE grantee <> owner AND pg_has_role(owner, 'USAGE')
$$;

-- The problem (see 85_problems.sql) of a relay or a command whose file lacks database.citus.
CREATE OR REPLACE FUNCTION @schema@.citus_problems() RETURNS TABLE (kind text, subject text, detail text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off AS $$
BEGIN
    PERFORM require_reader('stream_health', 'stream');
    RETURN QUERY
    SELECT 'citus_not_set', '', 'the workers of this Citus cluster have outboxes too, which this file does '
                                'not cover; set database.citus: true'
    WHERE EXISTS (SELECT FROM nodes);
END $$;
