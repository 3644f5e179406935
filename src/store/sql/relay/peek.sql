SELECT * FROM @schema@.peek($1, $2, $3)
