SELECT @schema@.dismiss($1)
