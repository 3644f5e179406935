SELECT * FROM @schema@.bury_range($1, $2, $3, 'overflow')
