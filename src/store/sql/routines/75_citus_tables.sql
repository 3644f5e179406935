-- The application's tables under Citus. Citus copies a table's row triggers, and their function, to
-- each of its shards. There they fire in the row's transaction, and find that node's outbox.

-- 'distributed', 'reference' or 'local' for a table whose rows Citus keeps in shards; otherwise NULL.
CREATE OR REPLACE FUNCTION @schema@.citus_kind(p_table regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF @schema@.citus_role() IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT CASE WHEN repmodel = 't' THEN 'reference'
                        WHEN partmethod = 'n' AND colocationid = 0 THEN 'local' ELSE 'distributed' END
            FROM pg_dist_partition WHERE logicalrelid = p_table);
END $$;

CREATE OR REPLACE FUNCTION @schema@.is_shard(p_table regclass) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF @schema@.citus_role() IS NULL THEN
        RETURN false;
    END IF;
    RETURN relation_is_a_known_shard(p_table);
END $$;

-- Why a trigger would not make exactly one event of each row of a Citus table, or NULL.
CREATE OR REPLACE FUNCTION @schema@.citus_objection(p_table regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    CASE @schema@.citus_kind(p_table)
    WHEN 'distributed' THEN
        RETURN (SELECT 'its shards have several copies (citus.shard_replication_factor), and each would '
                       'make the same events'
                FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) WHERE logicalrelid = p_table
                GROUP BY shardid HAVING count(*) > 1 LIMIT 1);
    WHEN 'reference' THEN
        RETURN (SELECT 'a reference table makes its events on the coordinator, which has no copy of it; run '
                       'citus_set_coordinator_host() and replicate_reference_tables()'
                WHERE NOT EXISTS (SELECT FROM pg_dist_shard JOIN pg_dist_placement USING (shardid)
                                  WHERE logicalrelid = p_table AND groupid = 0));
    ELSE
        RETURN CASE WHEN @schema@.is_shard(p_table) THEN 'it is a shard; name its distributed table' END;
    END CASE;
END $$;

-- The WHEN clause of a row trigger. Every node has each row of a reference table, and only one may
-- make its event.
CREATE OR REPLACE FUNCTION @schema@.once_per_row(p_table regclass) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE @schema@.citus_kind(p_table) WHEN 'reference' THEN 'WHEN (pg_catalog.citus_is_coordinator())' END
$$;

-- Whether the row trigger lacks that clause on a reference table, or still has it on a distributed one.
CREATE OR REPLACE FUNCTION @schema@.predates_distribution(p_table regclass, p_function regproc)
RETURNS boolean LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT bool_or(pg_get_triggerdef(oid) ~ 'WHEN [(]citus_is_coordinator') <> (kind = 'reference')
    FROM @schema@.citus_kind(p_table) kind, pg_trigger
    WHERE kind IN ('reference', 'distributed') AND tgrelid = p_table AND tgfoid = p_function GROUP BY kind
$$;

-- Citus moves a shard as the table's owner, who must then be allowed to create its triggers.
CREATE OR REPLACE FUNCTION @schema@.allow_shard_moves(p_table regclass, p_function regproc) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    table_owner CONSTANT regrole := (SELECT relowner FROM pg_class WHERE oid = p_table);
BEGIN
    IF @schema@.citus_kind(p_table) IS NULL THEN
        RETURN;
    END IF;
    IF NOT has_schema_privilege(table_owner, '@schema@'::regnamespace, 'USAGE') THEN
        EXECUTE format('GRANT USAGE ON SCHEMA @schema@ TO %s', table_owner);
    END IF;
    IF NOT has_function_privilege(table_owner, p_function, 'EXECUTE') THEN
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s() TO %s', p_function, table_owner);
    END IF;
END $$;

-- The first statement of a Citus table's trigger function. A node that has just joined has that
-- function but no outbox, and a write must not commit there without its event.
CREATE OR REPLACE FUNCTION @schema@.outbox_guard(p_table regclass) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN @schema@.citus_kind(p_table) IS NOT NULL THEN $sql$
    IF to_regclass('@schema@.events') IS NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this node has no outbox yet for the event of this row; run `outboxd migrate`';
    END IF;$sql$ END
$$;
