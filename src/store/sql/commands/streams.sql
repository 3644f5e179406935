SELECT * FROM @schema@.known_streams($1)
