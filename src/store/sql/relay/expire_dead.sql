SELECT @schema@.expire_dead($1)
