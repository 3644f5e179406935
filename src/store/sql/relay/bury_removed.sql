SELECT * FROM @schema@.bury_removed()
