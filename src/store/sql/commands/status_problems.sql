-- $1 is database.citus.
SELECT * FROM (SELECT * FROM @schema@.problems()
               UNION ALL
               SELECT * FROM @schema@.citus_problems() WHERE NOT $1::boolean
               UNION ALL
               SELECT * FROM @schema@.relay_problems()) problem
ORDER BY kind COLLATE "C", subject COLLATE "C", detail COLLATE "C"
