SELECT @schema@.is_drained($1)
