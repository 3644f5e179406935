-- The pause keeps this answer out of the packet that ends the one before: see pg/connection.c.
SELECT current_setting('default_transaction_isolation') = 'read committed', pg_backend_pid()
FROM pg_sleep(0.005)
