-- The enabled streams that no living relay sends.
CREATE OR REPLACE FUNCTION @schema@.unsent_streams() RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT name FROM @schema@.streams WHERE enabled
    EXCEPT
    SELECT unnest(sends) FROM @schema@.relays WHERE expires_at > now()
$$;

-- The schema's tables. pg_class has no index by schema, and an application may have 100,000 tables.
CREATE OR REPLACE FUNCTION @schema@.own_tables() RETURNS TABLE (oid oid, reloptions text[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
    SELECT c.oid, c.reloptions
    FROM pg_depend d, LATERAL (SELECT * FROM pg_class WHERE oid = d.objid OFFSET 0) c
    WHERE d.refclassid = 'pg_namespace'::regclass AND d.refobjid = '@schema@'::regnamespace
      AND d.classid = 'pg_class'::regclass AND c.relkind = 'r'
$$;

-- What a relay's gauges show: a row for each of p_streams, and for each stream that nobody sends.
-- The last two columns are the same in all rows, and there is at least one row.
-- Other roles' transactions are hidden from one that lacks pg_read_all_stats.
CREATE OR REPLACE FUNCTION @schema@.gauges(p_streams text[])
RETURNS TABLE (stream_name text, pending bigint, dead bigint, oldest_ms bigint,
               last_success_at timestamptz, storage_bytes bigint, oldest_transaction_ms bigint)
LANGUAGE plpgsql AS $$
BEGIN
    SELECT sum(pg_total_relation_size(oid)) INTO storage_bytes FROM own_tables();
    SELECT date_part('epoch', now() - min(began)) * 1000 INTO oldest_transaction_ms
    FROM (SELECT xact_start FROM pg_stat_activity
          WHERE datname = current_database() AND backend_type = 'client backend'
            AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)
          UNION ALL
          SELECT prepared FROM pg_prepared_xacts WHERE database = current_database()) t (began);

    RETURN QUERY
    SELECT h.stream, h.pending, h.dead,
           (date_part('epoch', clock_timestamp() - h.oldest_pending_at) * 1000)::bigint,
           h.last_success_at, storage_bytes, oldest_transaction_ms
    FROM stream_health h WHERE h.stream = ANY (p_streams || ARRAY(SELECT unsent_streams()));
    IF NOT FOUND THEN
        RETURN NEXT;
    END IF;
END $$;

-- The same for endpoints, with a row for each type that has anything to count. Unlike
-- endpoint_totals it never looks at an endpoint that is idle and well. `oldest_ms` is only of those
-- for whose delay the relays answer: not paused, not failing, and without a rate limit.
CREATE OR REPLACE FUNCTION @schema@.endpoint_gauges()
RETURNS TABLE (type_name text, pending bigint, dead bigint, oldest_ms bigint, failing bigint,
               disabled bigint)
LANGUAGE plpgsql SET search_path = @schema@, pg_temp SET jit = off SET enable_seqscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET max_parallel_workers_per_gather = 0 AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH counted AS (
        SELECT stream, sum(pending) AS pending, sum(dead) AS dead, min(first_fresh) AS first_fresh,
               min(due_at) AS due_at, bool_or(is_failing) AS is_failing
        FROM (SELECT stream, count(*), 0::bigint, min(seq), NULL::timestamptz, false
              FROM queue WHERE is_endpoint(stream) GROUP BY stream
              UNION ALL
              SELECT stream, count(*) FILTER (WHERE NOT leased), 0, NULL,
                     min(due_at) FILTER (WHERE NOT leased), false
              FROM waiting WHERE is_endpoint(stream) GROUP BY stream
              UNION ALL
              SELECT stream, size_of(seqs), 0, NULL, NULL, false
              FROM leases WHERE is_endpoint(stream)
              UNION ALL
              SELECT stream, 0, count(*), NULL, NULL, false
              FROM dead WHERE is_endpoint(stream) GROUP BY stream
              UNION ALL
              SELECT stream, 0, 0, NULL, NULL, true FROM stream_state
              WHERE is_endpoint(stream)
                AND (paused OR failures > 0 OR opened_at IS NOT NULL OR last_error IS NOT NULL)
              UNION ALL
              SELECT stream, 0, 0, NULL, NULL, false FROM endpoint_disablings
             ) parts (stream, pending, dead, first_fresh, due_at, is_failing)
        GROUP BY stream
    )
    SELECT e.type, sum(c.pending)::bigint, sum(c.dead)::bigint,
           (date_part('epoch', now() - min(CASE WHEN e.is_on AND NOT c.is_failing AND NOT e.is_limited
               THEN least(c.due_at, (SELECT inserted_at FROM events WHERE seq = c.first_fresh)) END))
            * 1000)::bigint,
           count(*) FILTER (WHERE e.is_on AND c.is_failing),
           count(*) FILTER (WHERE e.disabled_reason IS NOT NULL)
    FROM counted c, LATERAL (
        SELECT type, enabled AND NOT paused AS is_on, disabled_reason,
               coalesce((definition ->> 'rate_limit')::numeric,
                        (SELECT rate_limit FROM endpoint_streams s WHERE s.stream = c.stream), 0) > 0
               AS is_limited
        FROM endpoint_states WHERE stream = c.stream OFFSET 0) e
    GROUP BY e.type;
END $$;
