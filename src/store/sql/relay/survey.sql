SELECT * FROM @schema@.survey($1, $2)
