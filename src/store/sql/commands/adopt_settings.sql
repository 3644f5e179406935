-- The application's inserts queue behind a wait for the table's lock, so the wait is short.
SET LOCAL lock_timeout = '5s';
-- A backfill that a policy would cut short fails instead.
SET LOCAL row_security = off;
