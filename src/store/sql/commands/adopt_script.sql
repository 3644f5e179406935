-- Writes the SQL that adopts table $1 with trigger $2 and function $3, and the SQL that copies its
-- present rows. $4 and $5 list the fields and their values; $6 picks the rows and $7 sorts them.
--
-- The trigger is for each row, since one for each statement would miss inserts made straight into
-- a partition.
WITH forward AS (
    SELECT format($$INSERT INTO @schema@.events (%s)
    SELECT %s$$, $4::text, $5::text) AS insertion
), function AS (
    SELECT format($$
BEGIN
    %s
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$, insertion) AS body
    FROM forward
)
SELECT format($$-- Forwards no row, but fails now if a type or a grant would fail an insert later.
%4$s
    FROM (SELECT (NULL::%1$s).* LIMIT 0) new;

-- It runs with its owner's rights, so the application needs no new grant.
CREATE OR REPLACE FUNCTION %3$s() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %5$s;

REVOKE ALL ON FUNCTION %3$s() FROM PUBLIC;

CREATE OR REPLACE TRIGGER %2$s AFTER INSERT ON %1$s
FOR EACH ROW EXECUTE FUNCTION %3$s();
$$, $1::text, $2::text, $3::text, insertion,
              CASE WHEN strpos(body, '$body$') = 0 THEN '$body$' || body || '$body$'
                   ELSE quote_literal(body) END) AS adoption,
       format($$%s
    FROM %s new
    WHERE (%s
    )
    ORDER BY %s
    ON CONFLICT DO NOTHING$$, insertion, $1::text, $6::text, $7::text) AS backfill
FROM forward, function
