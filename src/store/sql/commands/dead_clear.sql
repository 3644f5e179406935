SELECT * FROM @schema@.clear_dead($1, $2, $3, $4, $5)
