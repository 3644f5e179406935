-- The table that a person means by $1, and what this role may do with it.
SELECT c.oid, format('%I.%I', n.nspname, c.relname) AS name,
       quote_literal(concat(nullif(n.nspname, 'public') || '.', c.relname, ':')) AS id_prefix,
       @schema@.citus_kind(c.oid) IS NOT NULL AS has_shards,
       greatest(c.reltuples, 0)::bigint AS estimated_rows,
       has_schema_privilege('@schema@'::regnamespace::oid, 'CREATE') AS may_create,
       has_table_privilege(c.oid, 'TRIGGER') AS may_trigger,
       has_any_column_privilege(c.oid, 'SELECT') AS may_read,
       has_table_privilege(c.oid, 'SELECT') AND has_any_column_privilege(c.oid, 'UPDATE') AS may_lock_rows
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = (SELECT @schema@.table_named($1))
