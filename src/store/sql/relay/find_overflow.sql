SELECT * FROM @schema@.find_overflow($1)
