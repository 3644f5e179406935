SELECT *, coalesce(delivered_at, dead_at, next_attempt_at) AS _at
FROM @schema@.trace_deliveries($1)
ORDER BY stream COLLATE "C", coalesce(delivered_at, dead_at) NULLS LAST
