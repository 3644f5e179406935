SELECT @schema@.refresh($1)
