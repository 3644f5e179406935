-- Opens a command's transaction. The settings are local, so that none outlives it in a pooler.
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL TimeZone = 'UTC';
SET LOCAL DateStyle = 'ISO, YMD';
SET LOCAL standard_conforming_strings = on;
SET LOCAL jit = off;
-- A command that is suspended or cut off must not keep a stream locked.
SET LOCAL idle_in_transaction_session_timeout = '10s';
