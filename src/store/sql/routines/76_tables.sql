-- The application's tables, as `adopt` and `capture` look at them.

-- The table that a person means, with or without schema, quotes and capitals. An exact spelling
-- wins. It follows the caller's search path.
CREATE OR REPLACE FUNCTION @schema@.table_named(p_typed text) RETURNS oid LANGUAGE sql STABLE AS $$
    SELECT c.oid
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    CROSS JOIN replace(p_typed, '"', '') wanted
    CROSS JOIN LATERAL (VALUES (n.nspname || '.' || c.relname),
                               (CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text END))
        AS spelling (name)
    WHERE lower(spelling.name) = lower(wanted COLLATE "C")
    ORDER BY spelling.name = wanted DESC, c.relname = lower(c.relname) DESC, c.oid
    LIMIT 1
$$;

-- Why a relation cannot have a trigger that makes events, or NULL. p_verb is the command's name.
CREATE OR REPLACE FUNCTION @schema@.table_objection(p_table regclass, p_verb text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE
        WHEN c.relkind NOT IN ('r', 'p') THEN 'it is not a table'
        WHEN c.oid = '@schema@.events'::regclass THEN 'it is the outbox itself'
        WHEN n.oid = '@schema@'::regnamespace THEN 'it is in the outbox''s own schema'
        WHEN n.nspname ~ '^pg_' OR n.nspname = 'information_schema' THEN 'it is the system''s'
        WHEN c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
            THEN format('rows of the tables that inherit from it would be missed; %s those', p_verb)
        ELSE @schema@.citus_objection(p_table)
    END
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = p_table
$$;

-- What a type is good for, as enum column_kind of cli/source_table.h. It sees through domains.
CREATE OR REPLACE FUNCTION @schema@.kind_of_type(p_type regtype) RETURNS int
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE chain (type) AS (
        SELECT p_type::oid
        UNION ALL
        SELECT typbasetype FROM chain JOIN pg_type ON oid = type WHERE typtype = 'd'
    )
    SELECT CASE
        WHEN typcategory = 'S' THEN 1
        WHEN typcategory = 'E' THEN 2
        WHEN oid = 'uuid'::regtype THEN 3
        WHEN oid = ANY ('{smallint, integer, bigint}'::regtype[]) THEN 4
        WHEN oid = 'numeric'::regtype THEN 5
        WHEN typcategory = 'I' THEN 6
        WHEN oid = ANY ('{json, jsonb}'::regtype[]) THEN 7
        WHEN oid = 'timestamptz'::regtype THEN 8
        WHEN oid = 'timestamp'::regtype THEN 9
        WHEN oid = 'bytea'::regtype THEN 10
        ELSE 0
    END
    FROM chain JOIN pg_type ON oid = type WHERE typtype <> 'd'
$$;

CREATE OR REPLACE FUNCTION @schema@.column_names(p_table regclass) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute
    WHERE attrelid = p_table AND attnum > 0 AND NOT attisdropped
$$;

-- The columns of a table's primary key in its order, or NULL.
CREATE OR REPLACE FUNCTION @schema@.key_names(p_table regclass) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(attname::text ORDER BY array_position(conkey, attnum))
    FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
    WHERE conrelid = p_table AND contype = 'p'
$$;
