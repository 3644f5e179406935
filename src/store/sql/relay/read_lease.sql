SELECT * FROM @schema@.read_lease($1, $2, $3)
