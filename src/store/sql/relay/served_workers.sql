-- The last column: whether this role owns the coordinator's outbox, and so may make a worker's.
SELECT name, host, port, is_removed,
       (SELECT pg_get_userbyid(relowner) = current_user FROM pg_class WHERE oid = '@schema@.events'::regclass)
FROM @schema@.served_workers()
