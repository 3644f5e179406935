-- This also writes: it asks to discard what was queued for an endpoint after its deletion.
SELECT e.* FROM @schema@.request_late_discards($1), @schema@.read_endpoints($1, $2, $3) e
