-- Writes the SQL that makes this outbox's owner the owner of what a worker's transaction creates.
SELECT format('SET LOCAL ROLE %s', relowner::regrole) AS script
FROM pg_class WHERE oid = '@schema@.events'::regclass
