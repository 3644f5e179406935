SELECT * FROM @schema@.event_rows WHERE seq = $1
