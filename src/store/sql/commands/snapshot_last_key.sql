SELECT key FROM @schema@.last_key($1::regclass)
