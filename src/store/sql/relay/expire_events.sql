SELECT * FROM @schema@.expire_events($1, $2)
