SELECT @schema@.schema_version()::text,
       current_setting('default_transaction_isolation') = 'read committed'
