SELECT * FROM @schema@.read_lease_carefully($1, $2, $3)
