-- The newest event that the stream $1 admits. The search is bounded, as a filter may admit none.
SELECT e.seq, e.bytes, true AS admitted
FROM (SELECT seq, bytes, action FROM @schema@.events ORDER BY seq DESC LIMIT 100000) e
LEFT JOIN @schema@.streams s ON s.name = $1
WHERE @schema@.admits(s.allow, s.deny, e.action) IS NOT FALSE
ORDER BY e.seq DESC LIMIT 1
