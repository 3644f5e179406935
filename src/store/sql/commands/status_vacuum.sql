-- What has held back vacuum the longest, if that is over 5 minutes or 100,000 transactions. Both,
-- because the time is hidden from a role that lacks pg_read_all_stats, and a slot has none.
SELECT what, remedy, transactions, (extract(epoch FROM now() - since) * 1000)::bigint AS age_ms
FROM (
    SELECT format('a transaction of role %s (pid %s)', usename, pid),
           format('end it, or SELECT pg_terminate_backend(%s)', pid),
           greatest(age(backend_xmin), age(backend_xid)), xact_start
    FROM pg_stat_activity
    WHERE datname = current_database() AND usename IS NOT NULL AND pid <> pg_backend_pid()
      AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    UNION ALL
    SELECT format('a query on standby %L', application_name), 'end it there', age(backend_xmin), NULL
    FROM pg_stat_replication
    UNION ALL
    SELECT format('prepared transaction %L', gid), 'COMMIT PREPARED or ROLLBACK PREPARED ends it',
           age(transaction), prepared
    FROM pg_prepared_xacts WHERE database = current_database()
    UNION ALL
    SELECT format('replication slot %s', slot_name), 'let its standby catch up, or drop it',
           age(xmin), NULL
    FROM pg_replication_slots
) holder (what, remedy, transactions, since)
WHERE transactions > 100000 OR (transactions IS NOT NULL AND since < now() - interval '5 minutes')
ORDER BY transactions DESC
LIMIT 1
