SELECT host, pid, version, to_json(streams) AS streams, listening, started_at, seen_at,
       array_to_string(streams, ', ') AS _sends,
       (extract(epoch FROM now() - started_at) * 1000)::bigint AS _up_ms,
       (extract(epoch FROM now() - seen_at) * 1000)::bigint AS _seen_ms
FROM @schema@.relay_status()
ORDER BY host COLLATE "C", pid
