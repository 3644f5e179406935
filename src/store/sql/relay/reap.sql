SELECT * FROM @schema@.reap($1)
