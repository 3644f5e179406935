SELECT * FROM @schema@.snapshot_step($1::regclass, $2, $3)
