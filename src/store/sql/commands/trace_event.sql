SELECT id, action, occurred_at, inserted_at, deliver_at, bytes, payload AS _payload
FROM @schema@.trace_event($1, $2)
