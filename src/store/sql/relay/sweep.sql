SELECT * FROM @schema@.sweep($1)
