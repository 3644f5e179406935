SELECT * FROM @schema@.census($1)
