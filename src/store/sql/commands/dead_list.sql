SELECT stream, event_id, action, reason, attempts, last_error, inserted_at, dead_at, bytes,
       seq AS _seq, payload AS _payload
FROM @schema@.list_dead($1, $2, $3, $4)
ORDER BY seq, stream COLLATE "C"
