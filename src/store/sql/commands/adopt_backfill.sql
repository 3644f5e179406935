-- Writes the SQL that copies the present rows of table $1 from $2, which is that table or one of its
-- shards. $3 is the map of fields. $4 picks the rows and $5 sorts them.
SELECT format($$INSERT INTO @schema@.events
SELECT (event).* FROM (
    SELECT @schema@.backfilled(%3$s,
        %1$s) AS event
    FROM %2$s new
    WHERE (%4$s
    )
    ORDER BY %5$s
    OFFSET 0) mapped
ON CONFLICT DO NOTHING$$,
    -- Only the coordinator knows when a Citus table was adopted.
    CASE WHEN $1::text = $2::text
         THEN format('(SELECT adopted_at FROM @schema@.forwarders() WHERE adopted = %L::regclass)', $1)
         ELSE quote_nullable((SELECT adopted_at FROM @schema@.forwarders() WHERE adopted = $1::regclass)) END,
    $2, @schema@.event_expression($3::json), $4::text, $5::text) AS backfill
