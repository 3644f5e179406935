-- Writes the SQL that gives a worker's outbox the coordinator's grants and, if $1 says that the
-- outbox is new, its pauses.
SELECT concat_ws(E'\n', 'SET LOCAL citus.enable_ddl_propagation = off;',
    (SELECT string_agg(statement, E'\n') FROM @schema@.grant_statements() statement),
    (SELECT format('UPDATE @schema@.stream_state SET paused = true '
                   'WHERE stream IN (SELECT id FROM @schema@.streams WHERE name = ANY (%L));', array_agg(name))
     FROM @schema@.known_streams('{}') WHERE paused AND $1::boolean HAVING count(*) > 0)) AS script
