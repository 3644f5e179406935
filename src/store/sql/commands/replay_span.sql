-- The positions that hold the events inserted from $1 until $2. The margin finds them all though
-- the server's clock was set back.
SELECT @schema@.position_at($1::timestamptz - interval '1 hour') AS first,
       @schema@.position_at($2::timestamptz + interval '1 hour') AS beyond,
       (SELECT inserted_at FROM @schema@.events ORDER BY seq LIMIT 1) AS oldest_retained_at
