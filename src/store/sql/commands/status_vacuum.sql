-- What has held back vacuum the longest, if that is over 5 minutes or 100,000 transactions. Both,
-- because the time is hidden from a role that lacks pg_read_all_stats, and a slot has none.
-- Every snapshot is as old as the oldest open writer of any database, so a writer is blamed first.
SELECT what, remedy, transactions, (extract(epoch FROM now() - since) * 1000)::bigint AS age_ms
FROM (
    SELECT format('a transaction of role %s (pid %s)', usename, pid),
           format('end it, or SELECT pg_terminate_backend(%s)', pid),
           age(held.xid), xact_start, held.writes
    FROM pg_stat_activity,
         LATERAL (VALUES (backend_xid, true), (backend_xmin, false)) held (xid, writes)
    WHERE (held.writes OR datname = current_database()) AND usename IS NOT NULL
      AND pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    UNION ALL
    SELECT format('a query on standby %L', application_name), 'end it there',
           age(backend_xmin), NULL, false
    FROM pg_stat_replication
    UNION ALL
    SELECT format('prepared transaction %L', gid), 'COMMIT PREPARED or ROLLBACK PREPARED ends it',
           age(transaction), prepared, true
    FROM pg_prepared_xacts
    UNION ALL
    SELECT format('replication slot %s', slot_name), 'let its standby catch up, or drop it',
           age(xmin), NULL, false
    FROM pg_replication_slots
) holder (what, remedy, transactions, since, writes)
WHERE transactions > 100000 OR (transactions IS NOT NULL AND since < now() - interval '5 minutes')
ORDER BY transactions DESC, writes DESC, since
LIMIT 1
