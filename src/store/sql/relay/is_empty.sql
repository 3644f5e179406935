SELECT @schema@.is_empty()
