SELECT @schema@.citus_role() AS role
