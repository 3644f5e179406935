SELECT stream_id, stream_name, change FROM @schema@.register($1, $2, $3)
