-- Writes the SQL that adopts table $1 with the forwarder $2. $3 is the map of fields, and $4 says
-- whether the table keeps its ids unique.
SELECT format($$-- Forwards no row, but fails now if a type or a grant would fail an insert later.
INSERT INTO @schema@.events
SELECT (%3$s).*
FROM (SELECT (NULL::%1$s).* FROM @schema@.events LIMIT 0) new;

-- It runs with its owner's rights, so the application needs no new grant.
%4$s;

REVOKE ALL ON FUNCTION %2$s() FROM PUBLIC;

-- Puts the trigger on the table.
DO %5$s;
$$, $1::text, $2::text, @schema@.event_expression($3::json),
              @schema@.forwarder_definition($2, $3, $4::boolean,
                                            @schema@.forwarder_guard($1::regclass, $3, $4)),
              @schema@.dollar_quoted(format('BEGIN PERFORM @schema@.attach_forwarder(%L, %L); END',
                                            $1::text, $2::text))) AS adoption
