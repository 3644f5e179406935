SELECT @schema@.tidy($1)
