-- Frees what one dead relay held, as a living relay would. There may be none to do it.
SELECT FROM @schema@.reap(0)
