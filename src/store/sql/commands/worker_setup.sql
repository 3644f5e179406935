-- Writes the SQL that gives a worker's outbox the coordinator's grants and, if $1 says that the
-- outbox is new, its streams. The file at hand may lack another relay's stream, which would then
-- miss the worker's events, or still have one that was removed.
SELECT concat_ws(E'\n', 'SET LOCAL citus.enable_ddl_propagation = off;',
    (SELECT string_agg(statement, E'\n') FROM @schema@.grant_statements() statement),
    (SELECT format($$
        SELECT FROM @schema@.register(%L, (SELECT notify FROM @schema@.settings), false, '{}', '{}');
        UPDATE @schema@.streams SET removed = true, enabled = false WHERE name = ANY (%L);
        UPDATE @schema@.stream_state SET paused = true
        WHERE stream IN (SELECT id FROM @schema@.streams WHERE name = ANY (%L));$$,
                   coalesce(jsonb_object_agg(name, definition) FILTER (WHERE NOT removed), '{}'),
                   array_agg(name) FILTER (WHERE removed), array_agg(name) FILTER (WHERE paused))
     FROM @schema@.streams JOIN @schema@.stream_state ON stream = id HAVING $1::boolean)) AS script
