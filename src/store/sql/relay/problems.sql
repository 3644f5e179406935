-- $1 is database.citus.
SELECT kind, subject, detail FROM @schema@.problems()
UNION ALL
SELECT kind, subject, detail FROM @schema@.citus_problems() WHERE NOT $1::boolean
