-- The figures of stream_health and endpoint_health. In a view itself they would be planned by the
-- reader's settings, and guesses about these tables make the JIT compiler spend seconds on an empty
-- outbox. They run as the owner, as a view does, for whoever may read the view.

-- The caller may read the view that lists this stream, or a view over it whose owner may, and so on.
CREATE OR REPLACE FUNCTION @schema@.require_viewer(p_stream int) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    caller name := calling_role();
    health text := CASE WHEN is_endpoint(p_stream) THEN 'endpoint_health' ELSE 'stream_health' END;
BEGIN
    IF has_any_column_privilege(caller, health, 'SELECT') THEN
        RETURN;
    END IF;
    IF NOT EXISTS (
        WITH RECURSIVE views (id) AS (
            SELECT health::regclass::oid
            UNION
            SELECT outer_view.oid FROM views
            JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = views.id
            JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
            JOIN pg_class outer_view ON outer_view.oid = r.ev_class
            WHERE has_any_column_privilege(outer_view.relowner, views.id, 'SELECT'))
        SELECT FROM views WHERE has_any_column_privilege(caller, id, 'SELECT')
    ) THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied for view ' || health;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION @schema@.count_pending(p_stream int) RETURNS bigint
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off AS $$
BEGIN
    PERFORM require_viewer(p_stream);
    -- As the view `pending` without its orphans, but it unpacks a bundle only to look for those.
    RETURN coalesce(sum(
        CASE WHEN p.seq >> 12 NOT IN (SELECT block FROM erased) THEN coalesce(cardinality(p.seqs), 1)
             ELSE (SELECT count(*)::int FROM unnest(coalesce(p.seqs, ARRAY[p.seq])) member
                   WHERE (SELECT true FROM events e WHERE e.seq = member)) END), 0)
    FROM (SELECT seq, seqs FROM queue WHERE stream = p_stream
          UNION ALL
          SELECT seq, NULL FROM waiting WHERE stream = p_stream AND NOT leased
          UNION ALL
          SELECT members(seqs), NULL FROM leases WHERE stream = p_stream) p;
END $$;

CREATE OR REPLACE FUNCTION @schema@.count_dead(p_stream int) RETURNS bigint
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = @schema@, pg_temp SET jit = off AS $$
BEGIN
    PERFORM require_viewer(p_stream);
    RETURN count(*) FROM dead d
    WHERE d.stream = p_stream
      AND (d.seq >> 12 NOT IN (SELECT block FROM erased)
           OR (SELECT true FROM events e WHERE e.seq = d.seq));
END $$;

CREATE OR REPLACE FUNCTION @schema@.oldest_pending(p_stream int) RETURNS timestamptz
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = @schema@, pg_temp AS $$
BEGIN
    PERFORM require_viewer(p_stream);
    RETURN least(
        (SELECT e.since FROM fresh_deliveries f,
             LATERAL (SELECT since FROM event_rows WHERE seq = f.seq OFFSET 0) e
         WHERE f.stream = p_stream ORDER BY f.row_seq LIMIT 1),
        (SELECT w.since FROM waiting w
         WHERE w.stream = p_stream AND w.since > '-infinity' AND w.since <= now()
           AND (SELECT true FROM events e WHERE e.seq = w.seq)
         ORDER BY w.since LIMIT 1),
        (SELECT min((SELECT since FROM event_rows e WHERE e.seq = member))
         FROM leases l, members(l.seqs) member WHERE l.stream = p_stream));
END $$;
