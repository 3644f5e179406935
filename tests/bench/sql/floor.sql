-- A pgbench script: what the relay asks of the database for one batch. Each client takes every
-- nth batch of a fresh database's only stream, so that none walks over another's rows.
\set lease :turn * :clients + :client_id
\set first greatest(:lease * :batch, 1)
\set beyond least((:lease + 1) * :batch, :events + 1)
\set count :beyond - :first
\set turn :turn + 1

\if :count > 0
\startpipeline
-- A relay's claims for a stream follow each other. Here a lock makes them. It is advisory, as a
-- claim refuses a transaction that has written, or locked a row.
SELECT pg_advisory_xact_lock(1);
SELECT * FROM outbox.claim(1, 1, :lease, 1, :count, 1048576, false, 0, :first, '{}', '{}', NULL, NULL,
                           false, outbox.schema_version());
\endpipeline

@read@;
SELECT outbox.settle(1, :lease, 1, int8multirange(int8range(:first, :beyond)), NULL, true, false);
\endif
